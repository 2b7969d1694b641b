"""Sessions that stand for rankings. One that runs past midnight belongs to the day on which it began."""

from datetime import date, time, timedelta
from itertools import pairwise
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.actions import ORDER
from ingest_assets.core.clock import ONE_DAY, day_start
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.events.split_rankings import MOST_ITEMS
from ingest_assets.planning.plan import Plan

# The items that derived rankings lack for their length. `rejects` finds their lines in clean_events.
PAST_LIMIT = "_past_limit.pq"
JOINS_UNTIL, USUAL_GAP_MINUTES = time(3), 30
# Within this, no action can both join the day before and be joined by the day after.
_LONGEST_JOINING_MINUTES = 20 * 60


def days_with_sessions(plan: Plan) -> list[date]:
    """The days from whose events rankings can be derived."""
    by_gap, events = plan.settings.session_gap_minutes is not None, plan.loaded.events
    return [day for day in plan.loaded.event_days if by_gap or any(f.typed.days[day].has_sessions for f in events[day])]


def days_of_sessions(plan: Plan, day: date) -> list[date]:
    """The day, and those beside it with which it may share a session."""
    events, gap, days = plan.loaded.events, timedelta(minutes=_joining_minutes(plan.settings)), {day}
    for earlier, later in pairwise((day - ONE_DAY, day, day + ONE_DAY)):
        if earlier in events and later in events:
            last = max(file.typed.days[earlier].last for file in events[earlier])
            first = min(file.typed.days[later].first for file in events[later])
            days |= (
                {earlier, later}
                if first - last <= gap and first < day_start(plan.settings, later, JOINS_UNTIL)
                else set()
            )
    return sorted(days)


def derive_rankings(
    connection: Connection, settings: Settings, day: date, events: list[Path], folder: Path
) -> tuple[str, int]:
    """Returns a query for the day's rankings, and how many items it lists in `folder` as past their limit."""
    sql.define(connection, nearby_events=f"select * from {sql.parquet(events)}")
    sql.keep(
        connection,
        "session_actions",
        "events/carry_sessions",
        actions=list(settings.actions),
        orders=settings.event_types_of({ORDER}),
        joining_gap=_joining_minutes(settings),
        start=day_start(settings, day),
        start_limit=day_start(settings, day, JOINS_UNTIL),
        end=day_start(settings, day + ONE_DAY),
        end_limit=day_start(settings, day + ONE_DAY, JOINS_UNTIL),
    )
    sql.keep(connection, "session_items", "events/list_session_items", gap=settings.session_gap_minutes)
    if past_limit := sql.keep(connection, "items_past_limit", "events/limit_sessions", most=MOST_ITEMS):
        sql.write(connection, "from items_past_limit", folder / PAST_LIMIT)
    return sql.statement("events/derive_rankings"), past_limit


def _joining_minutes(settings: Settings) -> int:
    gap = settings.session_gap_minutes
    return min(USUAL_GAP_MINUTES if gap is None else gap, _LONGEST_JOINING_MINUTES)
