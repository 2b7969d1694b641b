"""One customer's history for one day, with the file and line that each action came from."""

from datetime import date, datetime
from typing import NamedTuple

import duckdb

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_NAMES, ACTION_TYPES
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import IngestError, first_line
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.lookback import lookback
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.publishing import DAY_FILE, read_manifest


class Action(NamedTuple):
    position: int
    action_time: datetime
    action_type: str
    item_id: int
    path: str
    line: int


def explain(plan: Plan, customer: int, day: date) -> list[Action]:
    """The history, newest first, whether or not the customer had a ranking on that day."""
    require_typed(plan)
    if day <= plan.settings.first_day or not (window := lookback(plan, day)):
        return []
    with connect() as connection:
        try:
            days = _days_in_history(plan, customer, window, connection)
            return _trace(plan, customer, days, connection) if days else []
        except duckdb.Error as error:
            raise IngestError(f"{first_line(error)}; if a run is under way, try again after it") from None


def _days_in_history(plan: Plan, customer: int, window: list[date], connection: Connection) -> list[date]:
    """`actions` is sorted by customer, so this reads little of it, and spares most of `clean_events`."""
    require_current(plan, ACTIONS, window)
    files = [ACTIONS.partition(plan.home, day) / DAY_FILE for day in window]
    sql.define(connection, window_actions=sql.by_day(map(sql.exact, files)))
    step = sql.statement("history/explain_days")
    days = [day for (day,) in sql.rows(connection, step, customer=customer, most=plan.settings.past_actions_count)]
    _require_unchanged(plan, ACTIONS, window)
    return days


def _trace(plan: Plan, customer: int, days: list[date], connection: Connection) -> list[Action]:
    files = [
        CLEAN_EVENTS.partition(plan.home, day) / name
        for day, manifest in require_current(plan, CLEAN_EVENTS, days).items()
        for name in manifest.files
        if name.endswith(".parquet")
    ]
    sql.define(connection, history_events=f"select * from {sql.parquet(files)}")
    found = sql.rows(
        connection,
        sql.statement("history/explain_history"),
        customer=customer,
        most=plan.settings.past_actions_count,
        event_types=list(ACTION_TYPES),
        action_types=list(ACTION_TYPES.values()),
        sources=list(plan.loaded.by_key),
    )
    _require_unchanged(plan, CLEAN_EVENTS, days)
    return [
        Action(position, time, ACTION_NAMES[action_type], item, plan.loaded.by_key[key].path, line)
        for position, (time, action_type, item, key, line) in enumerate(found, 1)
    ]


def _require_unchanged(plan: Plan, output: DailyOutput, days: list[date]) -> None:
    if any(read_manifest(output.partition(plan.home, day)) != plan[output].current(day) for day in days):
        raise IngestError(f"a run replaced {output.name} while it was being read; try again")
