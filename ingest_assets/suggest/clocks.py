"""Which column says when a row happened, and how it is spelled."""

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
    *("%a %b %d %H:%M:%S %z %Y", "%d/%b/%Y:%H:%M:%S %z", "%m %d, %Y"),
]


class Clock(NamedTuple):
    column: Profile
    time_format: str | None
    expression: str | None = None  # if the time is spread over several columns
    others: Sequence[Profile] = ()  # the rest of those


def find_clock(connection: Connection, columns: Sequence[Profile]) -> Clock | None:
    found = [(score, -at, clock) for at, column in enumerate(columns) for score, clock in _as_clock(connection, column)]
    if not found:
        return None
    clock = max(found, key=lambda each: each[:2])[2]
    hours = [column for column in columns if column.mostly(r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?")]
    if hours and not _has_time_of_day(clock):
        joined = f"{clock.column.reference}::varchar || ' ' || {hours[0].reference}::varchar"
        pattern = clock.time_format and clock.time_format + (" %H:%M:%S" if hours[0].mostly(".*:.*:.*") else " %H:%M")
        return Clock(clock.column, pattern, joined, hours[:1])
    return clock


def _as_clock(connection: Connection, column: Profile) -> Iterator[tuple[float, Clock]]:
    named, tokens = words.weight(column.name, words.TIME), words.tokens(column.name)
    if column.cell.is_temporal or column.mostly(_COMPACT) or column.mostly(_DATE):
        if not _is_read(connection, column, None):
            pattern = next((p for p in _PATTERNS if _fits(column, p) and _is_read(connection, column, p)), None)
            if not pattern:
                return
            clock = Clock(column, pattern)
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
    yield score + ("event" in tokens) / 2 + ("derived" in tokens) / 2 - column.name.count(".") / 4, clock


def _has_time_of_day(clock: Clock) -> bool:
    return clock.time_format in (*_EPOCHS, "excel") or clock.column.mostly(r".*\d:\d\d.*|\d{8}T?\d{4,6}Z?")


def _epoch(column: Profile) -> str | None:
    if not (numbers := column.numbers):
        return None
    low, high, latest = numbers[len(numbers) // 50], numbers[-1 - len(numbers) // 50], time.time() + 366 * 86_400
    return next((name for name, unit in _EPOCHS.items() if _FIRST_SECOND * unit <= low and high <= latest * unit), None)


def _fits(column: Profile, pattern: str) -> bool:
    try:
        return all(datetime.strptime(value, pattern) for value in column.values[:20])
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
