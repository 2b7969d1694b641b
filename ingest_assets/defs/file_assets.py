"""`landed_files` and `readme_tables`, and the jobs that reload and retract a file."""

from collections.abc import Iterator

import dagster as dg

from ingest_assets.defs import checks, metadata
from ingest_assets.defs.daily_assets import BuildConfig
from ingest_assets.defs.resources import HomeResource
from ingest_assets.intake.records import Attempt
from ingest_assets.landing import operations
from ingest_assets.outputs import COLUMNS, DESCRIPTIONS
from ingest_assets.phrases import listed
from ingest_assets.planning.building import build_table
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting import findings
from ingest_assets.reporting.previews import table_preview
from ingest_assets.tables.assembly import describe

TABLE_PARTITIONS = "readme_tables"
table_partitions = dg.DynamicPartitionsDefinition(name=TABLE_PARTITIONS)


class LandingConfig(dg.Config):
    settled_only: bool = False
    """Leave the files that changed within the last settle_seconds."""


class FileConfig(dg.Config):
    path: str
    """The file, as the `files` view shows it."""


@dg.asset(
    description=f"{DESCRIPTIONS['files']} Materializing it reads the new and changed files.",
    group_name="files",
    kinds={"csv", "parquet"},
    check_specs=checks.specs("landed_files", "files_are_readable"),
    metadata={"dagster/column_schema": metadata.schema(COLUMNS["files"])},
)
def landed_files(
    context: dg.AssetExecutionContext, config: LandingConfig, home: HomeResource
) -> Iterator[dg.MaterializeResult[None]]:
    with home.step(context.log) as (opened, engine):
        attempts = operations.land(opened, engine, config.settled_only)
        plan = _report(context.op_execution_context, Plan(opened), attempts)
        shown = metadata.of_files(plan, engine.connection)
        check = metadata.check_result("files_are_readable", findings.files_are_readable(plan))
    yield dg.MaterializeResult(metadata=shown, check_results=[check])


@dg.asset(
    description="One partition per table, and one row per row of its CSV files, typed as their README says. "
    "A partition shows its columns and a preview, as does the Events tab of `tables/NAME` in the catalog.",
    group_name="files",
    kinds={"duckdb", "parquet"},
    deps=[landed_files],
    partitions_def=table_partitions,
    check_specs=checks.specs("readme_tables", "columns_match_readme"),
)
def readme_tables(
    context: dg.AssetExecutionContext, config: BuildConfig, home: HomeResource
) -> Iterator[dg.MaterializeResult[None]]:
    table = context.partition_key
    with home.step(context.log) as (opened, engine):
        manifest = build_table(opened, engine, table, config.force)
        plan = Plan(opened)
        described, typed = describe(plan.tables[table]), [source.typed for source in plan.tables[table]]
        warnings = [*findings.columns_match_readme(plan, [table]), *findings.table_advice(plan, [table])]
        shown = {
            "table": table,
            "title": described.title,
            "files": listed(source.path for source in plan.tables[table]),
            "dagster/column_schema": metadata.schema(described.columns),
            "dagster/row_count": manifest.rows,
            "rows_appended": sum(file.rows for file in typed),
            "rows_skipped": sum(file.dropped for file in typed),
            "likely_key": ", ".join(manifest.facts.get("key", ["none found"])),
            "warnings": metadata.table([{"warning": f.message} for f in warnings]),
            "preview": metadata.table(table_preview(plan, table, engine.connection)),
        }
        # The UI shows one result for all partitions, which a tidy table must not turn green.
        check = metadata.check_result("columns_match_readme", findings.columns_match_readme(plan, plan.tables))
    context.log_event(dg.AssetMaterialization(["tables", table], metadata.plain(described.text) or None, shown))
    yield dg.MaterializeResult(metadata=shown, check_results=[check])


@dg.op
def reload_path(context: dg.OpExecutionContext, config: FileConfig, home: HomeResource) -> None:
    with home.step(context.log) as (opened, engine):
        attempts = operations.reload(opened, engine, config.path)
        plan = _report(context, Plan(opened), attempts)
        context.log_event(dg.AssetMaterialization("landed_files", metadata=metadata.of_files(plan, engine.connection)))


@dg.op
def retract_path(context: dg.OpExecutionContext, config: FileConfig, home: HomeResource) -> None:
    with home.step(context.log) as (opened, engine):
        attempts = operations.retract(opened, engine, config.path)
        plan = _report(context, Plan(opened), attempts)
        context.log_event(dg.AssetMaterialization("landed_files", metadata=metadata.of_files(plan, engine.connection)))


@dg.job(description="Reads one file again although it is unchanged, or brings back a retracted one.")
def reload_file() -> None:
    reload_path()


@dg.job(description="Takes one file's rows out, until its content changes or it is reloaded.")
def retract_file() -> None:
    retract_path()


def match_table_partitions(instance: dg.DagsterInstance, plan: Plan) -> None:
    known = set(instance.get_dynamic_partitions(TABLE_PARTITIONS))
    instance.add_dynamic_partitions(TABLE_PARTITIONS, sorted(plan.tables.keys() - known))
    for table in known - plan.tables.keys():
        instance.delete_dynamic_partition(TABLE_PARTITIONS, table)


def _report(context: dg.OpExecutionContext, plan: Plan, attempts: list[Attempt]) -> Plan:
    match_table_partitions(context.instance, plan)
    for attempt in sorted(attempts, key=lambda attempt: attempt.status == "loaded")[: metadata.MOST_ROWS]:
        log = context.log.warning if attempt.status in ("refused", "waiting", "failed") else context.log.info
        log(attempt.line)
    return plan
