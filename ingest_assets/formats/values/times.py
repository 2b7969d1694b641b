"""Reading a cell as a time as written (see `spellings.reading`), by its type, `time_format` or spelling."""

import re

from ingest_assets.core import sql
from ingest_assets.core.sql import let
from ingest_assets.errors import Refused, first_line
from ingest_assets.formats.values import spellings
from ingest_assets.formats.values.abbreviations import Abbreviations
from ingest_assets.formats.values.cells import Cell, FileRows, matches
from ingest_assets.formats.values.spellings import reading

EPOCH_NANOSECONDS = {"epoch_s": 10**9, "epoch_ms": 10**6, "epoch_us": 10**3, "epoch_ns": 1}
FIRST, LAST = "timestamp '0001-01-01'", "timestamp '9999-12-31 23:59:59.999999'"
NUMBER = r"-?\d+(?:\.\d+)?"
SERIAL, SERIAL_END = r"\d{1,7}(?:[.,]\d+)?", 2_958_466  # the day after 9999-12-31
LIKELY_SERIAL = r"[1-6]\d{4}(?:[.,]\d+)?"
ISO_DATE = r"[1-9]\d{3}-\d\d-\d\d"
ISO = ISO_DATE + r"[T ]\d\d:\d\d:\d\d(?:\.\d+)?"


def read(rows: FileRows, cell: Cell, time_format: str | None, known: Abbreviations) -> str:
    if cell.is_temporal:
        return _native(cell)
    if time_format in EPOCH_NANOSECONDS:
        # A dataset with epoch times may also have a date column, written 20240113.
        if rows.has(f"{matches(cell.trimmed, NUMBER)} and not {_is_compact_or_null(rows, cell)}"):
            return _epoch(cell, EPOCH_NANOSECONDS[time_format], known)
    elif time_format == "excel":
        return _serial(rows, cell, known)
    elif time_format:
        if "%Z" in time_format and "%z" not in time_format:
            known.check(rows, cell)
        return _patterned(rows.connection, cell, time_format, known)
    known.check(rows, cell, at_end=True)
    return _spelled(cell, spellings.settle(rows, cell), known)


def _is_compact_or_null(rows: FileRows, cell: Cell) -> str:
    spelled = [rf"{spellings.COMPACT_DATE}(?:\.0)?", *map(re.escape, rows.null_values)]
    return matches(cell.trimmed, "|".join(spelled))


def _native(cell: Cell) -> str:
    value = cell.column
    clock = f"try_cast({value} as timestamp)"
    is_instant = cell.type.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ"))
    if cell.type.endswith("_NS"):
        # A cast would round the last instant of a day into the next.
        clock = f"make_timestamp((epoch_ns({value}) - (epoch_ns({value}) % 1000 + 1000) % 1000) // 1000)"
    elif is_instant:
        clock = f"make_timestamp(epoch_us({value}))"
    clock = let("_clock", clock, f"case when _clock between {FIRST} and {LAST} then _clock end")
    return reading(clock, "0" if is_instant else "null", str(cell.type == "DATE"))


def _epoch(cell: Cell, nanoseconds: int, known: Abbreviations) -> str:
    unit = max(nanoseconds // 1000, 1)

    def counted(count: str) -> str:
        if nanoseconds == 1:
            # Rounded down, or the last instant of a day would fall into the next.
            count = let("_nanos", f"try_cast({count} as bigint)", "(_nanos - (_nanos % 1000 + 1000) % 1000) // 1000")
        in_range = f"_count between epoch_us({FIRST}) // {unit} and epoch_us({LAST}) // {unit}"
        clock = f"case when {in_range} then make_timestamp((_count * {unit})::bigint) end"
        return reading(let("_count", count, clock), "0")

    if cell.is_numeric:
        return counted(f"try_cast({cell.column} as {'bigint' if cell.is_integer else 'double'})")
    text = cell.written
    return f"""case
        when {matches(text, "[0-9]{1,18}")} then {counted(f"{text}::bigint")}
        when {matches(cell.trimmed, NUMBER)} then {counted(f"try_cast({cell.trimmed} as decimal(28, 6))")}
        else {_spelled(cell, None, known)}
    end"""


def _serial(rows: FileRows, cell: Cell, known: Abbreviations) -> str:
    """A spreadsheet's days since 1900, which are a local time. It counts a 29 February 1900, which never was."""
    days = f"try_cast(replace({cell.trimmed}, ',', '.') as double)"
    is_serial = f"{matches(cell.trimmed, SERIAL)} and {days} < {SERIAL_END}"
    # Among times, midnight is written as a whole number too.
    is_date = not rows.has(f"{is_serial} and {days} % 1 <> 0 and {rows.is_filled(cell.trimmed)}")
    # Seven decimals or fewer can't hold a millisecond, and a spreadsheet holds nothing finer.
    milliseconds = "if(round(_days, 7) = _days, round(_days * 86400) * 1000, round(_days * 86400000))::bigint"
    start = "case when _days >= 61 then timestamp '1899-12-30' when _days >= 1 and _days < 60 then '1899-12-31' end"
    found = reading(let("_days", days, f"{start} + to_microseconds({milliseconds} * 1000)"), is_date=str(is_date))
    return f"case when {is_serial} then {found} else {_spelled(cell, spellings.settle(rows, cell), known)} end"


def _patterned(connection: sql.Connection, cell: Cell, pattern: str, known: Abbreviations) -> str:
    codes = "".join(re.findall("%-?(.)", pattern))
    _check(connection, pattern, codes)
    is_named = "Z" in codes and "z" not in codes
    # DuckDB would take BST for Bangladesh, and CET for summer time in summer. So it is given only the clock.
    text = known.as_utc("_text") if is_named else "_text"
    clock = f"try_strptime({text}, {sql.literal(pattern)})::timestamp"
    # strptime takes 'epoch' and 'infinity' whatever the pattern, and 24 as the year 24.
    digits = "[0-9]{4}" if "Y" in codes else "[0-9]"
    clock = f"case when regexp_matches(_text, '{digits}') then {clock} end"
    is_date = not re.search("[HIMSTXc]", codes)
    if is_date:
        found = reading("_clock", is_date="true")
    elif is_named:
        found = reading("_clock", known.minutes_east(known.found_in("_text")))
    elif "z" in codes:
        east = spellings.minutes_east("_text")
        found = reading(f"_clock + to_minutes({east})", east)
    else:
        found = reading("_clock", "0" if pattern.endswith(("Z", "UTC", "GMT")) else "null")
    # The dataset's other column, a date beside a time, has day and month in the same order.
    order: spellings.Order = None
    if re.search("dm[yY]|md[yY]", codes):
        order = "day first" if "dm" in codes else "month first"
    either = f"case when _clock is not null then {found} else {_spelled(cell, order, known)} end"
    return let("_text", cell.trimmed, let("_clock", clock, either))


def _check(connection: sql.Connection, pattern: str, codes: str) -> None:
    import duckdb

    advice = 'use a strptime pattern like "%d/%m/%Y %H:%M"'
    try:
        sql.rows(connection, f"select try_strptime('', {sql.literal(pattern)}) is null")
    except duckdb.Error as error:
        raise Refused(f"`time_format` {pattern!r} can't be used ({first_line(error)}); {advice}") from None
    if not re.search("[YyGcx]", codes):
        raise Refused(f"`time_format` {pattern!r} has no year; {advice}")
    if "M" in codes and not re.search("[HI]", codes):
        raise Refused(f"`time_format` {pattern!r} has minutes (%M) but no hour, and a month is %m; {advice}")


def _spelled(cell: Cell, order: spellings.Order, known: Abbreviations) -> str:
    """ISO 8601 by the cheapest test that tells its form, and the rest by its parts."""
    text = cell.written
    clock = f"try_cast({text} as timestamp)"
    seconds = "____-__-_____:__:__"
    east = f"(epoch_us({clock}) - epoch_us(try_cast({text} as timestamptz))) // 60000000"
    return f"""case
        when {text} is null then null
        when {text} >= '1' and ({text} like '{seconds} UTC' or {text} like '{seconds}Z')
            then {reading(clock, "0")}
        when {text} >= '1' and {text} like '{seconds}' then {reading(clock)}
        when strlen({text}) = 10 and {matches(text, ISO_DATE)} then {reading(clock, is_date="true")}
        when {matches(text, ISO + "(?:Z| UTC|[+]00|[+]00:00)")} then {reading(clock, "0")}
        when {matches(text, ISO + "[-+](?:0[0-9]|1[0-5])(?::?[0-5][0-9])?")} then {reading(clock, east)}
        when {matches(text, ISO)} then {reading(clock)}
        else {spellings.read(cell.trimmed, order, known)}
    end"""
