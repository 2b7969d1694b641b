"""Time zones, in Python and in SQL, by one set of rules: those of the package `tzdata`.

The host and DuckDB each have rules of another age, which put some days' starts an hour apart.
DuckDB's serve only for the years outside the table of weeks, whose rules are settled or not yet known.
"""

from bisect import bisect_left
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib.resources import files
from itertools import pairwise
from zoneinfo import ZoneInfo

from ingest_assets.core import sql

FIRST_DAY, WEEKS, WEEK_SECONDS = datetime(2000, 1, 1), 60 * 52, 7 * 86_400
Offset = Callable[[ZoneInfo, datetime], timedelta]


@cache
def zone_named(name: str) -> ZoneInfo:
    rules = files("tzdata")
    if name not in rules.joinpath("zones").read_text(encoding="utf-8").split():
        raise ValueError(f"{name!r} is not a time zone; use a name like 'Europe/Berlin'")
    with rules.joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, name)


def today_in(zone: str) -> date:
    """By the host's rules alone, since Dagster has no partition for a day until it has begun by those."""
    return datetime.now(ZoneInfo(zone)).date()


def to_utc(zone: str, clock: str) -> str:
    """A time that the clocks show twice is the later one."""
    return _moved(zone, clock, _to_last_showing, _to_utc_by_duckdb(zone))


def day_start(zone: str, day: str) -> str:
    """Where midnight comes twice, the first."""
    return _moved(zone, f"({day})::timestamp", _to_first_showing, _to_utc_by_duckdb(zone))


def day_of(zone: str, instant: str) -> str:
    by_duckdb = f"timezone({sql.literal(zone)}, make_timestamptz(epoch_us(_moment)))"
    return f"({_moved(zone, instant, _ahead_of_utc, by_duckdb)})::date"


def _ahead_of_utc(zone: ZoneInfo, instant: datetime) -> timedelta:
    return instant.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=None) - instant


def _to_first_showing(zone: ZoneInfo, clock: datetime) -> timedelta:
    return -(zone.utcoffset(clock) or timedelta())


def _to_last_showing(zone: ZoneInfo, clock: datetime) -> timedelta:
    return max(_to_first_showing(zone, clock), _to_first_showing(zone, clock.replace(fold=1)))


def _to_utc_by_duckdb(zone: str) -> str:
    return f"make_timestamp(epoch_us(timezone({sql.literal(zone)}, _moment)))"


def _moved(zone: str, moment: str, offset: Offset, by_duckdb: str) -> str:
    if zone == "UTC":
        return moment
    minutes, changes = _weeks(zone, offset)
    # A negative index would count from the end. 0 gives NULL.
    seconds = f"greatest((epoch_us(_moment) - epoch_us(timestamp '{FIRST_DAY}')) // 1000000, 0)"
    week = f"{seconds} // {WEEK_SECONDS}"
    has_changed = f"{seconds} % {WEEK_SECONDS} >= ({changes}::bigint[])[{week}]"
    by_table = f"make_timestamp(epoch_us(_moment) + ({minutes}::bigint[])[{week} + ({has_changed})::int] * 60000000)"
    return sql.let("_moment", moment, f"coalesce({by_table}, {by_duckdb})")


@cache
def _weeks(name: str, offset: Offset) -> tuple[str, str]:
    """From week 1: the minutes to add at each week's start, and the second of it from which the next week's hold."""
    zone = zone_named(name)

    def minutes_at(week: int, second: int = 0) -> int:
        return offset(zone, FIRST_DAY + timedelta(weeks=week, seconds=second)) // timedelta(minutes=1)

    def change_in(week: int, before: int) -> int:
        return bisect_left(range(WEEK_SECONDS), True, key=lambda second: minutes_at(week, second) != before)

    minutes = [minutes_at(week) for week in range(1, WEEKS)]
    changes = [
        0 if before == after else change_in(week, before)
        for week, (before, after) in enumerate(pairwise(minutes), start=1)
    ]
    return sql.literal(minutes), sql.literal(changes)
