"""`landed_files` and `readme_tables`."""

from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from ingest_assets.catalog.files import FILES
from ingest_assets.defs.events import schema
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.steps import run_step
from ingest_assets.defs.tables import table_partitions
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting.graph import LANDED_FILES
from ingest_assets.reporting.steps import Step


class LandingConfig(dg.Config):
    settled_only: bool = Field(False, description="Leave the files that changed within the last settle_seconds.")
    build_tables: bool = Field(False, description="Then build the stale README tables, which no daily job can hold.")
    is_followed: bool = Field(False, description="Leave the commit to the run that builds the days, if any are stale.")


class BuildConfig(dg.Config):
    force: bool = Field(False, description="Rebuild even what is current. Otherwise that is skipped.")


def landed_files_asset(scope: Scope) -> dg.AssetsDefinition:
    @dg.asset(
        key=scope.key(LANDED_FILES),
        description=f"{FILES.description} Materializing it reads the new and changed files.",
        group_name=scope.name("files"),
        kinds={"csv", "parquet"},
        check_specs=scope.check_specs(LANDED_FILES),
        metadata={"dagster/column_schema": schema(FILES.columns(scope.home.settings))},
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext, config: LandingConfig) -> Iterator[dg.MaterializeResult[None]]:
        selection = Selection(outputs=[README_TABLES.name] * config.build_tables)
        step = Step(LANDED_FILES, selection, settled_only=config.settled_only, is_followed=config.is_followed)
        yield from run_step(context.op_execution_context, scope, step)

    return asset


def readme_tables_asset(scope: Scope) -> dg.AssetsDefinition:
    @dg.asset(
        key=scope.key(README_TABLES.name),
        description=f"{README_TABLES.description} Each is also an asset of its own, `tables/NAME`.",
        group_name=scope.name("tables"),
        kinds={"duckdb", "parquet"},
        deps=scope.deps(README_TABLES.name),
        partitions_def=table_partitions(scope),
        backfill_policy=dg.BackfillPolicy.multi_run(1),
        check_specs=scope.check_specs(README_TABLES.name),
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext, config: BuildConfig) -> Iterator[dg.MaterializeResult[None]]:
        tables = context.partition_keys
        selection = Selection(force=config.force, lands=False, outputs=[README_TABLES.name], keys=tables)
        yield from run_step(context.op_execution_context, scope, Step(README_TABLES.name, selection, tables))

    return asset
