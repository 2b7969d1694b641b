"""The partitions of `readme_tables`, which all the homes on one instance share."""

import dagster as dg

from ingest_assets.defs.runs import home_id
from ingest_assets.planning.plan import Plan

TABLE_PARTITIONS = "readme_tables"
# `HOME/TABLE` for each home's tables. A partition goes only when the last home that had it lets it go.
_CLAIMS = "readme_tables_by_home"


def match_table_partitions(instance: dg.DagsterInstance, plan: Plan) -> None:
    """Adds the home's new tables, and removes those that it has lost."""
    prefix, tables = f"{home_id(plan.home)}/", plan.loaded.tables.keys()
    claims = set(instance.get_dynamic_partitions(_CLAIMS))
    wanted = {prefix + table for table in tables}
    instance.add_dynamic_partitions(_CLAIMS, sorted(wanted - claims))
    instance.add_dynamic_partitions(
        TABLE_PARTITIONS, sorted(tables - instance.get_dynamic_partitions(TABLE_PARTITIONS))
    )
    given_up = {claim for claim in claims - wanted if claim.startswith(prefix)}
    still_claimed = {claim.partition("/")[2] for claim in claims - given_up}
    for claim in given_up:
        if (table := claim.removeprefix(prefix)) not in still_claimed:
            instance.delete_dynamic_partition(TABLE_PARTITIONS, table)
        instance.delete_dynamic_partition(_CLAIMS, claim)
