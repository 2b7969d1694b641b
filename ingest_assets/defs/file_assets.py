"""`landed_files` and `readme_tables`, and the jobs that reload and retract a file."""

from collections.abc import Iterator

import dagster as dg
from pydantic import Field

from ingest_assets.build import files
from ingest_assets.build.commit import commit
from ingest_assets.build.update import Update
from ingest_assets.catalog.files import FILES
from ingest_assets.catalog.findings import files_are_readable
from ingest_assets.core.phrases import printable, printable_lines
from ingest_assets.core.settings import Settings
from ingest_assets.defs import checks, metadata
from ingest_assets.defs.resources import HomeResource
from ingest_assets.defs.table_partitions import TABLE_PARTITIONS, match_table_partitions
from ingest_assets.errors import IngestError
from ingest_assets.landing.records import Attempt
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES

LANDED_FILES = "landed_files"


class LandingConfig(dg.Config):
    settled_only: bool = Field(False, description="Leave the files that changed within the last settle_seconds.")


class BuildConfig(dg.Config):
    force: bool = Field(False, description="Rebuild even what is current.")


class FileConfig(dg.Config):
    path: str = Field(description="The file, as the `files` view shows it.")


def landed_files_asset(settings: Settings) -> dg.AssetsDefinition:
    @dg.asset(
        name=LANDED_FILES,
        description=f"{FILES.description} Materializing it reads the new and changed files.",
        group_name="files",
        kinds={"csv", "parquet"},
        check_specs=checks.specs(LANDED_FILES, [files_are_readable]),
        metadata={"dagster/column_schema": metadata.schema(FILES.columns(settings))},
    )
    def asset(
        context: dg.AssetExecutionContext, config: LandingConfig, home: HomeResource
    ) -> Iterator[dg.MaterializeResult[None]]:
        with home.step(context.log, config.settled_only) as update:
            shown = _report(context.op_execution_context, update, files.land(update))
            results = checks.warning_results(update.plan, [files_are_readable])
        yield dg.MaterializeResult(metadata=shown, check_results=results)

    return asset


@dg.asset(
    name=README_TABLES.name,
    description=f"{README_TABLES.description} "
    "A partition shows its columns and a preview, as does the Events tab of `tables/NAME` in the catalog.",
    group_name="files",
    kinds={"duckdb", "parquet"},
    deps=[LANDED_FILES],
    partitions_def=dg.DynamicPartitionsDefinition(name=TABLE_PARTITIONS),
    check_specs=checks.specs(README_TABLES.name, README_TABLES.warning_checks),
)
def readme_tables(
    context: dg.AssetExecutionContext, config: BuildConfig, home: HomeResource
) -> Iterator[dg.MaterializeResult[None]]:
    table = context.partition_key
    with home.step(context.log) as update:
        outcome = commit(update, README_TABLES, [table], Selection(force=config.force))
        if not update.plan[README_TABLES].current(table) or outcome.problems:
            unknown = f"{table}: no loaded file belongs to this table; see `ingest-assets status`"
            raise IngestError("\n".join(outcome.problems) or unknown)
        shown = metadata.of_table(update.plan, table, update.engine.connection)
        text = describe(update.plan.loaded.tables[table]).text
        results = checks.warning_results(update.plan, README_TABLES.warning_checks)
    context.log_event(dg.AssetMaterialization(["tables", table], metadata.plain(printable_lines(text)) or None, shown))
    yield dg.MaterializeResult(metadata=shown, check_results=results)


@dg.op
def reload_path(context: dg.OpExecutionContext, config: FileConfig, home: HomeResource) -> None:
    with home.step(context.log) as update:
        shown = _report(context, update, files.reload(update, config.path))
    context.log_event(dg.AssetMaterialization(LANDED_FILES, metadata=shown))


@dg.op
def retract_path(context: dg.OpExecutionContext, config: FileConfig, home: HomeResource) -> None:
    with home.step(context.log) as update:
        shown = _report(context, update, files.retract(update, config.path))
    context.log_event(dg.AssetMaterialization(LANDED_FILES, metadata=shown))


@dg.job(description="Reads one file again although it is unchanged, or brings back a retracted one.")
def reload_file() -> None:
    reload_path()


@dg.job(description="Takes one file's rows out, until its content changes or it is reloaded.")
def retract_file() -> None:
    retract_path()


def _report(context: dg.OpExecutionContext, update: Update, attempts: list[Attempt]) -> metadata.Metadata:
    """Logs the attempts that went badly, and returns what `landed_files` shows."""
    match_table_partitions(context.instance, update.plan)
    for attempt in [a for a in attempts if a.status in ("refused", "waiting", "failed")][: metadata.MOST_ROWS]:
        context.log.warning(printable_lines(attempt.line))
    if others := [attempt.line for attempt in attempts if attempt.status not in ("refused", "waiting", "failed")]:
        context.log.info("\n".join(map(printable, others[: metadata.MOST_ROWS])))
    return metadata.of_files(update.plan, update.engine.connection)
