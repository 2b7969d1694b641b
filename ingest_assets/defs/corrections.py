"""Bringing what Dagster shows in line with the home, since a step changes more than its own asset.

Like staleness, it is computed: the plan is compared with what Dagster was last told. So it also mends what a killed
run, or a command on another instance, left untold.
"""

import time
from collections.abc import Iterator
from datetime import date

import dagster as dg

from ingest_assets.build.update import Update
from ingest_assets.catalog.health import health_of
from ingest_assets.defs import checks, reports
from ingest_assets.defs.cleansing import cleanse
from ingest_assets.defs.scope import LANDED_FILES, STATUS, Scope
from ingest_assets.defs.shown import STALE, Shown, shown_in
from ingest_assets.defs.tables import match_tables
from ingest_assets.planning.output import DailyOutput, dailies_of
from ingest_assets.readme_tables.output import README_TABLES

Event = dg.AssetMaterialization | dg.AssetObservation


def correct(instance: dg.DagsterInstance, scope: Scope, update: Update, run_id: str | None = None) -> None:
    """The events belong to no run, since they are of assets and days that no run was asked for."""
    plan, health = update.plan, health_of(update.plan, update.inbox)
    match_tables(instance, scope, plan)
    with shown_in(instance, scope) as shown:
        if cleanse(instance, update, run_id):
            shown.versions.clear()
            shown.checks.clear()
        events: dict[str, list[Event]] = {
            LANDED_FILES: list(_of_files(instance, scope, update)),
            README_TABLES.name: list(_of_tables(shown, scope, update)),
            # An edit of the settings may have added an output that these definitions lack.
            **{
                out.name: list(_of_days(shown, scope, update, out))
                for out in dailies_of(plan)
                if out.name in scope.parents
            },
            STATUS: [] if reports.shows(instance, scope, health) else [reports.of_status(scope, plan, health)],
        }
        for asset, of_asset in events.items():
            # The UI drops an asset's results with each materialization.
            is_dropped = any(isinstance(event, dg.AssetMaterialization) for event in of_asset)
            results = [
                each
                for each in checks.warnings(scope, plan, asset, health.pending)
                if is_dropped or not shown.has(each)
            ]
            if (
                is_dropped
                and isinstance(output := scope.outputs.get(asset), DailyOutput)
                and _is_judged(update, output)
            ):
                results += checks.blocking(scope, update, output)
            if results and not is_dropped:
                _let_its_second_pass(instance.get_latest_materialization_event(scope.key(asset)))
            for event in (*of_asset, *results):
                instance.report_runless_asset_event(event)
                shown.note(event)


def _is_judged(update: Update, output: DailyOutput) -> bool:
    """A stale day may have failed its check in an earlier run, so passing the others would hide that."""
    return not update.plan[output].stale or bool(update.report.outcome(output).violations)


def _let_its_second_pass(latest: dg.EventLogEntry | None) -> None:
    """The UI hides a check's result unless it is later than the asset's last run, and SQLite keeps whole seconds."""
    if latest and latest.run_id:
        time.sleep(min(max(int(latest.timestamp) + 1 - time.time(), 0), 1))


def _of_files(instance: dg.DagsterInstance, scope: Scope, update: Update) -> Iterator[Event]:
    """The counts of overlapping and held rows are known only once their days are built."""
    shown = reports.latest(instance, scope.key(LANDED_FILES))
    if not shown or (shown.tags or {}).get(reports.SHOWN) != reports.files_fingerprint(update):
        yield reports.of_files(scope, update)


def _of_days(shown: Shown, scope: Scope, update: Update, output: DailyOutput) -> Iterator[Event]:
    key, partitions, changed = scope.key(output.name), update.plan[output], []
    versions = {date.fromisoformat(day): version for day, version in shown.of(key).items()}
    for day in sorted({*versions, *partitions.all_current}):
        if day in partitions.expected and not partitions.current(day):
            if versions[day] != STALE:
                yield reports.of_stale(key, day)
        elif (
            versions.get(day) != partitions.expected.get(day, reports.NO_ROWS) and day >= update.home.settings.first_day
        ):
            changed.append(day)
    yield from reports.of_days(scope, update, output, changed, update.report.outcome(output).built).values()


def _of_tables(shown: Shown, scope: Scope, update: Update) -> Iterator[Event]:
    key, partitions = scope.key(README_TABLES.name), update.plan[README_TABLES]
    versions = shown.of(key)
    for table in versions.keys() - partitions.expected.keys():
        del versions[table]
    for table, expected in sorted(partitions.expected.items()):
        if not partitions.current(table):
            if versions.get(table, STALE) != STALE:
                yield from (reports.of_stale(key, table), reports.of_stale(scope.key("tables", table)))
        elif versions.get(table) != expected:
            yield from reports.of_table(scope, update, table, table in update.report.outcome(README_TABLES).built)
