"""README tables in Dagster: each is a partition of `readme_tables`, and an asset `tables/NAME`."""

from collections.abc import Collection

import dagster as dg

from ingest_assets.defs.events import as_event, schema
from ingest_assets.defs.scope import Scope
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting import metadata, reports


def table_partitions(scope: Scope) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=scope.name(README_TABLES.name))


def table_specs(scope: Scope, plan: Plan) -> list[dg.AssetSpec]:
    """Dagster shows an overview only of an asset that is declared."""
    return [
        dg.AssetSpec(
            scope.key(reports.table_asset(table)),
            description=metadata.of_description(described := describe(files)),
            group_name=scope.name("tables"),
            kinds={"duckdb"},
            deps=[scope.key(README_TABLES.name)],
            metadata={"dagster/column_schema": schema(described.columns)},
        )
        for table, files in sorted(plan.loaded.tables.items())
    ]


def match_tables(instance: dg.DagsterInstance, scope: Scope, tables: Collection[str]) -> None:
    """Adds the home's new tables, and shows those that it has lost as gone."""
    partitions = scope.name(README_TABLES.name)
    # `HOME/TABLE` for each home's tables. Homes with one prefix share a table, which goes when the last lets it go.
    by_home, mine = f"{partitions}_by_home", f"{scope.home_id}/"
    claims = set(instance.get_dynamic_partitions(by_home))
    wanted = {mine + table for table in tables}
    instance.add_dynamic_partitions(by_home, sorted(wanted - claims))
    instance.add_dynamic_partitions(partitions, sorted({*tables} - {*instance.get_dynamic_partitions(partitions)}))
    given_up = {claim for claim in claims - wanted if claim.startswith(mine)}
    still_claimed = {claim.partition("/")[2] for claim in claims - given_up}
    for claim in given_up:
        if (table := claim.removeprefix(mine)) not in still_claimed:
            instance.delete_dynamic_partition(partitions, table)
            instance.report_runless_asset_event(as_event(scope, reports.of_gone(reports.table_asset(table))))
        instance.delete_dynamic_partition(by_home, claim)
