"""The views `item_attributes` and `customer_attributes`."""

from functools import partial

from ingest_assets.attributes.output import changes_of, with_attributes
from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.clock import EARLIEST
from ingest_assets.core.columns import Column
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.planning.plan import Plan


def _columns(role: str, settings: Settings) -> list[Column]:
    return [
        Column(f"{role}_id", "BIGINT", f"The {role}."),
        Column("valid_from", "TIMESTAMP", "From when it holds, in UTC: the end of a date, and -infinity if static."),
        *(attribute.column for attribute in settings.attributes if attribute.role == role),
    ]


def _query(role: str, plan: Plan, _: Connection) -> str:
    settings, changes = plan.settings, changes_of(plan)
    attributes = [attribute for attribute in settings.attributes if attribute.role == role]
    datasets, names = {each.dataset for each in attributes}, [each.name for each in attributes]
    if not datasets or datasets - changes.keys():
        return sql.no_rows(_columns(role, settings))
    moments = " union all ".join(f"select id, moment from {sql.parquet([changes[each]])}" for each in sorted(datasets))
    times = f"(select id, make_timestamp(moment >> 1) as since, max(moment) as latest from ({moments}) group by all)"
    return f"""
        select id as {role}_id, if(since = '{EARLIEST}', timestamp '-infinity', since) as valid_from,
            {", ".join(map(sql.identifier, names))}
        from {with_attributes(times, settings, changes, names, {role: "id"}, "given.latest")}"""


ATTRIBUTE_VIEWS = [
    View(
        f"{role}_attributes",
        f"One row per {role} and change of its attributes.",
        partial(_columns, role),
        partial(_query, role),
    )
    for role in ("item", "customer")
]
