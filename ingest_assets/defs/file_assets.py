"""`landed_files` and `readme_tables`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from ingest_assets.build.update import Update
from ingest_assets.catalog.files import FILES
from ingest_assets.defs import checks, metadata, reports
from ingest_assets.defs.scope import LANDED_FILES, Scope
from ingest_assets.defs.steps import Step, note_attempts, run_step
from ingest_assets.defs.tables import table_partitions
from ingest_assets.errors import IngestError
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES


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
        check_specs=checks.specs(scope, LANDED_FILES),
        metadata={"dagster/column_schema": metadata.schema(FILES.columns(scope.home.settings))},
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext, config: LandingConfig) -> Iterator[dg.MaterializeResult[None]]:
        def events(update: Update) -> Iterator[Any]:
            note_attempts(context.op_execution_context, scope, update)
            tables = update.report.outcome(README_TABLES)
            yield reports.as_result(reports.of_files(scope, update))
            yield from checks.as_results(checks.warnings(scope, update.plan, LANDED_FILES))
            if tables.built:
                yield from (event for table in tables.built for event in reports.of_table(scope, update, table))
                yield from checks.warnings(scope, update.plan, README_TABLES.name)
            for problem in tables.problems:
                context.log.error(metadata.for_dagster(problem))

        selection = Selection(outputs=[README_TABLES.name] * config.build_tables)
        step = Step(LANDED_FILES, selection, events, settled_only=config.settled_only, is_followed=config.is_followed)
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
        check_specs=checks.specs(scope, README_TABLES.name),
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext, config: BuildConfig) -> Iterator[dg.MaterializeResult[None]]:
        [table] = context.partition_keys

        def events(update: Update) -> Iterator[Any]:
            if (outcome := update.report.outcome(README_TABLES)).problems:
                return
            if not update.plan[README_TABLES].current(table):
                raise IngestError(f"{table}: no loaded file belongs to this table; see `ingest-assets status`")
            if outcome.skipped:
                context.log.info(reports.skipped_message(table))
            partition, own_asset = reports.of_table(scope, update, table, is_built=not outcome.skipped)
            yield from (own_asset, reports.as_result(partition))
            yield from checks.as_results(checks.warnings(scope, update.plan, README_TABLES.name))

        selection = Selection(force=config.force, lands=False, outputs=[README_TABLES.name], keys=[table])
        yield from run_step(context.op_execution_context, scope, Step(README_TABLES.name, selection, events))

    return asset
