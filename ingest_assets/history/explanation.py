"""One customer's history for one day, with the file and line that each action came from."""

from datetime import date, datetime
from typing import NamedTuple

from ingest_assets.attributes.output import changes_of
from ingest_assets.core import sql
from ingest_assets.core.clock import cutoff_of, day_of, day_start, instant_of, require_unexpired
from ingest_assets.core.fields import extra_fields
from ingest_assets.core.phrases import spans
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import StaleDayError
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.id_keys import source_ids
from ingest_assets.history.action_rows import events_with, with_tie_order
from ingest_assets.history.lookback import days_reached
from ingest_assets.history.store import STORE, segments_with, unstored_days
from ingest_assets.inputs.packing import TIME
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Inputs
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.plan import Plan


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
    settings = plan.settings
    if day < settings.first_day:
        return []
    require_unexpired(settings, plan.loaded.last_expired_day, day)
    cutoff = cutoff_of(settings, day, shown_at)
    reached = days_reached(plan, day, cutoff)
    require_current(plan, CLEAN_EVENTS, reached)
    if stale := set(unstored_days(plan)).intersection(reached):
        raise StaleDayError(f"the store is stale on {spans(stale)}; `ingest-assets run` rebuilds it")
    # The store says which days the history lies in, which spares most of clean_events.
    inputs = Inputs(settings, {STORE.name: [plan[STORE].folder(key) for key in segments_with(plan, STORE, reached)]})
    times = inputs.actions(Rankings.of_one(settings, day, customer, shown_at), [TIME], settings.past_actions_count)[
        TIME
    ]
    if not (days := sorted({day_of(settings, instant_of(time)) for time in times.tolist()})):
        return []
    with connect() as connection:
        return _trace(plan, customer, days, (cutoff, day_start(settings, day_of(settings, cutoff))), connection)


def _trace(
    plan: Plan, customer: int, days: list[date], cutoffs: tuple[datetime, datetime], connection: Connection
) -> list[Action]:
    """`cutoffs` are for the actions with a time, and for those with only a date."""
    settings, fields = plan.settings, extra_fields(plan.settings)
    files = [file for day in days for file in plan[CLEAN_EVENTS].files(day)]
    stored = "".join(f", {field.from_event} as _field_{index}" for index, field in enumerate(fields))
    shown = ", ".join(["null", *(sql.identifier(field.name) for field in fields)])
    events = events_with(files, settings, changes_of(plan), fields)
    sql.define(connection, history_events=f"select *, row({shown}) as _shown{stored} from {events}")
    traced = sql.rows(
        connection,
        with_tie_order(sql.statement("history/explain_history"), fields),
        customer=customer,
        most=settings.past_actions_count,
        event_types=list(settings.actions),
        action_types=list(settings.actions.values()),
        sources=list(plan.loaded.by_key),
        cutoff=cutoffs[0],
        date_cutoff=cutoffs[1],
    )
    items = source_ids(plan, "item", {row[2] for row in traced}, connection) if settings.item_ids == "text" else {}
    return [
        Action(
            at, time, settings.action_names[code], items.get(item, item), plan.loaded.by_key[key].path, line, values[1:]
        )
        for at, (time, code, item, key, line, values) in enumerate(traced, 1)
    ]
