"""README tables in Dagster: each is a partition of `readme_tables`, and an asset `tables/NAME`."""

import dagster as dg

from ingest_assets.defs import metadata, reports
from ingest_assets.defs.scope import Scope
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES


def table_partitions(scope: Scope) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=scope.name(README_TABLES.name))


def table_specs(scope: Scope, plan: Plan) -> list[dg.AssetSpec]:
    """Dagster shows an overview only of an asset that is declared."""
    return [
        dg.AssetSpec(
            scope.key("tables", table),
            description=metadata.of_description(described := describe(files)),
            group_name=scope.name("tables"),
            kinds={"duckdb"},
            deps=[scope.key(README_TABLES.name)],
            metadata={"dagster/column_schema": metadata.schema(described.columns)},
        )
        for table, files in sorted(plan.loaded.tables.items())
    ]


def match_tables(instance: dg.DagsterInstance, scope: Scope, plan: Plan) -> None:
    """Adds the home's new tables, and shows those that it has lost as gone."""
    partitions = scope.name(README_TABLES.name)
    # `HOME/TABLE` for each home's tables. Homes with one prefix share a table, which goes when the last lets it go.
    by_home, mine, tables = f"{partitions}_by_home", f"{scope.home_id}/", plan.loaded.tables.keys()
    claims = set(instance.get_dynamic_partitions(by_home))
    wanted = {mine + table for table in tables}
    instance.add_dynamic_partitions(by_home, sorted(wanted - claims))
    instance.add_dynamic_partitions(partitions, sorted(tables - instance.get_dynamic_partitions(partitions)))
    given_up = {claim for claim in claims - wanted if claim.startswith(mine)}
    still_claimed = {claim.partition("/")[2] for claim in claims - given_up}
    for claim in given_up:
        if (table := claim.removeprefix(mine)) not in still_claimed:
            instance.delete_dynamic_partition(partitions, table)
            instance.report_runless_asset_event(reports.of_gone(scope.key("tables", table)))
        instance.delete_dynamic_partition(by_home, claim)
