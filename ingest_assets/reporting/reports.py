"""The events that tell Dagster of a day, a table, the files and the status."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from functools import partial

from ingest_assets.build.update import Update
from ingest_assets.catalog.files import file_rows
from ingest_assets.catalog.health import Health
from ingest_assets.catalog.previews import day_preview
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import counted
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting import metadata
from ingest_assets.reporting.graph import LANDED_FILES, STATUS
from ingest_assets.reporting.notices import Materialized, Metadata, Observed

# The data version of a day that no loaded file reaches.
NO_ROWS = "no_rows"
# That of landed_files. If it changed, Dagster would call every day and table unsynced whenever any file landed.
_ANY_FILES = "any_files"
# A fingerprint of what an event of landed_files shows.
SHOWN = "ingest_assets/shown"


def as_result(event: Materialized, *later: Materialized) -> Materialized:
    """For the step's own asset. Dagster expects the version of the step's last event."""
    return replace(event, result_version=(event, *later)[-1].version)


def of_no_rows(output: DailyOutput) -> Materialized:
    return Materialized(output.name, NO_ROWS, {})


def _state(is_built: bool) -> str:
    return "built" if is_built else "skipped: already current"


def of_days(
    update: Update, output: DailyOutput, days: Iterable[date], built: Collection[date] = ()
) -> dict[date, Materialized]:
    """For those of the days that are current or have no data, in the order in which to report them.

    An asset's page shows its latest event, so the last is the newest day with rows, which has the preview.
    """
    plan, partitions = update.plan, update.plan[output]
    current = partitions.all_current
    reported = sorted(day for day in days if day in current or day not in partitions.expected)
    with_rows = {day for day, manifest in current.items() if manifest.rows}
    newest = max(with_rows.intersection(reported) or with_rows, default=None) if reported else None
    events = {}
    for day in [day for day in reported if day != newest] + ([newest] if newest else []):
        shown: Metadata = {"dagster/row_count": 0, "state": "no rows"}
        if day in current:
            shown = {"dagster/row_count": current[day].rows, "state": _state(day in built)} | output.metadata(plan, day)
        if erased := update.report.rows_erased(output.name, day, partitions.rows_of(day)):
            shown |= {"state": f"rebuilt: {counted(erased, 'row')} erased", "rows_erased": erased}
        if day == newest:
            shown["preview"] = metadata.preview(
                plan.settings, partial(day_preview, plan, output, day, update.connection)
            )
        events[day] = Materialized(output.name, partitions.expected.get(day, NO_ROWS), shown, str(day))
    return events


def table_asset(table: str) -> str:
    return f"tables/{table}"


def of_table(update: Update, table: str, is_built: bool = True) -> tuple[Materialized, Materialized]:
    """For its partition of readme_tables, and for its own asset."""
    plan = update.plan
    shown = metadata.of_table(plan, table, update.connection) | {"state": _state(is_built)}
    version = plan[README_TABLES].expected[table]
    description = metadata.of_description(describe(plan.loaded.tables[table]))
    return (
        Materialized(README_TABLES.name, version, shown, table),
        Materialized(table_asset(table), version, shown, description=description),
    )


def of_stale(asset: str, partition: str | None = None) -> Observed:
    """No materialization, which would set off whatever waits for new rows."""
    shown: Metadata = {
        "dagster/row_count": 0,
        "state": "stale: left out of the views until it is rebuilt",
        "preview": "none while it is stale",
    }
    return Observed(asset, "Stale: its files or the settings changed.", shown, partition)


def of_gone(asset: str) -> Observed:
    shown: Metadata = {"dagster/row_count": 0, "state": "gone: no loaded file has its rows", "preview": "none"}
    return Observed(asset, "Gone, until a file for it is loaded or reloaded.", shown)


def files_fingerprint(update: Update) -> str:
    return fingerprint(file_rows(update.plan), sorted(update.inbox.ignored), update.inbox.warnings)


def of_files(update: Update) -> Materialized:
    shown = metadata.of_files(update.plan, update.inbox, update.connection)
    shown |= {"rows_erased_by_this_run": update.report.erased.erased} if update.report.has_request else {}
    return Materialized(LANDED_FILES, _ANY_FILES, shown, tags={SHOWN: files_fingerprint(update)})


def of_status(plan: Plan, health: Health) -> Materialized:
    return Materialized(STATUS, health.fingerprint, metadata.of_health(plan, health))
