"""The attribute rows and the actions behind one item's values, with the file and line of each."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import NamedTuple

import numpy as np

from ingest_assets.attributes.output import changes_of
from ingest_assets.core import sql
from ingest_assets.core.clock import EARLIEST, cutoff_of, require_unexpired
from ingest_assets.core.fields import extra_fields, fields_named
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.id_keys import source_ids
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.examples.features import EXAMPLE_FEATURES
from ingest_assets.examples.labels import EXAMPLE_LABELS
from ingest_assets.examples.plain_sql import asked_key, asked_rows, in_window
from ingest_assets.history.action_rows import actions_of, counts_from_sql, events_with
from ingest_assets.history.lookback import days_reached
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.row_lists import Columns
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.plan import Plan


class Evidence(NamedTuple):
    """A value, and one of the rows that it rests on, if any."""

    name: str
    value: object
    ranking_id: str | None = None  # for a label
    time: datetime | None = None  # of the action, or from which the attribute row holds
    action_type: str | None = None
    item_id: int | str | None = None
    amount: object = None  # the action's value of the feature's column
    path: str | None = None
    line: int | None = None


def explain_item(plan: Plan, customer: int, item: int, day: date, shown_at: datetime | None) -> list[Evidence]:
    """The labels of each ranking that showed the item then, and the other values whether or not any did."""
    require_typed(plan)
    settings, evidence = plan.settings, list[Evidence]()
    require_unexpired(settings, plan.loaded.last_expired_day, day)
    with connect() as connection:
        if not shown_at and settings.cutoff == "ranking":
            shown_at = _time_shown(plan, customer, item, day, connection)
        if settings.labels and day in plan[EXAMPLE_LABELS].expected:
            evidence += _labels(plan, f"customer_id = {customer} and item_id = {item}", day, shown_at, connection)
        if settings.feature_columns:
            days = days_reached(plan, day, cutoff_of(settings, day, shown_at))
            require_current(plan, CLEAN_EVENTS, days)
            caches = EXAMPLE_FEATURES.caches(settings)
            if stale := [cache.name for cache in caches if plan[cache].stale]:
                raise StaleDayError(f"the {stale[0]} must be built first; `ingest-assets run` does that")
            inputs = Inputs(settings, {each.name: [*map(plan[each].folder, plan[each].expected)] for each in caches})
            values = inputs.of_items(Rankings.of_one(settings, day, customer, shown_at), np.arange(2), np.array([item]))
            time = sql.literal(shown_at) if shown_at else "null"
            shown = f"""select date '{day}' as dt, {time}::timestamp as shown_at,
                {customer}::bigint as customer_id, {item}::bigint as item_id"""
            connection.execute(f"create temp table asked as from {asked_rows(settings, changes_of(plan), shown)}")
            evidence += [*_attributes(plan, inputs, values, connection), *_features(plan, days, values, connection)]
        items = source_ids(
            plan, "item", {each.item_id for each in evidence if isinstance(each.item_id, int)}, connection
        )
    return [each._replace(item_id=items[each.item_id]) if isinstance(each.item_id, int) else each for each in evidence]


def _time_shown(plan: Plan, customer: int, item: int, day: date, connection: Connection) -> datetime | None:
    """The values depend on it, so a day stands for the time of its ranking."""
    if not (files := plan[IMPRESSIONS].files(day)):
        return None
    shown = f"customer_id = {customer} and list_contains([each.item_id for each in impressions], {item})"
    times = [
        time
        for (time,) in sql.rows(
            connection, f"select distinct shown_at from {sql.parquet(files)} where {shown} order by 1"
        )
    ]
    if len(times) > 1 and None not in times:
        raise UsageError(f"WHEN: the item was shown several times on {day}; give one of {listed(map(str, times), 20)}")
    return times[-1] if times else None


def _labels(plan: Plan, pair: str, day: date, shown_at: datetime | None, connection: Connection) -> Iterator[Evidence]:
    require_current(plan, EXAMPLE_LABELS, [day])
    require_current(plan, CLEAN_EVENTS, EXAMPLE_LABELS.needs(plan, day)[CLEAN_EVENTS])
    source, settings = EXAMPLE_LABELS.source(plan, day), plan.settings
    source.define(connection, pair)
    written = sql.parquet(plan[EXAMPLE_LABELS].files(day))
    then = f"from shown_items where dt = '{day}'" + (f" and shown_at = '{shown_at}'" if shown_at else "")
    for name, label in settings.labels.items():
        column = label.column(name).name
        sql.keep(connection, "credited", "examples/credit_actions", **source.parameters(name), day=day)
        query = f"""
            select distinct ranking_id, {sql.identifier(column)}, action_time, event_type, item_id, _source, _line
            from (from {written} semi join ({then}) using (ranking_id, customer_id, item_id))
            left join credited using (ranking_id, customer_id, item_id, position)
            order by ranking_id, action_time, _line"""
        for ranking, value, time, word, item, key, line in sql.rows(connection, query):
            if value:
                action = settings.action_names[settings.actions[word]]
                yield Evidence(column, value, ranking, time, action, item, None, plan.loaded.by_key[key].path, line)
            else:
                yield Evidence(column, "open" if value is None else value, ranking)


def _attributes(plan: Plan, inputs: Inputs, values: Columns, connection: Connection) -> Iterator[Evidence]:
    for dataset, file in zip(inputs.attributes, changes_of(plan).values(), strict=True):
        query = (
            f"select *, make_timestamp(moment >> 1) as _since from {sql.parquet([file])} where file_row_number = $place"
        )
        rows = sql.records(connection, query, place=max(int(values[dataset.place][0]), -1))
        for name in (field.name for field in dataset.fields):
            if not rows:
                yield Evidence(name, None)
            for row in rows:
                since, path = (
                    row["_since"] if row["_since"] > EARLIEST else None,
                    plan.loaded.by_key[row["_source"]].path,
                )
                yield Evidence(name, row[name], time=since, path=path, line=row["_line"])


def _features(plan: Plan, days: list[date], values: Columns, connection: Connection) -> Iterator[Evidence]:
    settings = plan.settings
    files = [file for day in days for file in plan[CLEAN_EVENTS].files(day)]
    for name, feature in settings.features.items():
        fields = fields_named(
            settings, [*(field.name for field in extra_fields(settings)), feature.key, feature.column]
        )
        stored = {field.name: f"seen._field_{index}" for index, field in enumerate(fields)}
        keys = {"item": "seen.item_id"} | {field.name: field.as_key(stored[field.name]) for field in fields}
        matches = [f"{keys[feature.key]} = asked._key"] if feature.key else []
        matches += ["seen.customer_id = asked.customer_id"] * feature.has_customer
        amount = stored[feature.column] if feature.column else "null"
        matches += [f"{amount} is not null"] * bool(feature.column)
        events = events_with(files, settings, changes_of(plan), fields)
        actions = actions_of(events, settings, None, fields, ("_source", "_line"))
        query = f"""
            select seen.action_time, seen.action_type, seen.item_id, {amount}, seen._source, seen._line,
                [{", ".join(in_window(settings, feature, window) for window in feature.windows)}] as windows
            from (select *, {counts_from_sql(settings)} as counts_from from ({actions})) as seen
            inner join (select *, {asked_key(settings, feature.key or "item")} as _key from asked) as asked
                on {" and ".join(matches)}
            where list_bool_or(windows)
            order by 1 desc, 2 desc, 3 desc, {"".join(f"{each} desc nulls last, " for each in stored.values())} 6"""
        rows = sql.rows(connection, query) if files else []
        for index, column in enumerate(feature.columns(name)):
            value = None if np.isnan(number := values[column.name][0]) else number.item()
            within = [row for row in rows if row[-1][index]]
            for time, code, item, number, key, line, _ in within[
                : 1 if feature.aggregate in ("last", "seconds_since") else None
            ]:
                path = plan.loaded.by_key[key].path
                yield Evidence(column.name, value, None, time, settings.action_names[code], item, number, path, line)
            if not within:
                yield Evidence(column.name, value)
