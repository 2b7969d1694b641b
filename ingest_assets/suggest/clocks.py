"""Which column says when a row happened, and how it is spelled."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.values.reader import ValueReader
from ingest_assets.suggest import words
from ingest_assets.suggest.profiles import Profile
from ingest_assets.suggest.samples import Key

_EPOCHS = {"epoch_s": 1, "epoch_ms": 1e3, "epoch_us": 1e6, "epoch_ns": 1e9}
_FIRST_SECOND = 631_152_000  # 1990
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?.*|\d\d?[-/. ]\d\d?(?:[-/.]|, )\d{2,4}\b.*"
    r"|(?i:.{0,12}\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d\d.*)"
)
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(T?\d{4}|T?\d{6})?Z?"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", "T%H:%M:%S")
# For what the reader doesn't take by itself.
_PATTERNS = [
    *(
        f"{date}{clock}"
        for date in ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m/%d/%y", "%d/%m/%y")
        for clock in _CLOCKS
    ),
    *("%a %b %d %H:%M:%S %z %Y", "%d/%b/%Y:%H:%M:%S %z", "%m %d, %Y", "%Y-%m-%d %H", "%Y/%m/%d %H"),
]

_PARTS = {"year": (1990, 2100), "month": (1, 12), "day": (1, 31), "hour": (0, 23), "minute": (0, 59), "second": (0, 59)}
_MADE_UP_YEAR = 2020  # a leap year, so that it has every day


class Clock(NamedTuple):
    column: Profile
    time_format: str | None
    expression: Key | None = None  # if no one column holds the time
    others: Sequence[Profile] = ()  # the rest of those
    rivals: Sequence[str] = ()  # the other columns that hold times
    is_ambiguous: bool = False  # whether the day and the month could be the other way round


def find_clock(connection: Connection, columns: Sequence[Profile]) -> Clock | None:
    found = [(score, -at, clock) for at, column in enumerate(columns) for score, clock in _as_clock(connection, column)]
    if not found:
        return _from_parts(columns) or next(filter(None, map(_without_a_date, columns)), None)
    clock, *rivals = (each[2] for each in sorted(found, key=lambda each: each[:2], reverse=True))
    clock = clock._replace(rivals=[rival.column.name for rival in rivals])
    hours = [column for column in columns if column.mostly(r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?")]
    if hours and not _has_time_of_day(clock):
        joined = f"{clock.column.reference}::varchar || ' ' || {hours[0].reference}::varchar"
        pattern = clock.time_format and clock.time_format + (" %H:%M:%S" if hours[0].mostly(".*:.*:.*") else " %H:%M")
        expression = Key(joined, "the date and the time of day are in two columns")
        return clock._replace(time_format=pattern, expression=expression, others=hours[:1])
    return clock


def _from_parts(columns: Sequence[Profile]) -> Clock | None:
    """From a column each for the year, the month and the day, and perhaps for the hour and so on."""
    parts = []
    for part, (low, high) in _PARTS.items():
        fitting = (c for c in columns if c.numbers and low <= c.numbers[0] and c.numbers[-1] <= high)
        if not (column := next((c for c in fitting if words.tokens(c.name)[-1:] == [part]), None)):
            break
        parts.append(column)
    if len(parts) < 3:
        return None
    values = [f"{column.reference}::integer" for column in parts] + ["0"] * (len(_PARTS) - len(parts))
    made = f"make_timestamp({', '.join(values)})" if parts[3:] else f"make_date({', '.join(values[:3])})"
    return Clock(parts[0], None, Key(made, "each part of the time has a column"), parts[1:])


def _without_a_date(column: Profile) -> Clock | None:
    """Anonymised logs count days or seconds from a start that they don't tell, or leave out the year."""
    tokens, numbers = set(words.tokens(column.name)), column.numbers
    if not (numbers and numbers[0] >= 0 and tokens & words.TIME.keys() and tokens <= {*words.TIME, "stamp", "ms"}):
        return None
    if len(column.counts) > 31 and column.mostly(r"(0?[1-9]|1[0-2])([0-2]\d|3[01])"):
        made = f"strptime('{_MADE_UP_YEAR}' || lpad({column.reference}::varchar, 4, '0'), '%Y%m%d')::date"
        return Clock(column, None, Key(made, f"{column.name} looks like a month and a day; the year is made up"))
    unit, a_day = (
        ("days", 1) if tokens == {"day"} else ("milliseconds", 864e5) if "ms" in tokens else ("seconds", 864e2)
    )
    if numbers[-1] / a_day > 5 * 365:
        return None
    made = f"date '{_MADE_UP_YEAR}-01-01' + " + (
        f"{column.reference}::integer" if unit == "days" else f"to_{unit}({column.reference}::double)"
    )
    return Clock(column, None, Key(made, f"{column.name} is taken to count {unit}; the start is made up"))


def _as_clock(connection: Connection, column: Profile) -> Iterator[tuple[float, Clock]]:
    named, tokens = words.weight(column.name, words.TIME), words.tokens(column.name)
    if column.cell.is_temporal or column.mostly(_COMPACT) or column.mostly(_DATE):
        if not _is_read(connection, column, None):
            pattern = next((p for p in _PATTERNS if _fits(column, p) and _is_read(connection, column, p)), None)
            if not pattern:
                return
            swapped = re.sub(r"^(%[dm])(.)(%[dm])", r"\3\2\1", pattern)
            clock = Clock(
                column, pattern, is_ambiguous=swapped != pattern and _fits(column, swapped, len(column.values))
            )
        else:
            clock = Clock(column, None)
    elif (unit := _epoch(column)) and (named or not words.ID.intersection(tokens)):
        clock = Clock(column, unit)
    elif named and column.numbers and 32_874 < column.numbers[0] <= column.numbers[-1] < 73_051:
        clock = Clock(column, "excel")
    else:
        return
    is_other = any(token in words.OTHER_TIMES for token in tokens)
    is_vague = clock.time_format in _EPOCHS and not named
    score = named + 3 * _has_time_of_day(clock) + 4 * column.filled - 4 * is_other - 3 * is_vague
    score -= words.weight(column.name, words.CLOCK_OWNERS) / 2
    yield score + ("event" in tokens) / 2 + ("derived" in tokens) / 2 - column.name.count(".") / 4, clock


def _has_time_of_day(clock: Clock) -> bool:
    is_timed = clock.time_format in (*_EPOCHS, "excel") or "%H" in (clock.time_format or "")
    return is_timed or clock.column.mostly(r".*\d:\d\d.*|\d{8}T?\d{4,6}Z?")


def _epoch(column: Profile) -> str | None:
    if not (numbers := column.numbers):
        return None
    low, high, latest = numbers[len(numbers) // 50], numbers[-1 - len(numbers) // 50], time.time() + 366 * 86_400
    return next((name for name, unit in _EPOCHS.items() if _FIRST_SECOND * unit <= low and high <= latest * unit), None)


def _fits(column: Profile, pattern: str, values: int = 20) -> bool:
    try:
        return all(datetime.strptime(value, pattern) for value in column.values[:values])
    except ValueError:
        return False


def _is_read(connection: Connection, column: Profile, time_format: str | None) -> bool:
    """Whether the product's own reader makes times of nearly all its values."""
    sql.define(
        connection, some_rows=f"select {column.cell.column} from sample_rows where {column.cell.column} is not null"
    )
    try:
        read = ValueReader(connection, "some_rows", Dataset(time_format=time_format), "UTC").time(column.cell).instant
    except Refused:
        return False
    [(share,)] = sql.rows(connection, f"select avg(({read} is not null)::int) from (from some_rows limit 2000)")
    return bool((share or 0) >= 0.8)
