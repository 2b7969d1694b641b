"""`landed_files` and `readme_tables`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg
from pydantic import Field

from ingest_assets.build import files
from ingest_assets.build.commit import catch_up, commit
from ingest_assets.build.update import Update
from ingest_assets.catalog.files import FILES
from ingest_assets.defs import checks, metadata, reports
from ingest_assets.defs.scope import LANDED_FILES, Scope
from ingest_assets.defs.steps import run_step
from ingest_assets.defs.tables import match_tables, table_partitions
from ingest_assets.landing.records import Attempt
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES


class LandingConfig(dg.Config):
    settled_only: bool = Field(False, description="Leave the files that changed within the last settle_seconds.")
    build_tables: bool = Field(False, description="Then build the stale README tables, which no daily job can hold.")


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
        def work(update: Update) -> Iterator[Any]:
            note_attempts(context.op_execution_context, scope, update, files.land(update))
            tables = catch_up(update, README_TABLES, Selection()) if config.build_tables else None
            yield reports.as_result(reports.of_files(scope, update))
            yield from checks.as_results(checks.warnings(scope, update.plan, LANDED_FILES))
            if tables and tables.built:
                yield from (event for table in tables.built for event in reports.of_table(scope, update, table))
                yield from checks.warnings(scope, update.plan, README_TABLES.name)
            # Failing this step would hold back the days. The status names a table that stays stale.
            for problem in tables.problems if tables else ():
                context.log.error(metadata.for_dagster(problem))

        yield from run_step(context.op_execution_context, scope, LANDED_FILES, work, config.settled_only)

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
        def work(update: Update) -> Iterator[Any]:
            [table] = context.partition_keys
            outcome = commit(update, README_TABLES, [table], Selection(force=config.force))
            if outcome.problems or not update.plan[README_TABLES].current(table):
                unknown = f"{table}: no loaded file belongs to this table; see `ingest-assets status`"
                yield from outcome.problems or [unknown]
                return
            if outcome.skipped:
                context.log.info(reports.skipped_message(table))
            partition, own_asset = reports.of_table(scope, update, table, is_built=not outcome.skipped)
            yield from (own_asset, reports.as_result(partition))
            yield from checks.as_results(checks.warnings(scope, update.plan, README_TABLES.name))

        yield from run_step(context.op_execution_context, scope, README_TABLES.name, work)

    return asset


def note_attempts(context: dg.OpExecutionContext, scope: Scope, update: Update, attempts: list[Attempt]) -> None:
    """Logs what became of each file, and gives Dagster the tables that the home now has."""
    match_tables(context.instance, scope, update.plan)
    went_badly = ("refused", "waiting", "failed")
    for attempt in [attempt for attempt in attempts if attempt.status in went_badly][: metadata.MOST_ROWS]:
        context.log.warning(metadata.for_dagster(attempt.line))
    if others := [str(attempt.line) for attempt in attempts if attempt.status not in went_badly]:
        context.log.info(metadata.for_dagster("\n".join(others[: metadata.MOST_ROWS])))
