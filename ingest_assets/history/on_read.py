"""Histories in SQL, for the views under `histories = "on_read"`."""

from ingest_assets.attributes.output import changes_of
from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.fields import extra_fields, history_fields
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.history.action_rows import (
    actions_of,
    counts_from_sql,
    events_with,
    history_values,
    with_bounds,
)
from ingest_assets.planning.plan import Plan


def with_histories_sql(plan: Plan, rankings: str) -> str:
    """A query for these rankings with their lists. A subquery, so that a filter on the rankings comes first."""
    settings, fields = plan.settings, extra_fields(plan.settings)
    stored = [f"_field_{index}" for index in range(len(fields))]
    columns = [Column("customer_id", "BIGINT", ""), Column("action_time", "TIMESTAMP", "")]
    columns += [
        Column("action_type", "TINYINT", ""),
        Column("item_id", "BIGINT", ""),
        Column("_is_date", "BOOLEAN", ""),
    ]
    actions = sql.no_rows([*columns, *(Column(name, "BIGINT", "") for name in stored)])
    if files := plan[CLEAN_EVENTS].all_files():
        events = events_with(files, settings, changes_of(plan), fields)
        actions = actions_of(events, settings, fields=fields)
    # A struct sorts NULL as the greatest, and a history as the least.
    ties = "".join(f", has{name} := {name} is not null, {name}" for name in stored)
    values = "".join(f", value_{index} := {value}" for index, value in enumerate(history_values(settings)))
    length = settings.past_actions_count
    latest = f"""
        select max(struct_pack(action_time, action_type, item_id{ties}{values}), {min(length, 999_999)})
        from (select *, {counts_from_sql(settings)} as counts_from from ({actions})) as seen
        where seen.customer_id = rankings.customer_id and action_time >= rankings._since
            and counts_from <= rankings._cutoff"""
    lists = {
        "actions": f"list_resize(list_transform(_latest, lambda each: each.item_id), {length}, 0)",
        "action_types": f"list_resize(list_transform(_latest, lambda each: each.action_type), {length}, 0)::tinyint[]",
    }
    for index, field in enumerate(history_fields(settings)):
        lists[field.history_name] = f"list_transform(_latest, lambda each: each.value_{index})"
    return f"""
        select *, {", ".join(f"{value} as {sql.identifier(name)}" for name, value in lists.items())}
        from (select *, coalesce(({latest}), []) as _latest from ({with_bounds(settings, rankings)}) as rankings)"""
