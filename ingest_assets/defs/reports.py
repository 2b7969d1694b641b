"""The events that tell Dagster of a day, a table, the files and the status."""

from collections.abc import Collection, Iterable
from datetime import date
from functools import partial
from typing import Any

import dagster as dg

from ingest_assets.build.update import Update
from ingest_assets.catalog.files import file_rows
from ingest_assets.catalog.health import Health
from ingest_assets.catalog.previews import day_preview
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import counted
from ingest_assets.defs import metadata
from ingest_assets.defs.scope import LANDED_FILES, STATUS, Scope
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES

DATA_VERSION = "dagster/data_version"
# The data version of a day that no loaded file reaches.
NO_ROWS = "no_rows"
# That of landed_files. If it changed, Dagster would call every day and table unsynced whenever any file landed.
_ANY_FILES = "any_files"
# A fingerprint of what an event of landed_files shows.
SHOWN = "ingest_assets/shown"


def materialization(
    scope: Scope, asset: str, version: str, shown: metadata.Metadata, partition: object = None, **tags: str
) -> dg.AssetMaterialization:
    tags[DATA_VERSION] = version
    return dg.AssetMaterialization(scope.key(asset), None, shown, str(partition) if partition else None, tags)


def version_of(event: dg.AssetMaterialization) -> str | None:
    return (event.tags or {}).get(DATA_VERSION)


def as_result(event: dg.AssetMaterialization, *later: dg.AssetMaterialization) -> dg.MaterializeResult[None]:
    """For the step's own asset. The tags are what is stored, and Dagster expects `data_version` of the last event."""
    version = dg.DataVersion(str(version_of((event, *later)[-1])))
    return dg.MaterializeResult(metadata=event.metadata, data_version=version, tags=event.tags)


def skipped_message(partitions: str) -> str:
    return f"Skipped {partitions}: already current. `force: true` in the step's config rebuilds it."


def _state(is_built: bool) -> str:
    return "built" if is_built else "skipped: already current"


def of_days(
    scope: Scope, update: Update, output: DailyOutput, days: Iterable[date], built: Collection[date] = ()
) -> dict[date, dg.AssetMaterialization]:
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
        shown: metadata.Metadata = {"dagster/row_count": 0, "state": "no rows"}
        if day in current:
            shown = {"dagster/row_count": current[day].rows, "state": _state(day in built)} | output.metadata(plan, day)
        if erased := update.report.rows_erased(output.name, day, partitions.rows_of(day)):
            shown |= {"state": f"rebuilt: {counted(erased, 'row')} erased", "rows_erased": erased}
        if day == newest:
            shown["preview"] = metadata.preview(
                plan.settings, partial(day_preview, plan, output, day, update.connection)
            )
        events[day] = materialization(scope, output.name, partitions.expected.get(day, NO_ROWS), shown, day)
    return events


def of_table(
    scope: Scope, update: Update, table: str, is_built: bool = True
) -> tuple[dg.AssetMaterialization, dg.AssetMaterialization]:
    """For its partition of readme_tables, and for its own asset."""
    plan = update.plan
    shown = metadata.of_table(plan, table, update.connection) | {"state": _state(is_built)}
    version = plan[README_TABLES].expected[table]
    description = metadata.of_description(describe(plan.loaded.tables[table]))
    return (
        materialization(scope, README_TABLES.name, version, shown, table),
        dg.AssetMaterialization(scope.key("tables", table), description, shown, tags={DATA_VERSION: version}),
    )


def of_stale(key: dg.AssetKey, partition: Any = None) -> dg.AssetObservation:
    """No materialization, which would set off whatever waits for new rows."""
    shown: metadata.Metadata = {
        "dagster/row_count": 0,
        "state": "stale: left out of the views until it is rebuilt",
        "preview": "none while it is stale",
    }
    return dg.AssetObservation(key, "Stale: its files or the settings changed.", shown, partition and str(partition))


def of_gone(key: dg.AssetKey) -> dg.AssetObservation:
    shown: metadata.Metadata = {"dagster/row_count": 0, "state": "gone: no loaded file has its rows", "preview": "none"}
    return dg.AssetObservation(key, "Gone, until a file for it is loaded or reloaded.", shown)


def files_fingerprint(update: Update) -> str:
    return fingerprint(file_rows(update.plan), sorted(update.inbox.ignored), update.inbox.warnings)


def of_files(scope: Scope, update: Update) -> dg.AssetMaterialization:
    shown = metadata.of_files(update.plan, update.inbox, update.connection)
    shown |= {"rows_erased_by_this_run": update.report.erased.erased} if update.report.has_request else {}
    return materialization(scope, LANDED_FILES, _ANY_FILES, shown, **{SHOWN: files_fingerprint(update)})


def of_status(scope: Scope, plan: Plan, health: Health) -> dg.AssetMaterialization:
    return materialization(scope, STATUS, health.fingerprint, metadata.of_health(plan, health))


def latest(instance: dg.DagsterInstance, key: dg.AssetKey) -> dg.AssetMaterialization | None:
    event = instance.get_latest_materialization_event(key)
    return event.asset_materialization if event else None


def shows(instance: dg.DagsterInstance, scope: Scope, health: Health) -> bool:
    """Whether the status was last told just this."""
    shown = latest(instance, scope.key(STATUS))
    return bool(shown and version_of(shown) == health.fingerprint)
