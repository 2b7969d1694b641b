"""One customer's history for one day, with the file and line that each action came from."""

from datetime import date, datetime
from typing import NamedTuple

import duckdb

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import IngestError, first_line
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.id_keys import source_ids
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.fields import extra_fields, with_tie_order
from ingest_assets.history.lookback import cutoff_of, day_of, day_start, days_reached, require_unexpired
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.publishing import DAY_FILE, read_manifest


class Action(NamedTuple):
    position: int
    action_time: datetime
    action_type: str
    item_id: int | str  # a text id as it was delivered
    path: str
    line: int
    fields: tuple[object, ...] = ()  # the history fields other than the time, as in clean_events


def explain(plan: Plan, customer: int, day: date, shown_at: datetime | None = None) -> list[Action]:
    """The history, newest first, whether or not the customer had a ranking then."""
    require_typed(plan)
    if day < plan.settings.first_day:
        return []
    require_unexpired(plan, day)
    cutoff = cutoff_of(plan.settings, day, shown_at)
    if not (reached := days_reached(plan, day, cutoff)):
        return []
    # Of the day in which the cut-off falls, only the actions with a time count.
    last_start = day_start(plan.settings, day_of(plan.settings, cutoff))
    whole = [each for each in reached if day_start(plan.settings, each) < last_start]
    with connect() as connection:
        try:
            days = [*(_days_in_history(plan, customer, whole, connection) if whole else ()), *reached[len(whole) :]]
            return _trace(plan, customer, days, (cutoff, last_start), connection) if days else []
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


def _trace(
    plan: Plan, customer: int, days: list[date], cutoffs: tuple[datetime, datetime], connection: Connection
) -> list[Action]:
    """`cutoffs` are for the actions with a time, and for those with only a date."""
    settings, fields = plan.settings, extra_fields(plan.settings)
    files = [
        CLEAN_EVENTS.partition(plan.home, day) / name
        for day, manifest in require_current(plan, CLEAN_EVENTS, days).items()
        for name in manifest.files
        if name.endswith(".parquet")
    ]
    if not files:
        return []
    stored = "".join(f", {field.from_event} as {field.stored}" for field in fields)
    shown = ", ".join(["null", *(sql.identifier(field.name) for field in fields)])
    sql.define(connection, history_events=f"select *, row({shown}) as _shown{stored} from {sql.parquet(files)}")
    found = sql.rows(
        connection,
        with_tie_order(sql.statement("history/explain_history"), settings),
        customer=customer,
        most=settings.past_actions_count,
        event_types=list(settings.actions),
        action_types=list(settings.actions.values()),
        sources=list(plan.loaded.by_key),
        cutoff=cutoffs[0],
        date_cutoff=cutoffs[1],
    )
    _require_unchanged(plan, CLEAN_EVENTS, days)
    items = source_ids(plan, "item", {row[2] for row in found}, connection) if settings.item_ids == "text" else {}
    return [
        Action(
            at, time, settings.action_names[code], items.get(item, item), plan.loaded.by_key[key].path, line, values[1:]
        )
        for at, (time, code, item, key, line, values) in enumerate(found, 1)
    ]


def _require_unchanged(plan: Plan, output: DailyOutput, days: list[date]) -> None:
    if any(read_manifest(output.partition(plan.home, day)) != plan[output].current(day) for day in days):
        raise IngestError(f"a run replaced {output.name} while it was being read; try again")
