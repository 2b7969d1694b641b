"""Bringing what Dagster shows in line with the home, since a step changes more than its own asset.

Like staleness, it is computed: the plan is compared with Dagster's latest events. So it also mends what a killed run,
or a command on another instance, left untold.
"""

import time
from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg

from ingest_assets.build.update import Update
from ingest_assets.catalog.health import health_of
from ingest_assets.defs import checks, reports
from ingest_assets.defs.cleansing import cleanse
from ingest_assets.defs.scope import LANDED_FILES, STATUS, Scope
from ingest_assets.planning.output import DailyOutput
from ingest_assets.readme_tables.output import README_TABLES

Event = dg.AssetMaterialization | dg.AssetObservation
_MARKED_STALE = "stale"


def correct(instance: dg.DagsterInstance, scope: Scope, update: Update, run_id: str | None = None) -> None:
    """The events belong to no run, since they are of assets and days that no run was asked for."""
    plan = update.plan
    if cleanse(instance, update, run_id):
        for event in _everything(scope, update):
            instance.report_runless_asset_event(event)
    events: dict[str, list[Event]] = {
        LANDED_FILES: list(_of_files(instance, scope, update)),
        README_TABLES.name: list(_of_tables(instance, scope, update)),
        # An edit of the settings may have added an output that these definitions lack.
        **{out.name: list(_of_days(instance, scope, update, out)) for out in plan.daily if out.name in scope.parents},
        STATUS: list(_of_status(instance, scope, update)),
    }
    for asset, of_asset in events.items():
        for event in of_asset:
            instance.report_runless_asset_event(event)
        latest = instance.get_latest_materialization_event(scope.key(asset))
        if evaluations := checks.corrections(instance, scope, plan, asset, latest):
            _let_its_second_pass(latest)
        for evaluation in evaluations:
            instance.report_runless_asset_event(evaluation)


def _everything(scope: Scope, update: Update) -> Iterator[Event]:
    yield reports.of_files(scope, update)
    for table in update.plan[README_TABLES].all_current:
        yield from reports.of_table(scope, update, table, is_built=False)
    for output in (output for output in update.plan.daily if output.name in scope.parents):
        yield from reports.of_days(scope, update, output, update.plan[output].all_current).values()


def _let_its_second_pass(latest: dg.EventLogEntry | None) -> None:
    """The UI hides a check's result unless it is later than the asset's last run, and SQLite keeps whole seconds."""
    if latest and latest.run_id:
        time.sleep(min(max(int(latest.timestamp) + 1 - time.time(), 0), 1))


def _of_files(instance: dg.DagsterInstance, scope: Scope, update: Update) -> Iterator[Event]:
    """The counts of overlapping and held rows are known only once their days are built."""
    shown = reports.latest(instance, scope.key(LANDED_FILES))
    if shown and (shown.tags or {}).get(reports.SHOWN) != reports.files_fingerprint(update):
        yield reports.of_files(scope, update)


def _of_status(instance: dg.DagsterInstance, scope: Scope, update: Update) -> Iterator[Event]:
    shown = reports.latest(instance, scope.key(STATUS))
    if not shown or reports.version_of(shown) != health_of(update.plan, update.inbox).fingerprint:
        yield reports.of_status(scope, update)


def _of_days(instance: dg.DagsterInstance, scope: Scope, update: Update, output: DailyOutput) -> Iterator[Event]:
    key, partitions, changed = scope.key(output.name), update.plan[output], []
    for partition, version in sorted(_shown_versions(instance, key).items()):
        day = date.fromisoformat(partition)
        if day in partitions.expected and not partitions.current(day):
            if version != _MARKED_STALE:
                yield reports.of_stale(key, day)
        elif version != partitions.expected.get(day, reports.NO_ROWS) and day >= update.home.settings.first_day:
            changed.append(day)
    yield from reports.of_days(scope, update, output, changed).values()


def _of_tables(instance: dg.DagsterInstance, scope: Scope, update: Update) -> Iterator[Event]:
    key, partitions = scope.key(README_TABLES.name), update.plan[README_TABLES]
    shown = _shown_versions(instance, key) if partitions.expected else {}
    for table in sorted(shown.keys() & partitions.expected.keys()):
        if not partitions.current(table):
            if shown[table] != _MARKED_STALE:
                yield from (reports.of_stale(key, table), reports.of_stale(scope.key("tables", table)))
        elif shown[table] != partitions.expected[table]:
            yield from reports.of_table(scope, update, table, is_built=False)


def _shown_versions(instance: dg.DagsterInstance, key: dg.AssetKey) -> dict[str, Any]:
    """The data version of each partition that Dagster shows as materialized."""
    kinds = dg.DagsterEventType
    if not (materialized := instance.get_latest_storage_id_by_partition(key, kinds.ASSET_MATERIALIZATION)):
        return {}
    observed = instance.get_latest_storage_id_by_partition(key, kinds.ASSET_OBSERVATION)
    tags = instance.event_log_storage.get_latest_tags_by_partition(
        key, kinds.ASSET_MATERIALIZATION, [reports.DATA_VERSION]
    )
    return {
        partition: _MARKED_STALE
        if observed.get(partition, 0) > position
        else tags.get(partition, {}).get(reports.DATA_VERSION)
        for partition, position in materialized.items()
    }
