"""Comparing a file's new version with the loaded one, whose rows it is about to replace."""

from datetime import datetime, timedelta
from typing import NamedTuple

from ingest_assets.core import sql
from ingest_assets.core.phrases import counted
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.landing.records import Typed
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import parts


class Span(NamedTuple):
    first: datetime
    last: datetime

    def __str__(self) -> str:
        is_days = self.first.time() == self.last.time() == datetime.min.time()
        return " to ".join(dict.fromkeys(str(end.date() if is_days else end) for end in self))


def check_is_a_correction(home: Home, old: Typed, new: Typed, connection: Connection) -> None:
    """Refuses what looks like the next export under the same name, or a copy that was cut short."""
    if not old.days:
        return
    # A stray time far outside the partitions is no start or end, so correcting one is no sign of either.
    first, last = home.settings.first_day, home.today() + timedelta(days=1)
    while first - timedelta(days=1) in old.days:
        first -= timedelta(days=1)
    wanted = f"dt between '{first}' and '{last}'" if any(first <= day <= last for day in old.days) else "true"
    sql.define(connection, old_times=_times(home, old, wanted), new_times=_times(home, new, wanted))
    [counts] = sql.records(connection, sql.statement("loading/compare_spans"))
    if not counts["old_rows"]:
        return
    was, now = Span(counts["old_first"], counts["old_last"]), Span(counts["new_first"], counts["new_last"])
    if not now.first:
        change = f"now has no rows, where the loaded version spans {was}"
    elif (
        (now.first > was.first and now.last > was.last)
        or 2 * counts["old_outside"] > counts["old_rows"]
        # A straggler of the loaded span makes the next export's span cover it.
        or (2 * counts["new_after"] > counts["new_rows"] and 2 * counts["new_within"] < counts["old_rows"])
    ):
        change = f"now spans {now}, where the loaded version spans {was}"
    else:
        return
    raise Refused(
        f"{change}, so it looks like another export or a cut copy, and the loaded rows stay; `reload` it to replace "
        'them, or set on_change = "append" in its [datasets.NAME] section to keep every version'
    )


def count_changes(home: Home, old: Typed, new: Typed, connection: Connection) -> str:
    """Says how many rows left and came."""
    step = sql.statement("loading/count_changes")
    sql.define(connection, old_contents=_contents(home, old), new_contents=_contents(home, new))
    [(left, came)] = sql.rows(connection, step)
    noun = "ranking" if new.kind == "impressions" else "row"
    return f"replaced its earlier version: {counted(left, noun)} left, and {came:,} came"


def _rows(home: Home, typed: Typed) -> str | None:
    files = parts(home.typed / typed.key)
    if files and typed.kind == "table":
        return f"from {sql.parquet(files)}"
    return sql.by_day(map(sql.exact, files)) if files else None


def _times(home: Home, typed: Typed, wanted: str) -> str:
    if not (rows := _rows(home, typed)):
        return "select null::date as dt, null::timestamp as time, true as is_date where false"
    if typed.kind == "impressions":
        return f"select dt, coalesce(shown_at, dt) as time, shown_at is null as is_date from ({rows}) where {wanted}"
    return f"select dt, event_time as time, _is_date as is_date from ({rows}) where {wanted}"


def _contents(home: Home, typed: Typed) -> str:
    values = "hash(*columns(lambda name: not starts_with(name, '_')))"
    rows = _rows(home, typed)
    return f"select {values} as content from ({rows})" if rows else "select 0::ubigint as content where false"
