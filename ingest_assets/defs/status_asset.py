"""`training_set_status`: the home at a glance, and the sensor that keeps it true while no run does."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from ingest_assets.build.home_state import home_state
from ingest_assets.build.update import Update
from ingest_assets.catalog.health import health_of
from ingest_assets.defs import checks, reports
from ingest_assets.defs.runs import has_live_runs
from ingest_assets.defs.scope import STATUS, Scope
from ingest_assets.defs.steps import Step, run_step
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.ledger import Ledger
from ingest_assets.outputs import OUTPUTS, open_home
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.selection import Selection


def status_asset(scope: Scope) -> dg.AssetsDefinition:
    @dg.asset(
        key=scope.key(STATUS),
        description="Whether the training set is current, how its days compare, and the files that need attention. "
        "Every run keeps it up to date, and status_sensor does between runs.",
        group_name=scope.name("training"),
        deps=scope.deps(STATUS),
        check_specs=checks.specs(scope, STATUS),
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        def events(update: Update) -> Iterator[Any]:
            health = health_of(update.plan, update.inbox)
            yield reports.as_result(reports.of_status(scope, update.plan, health))
            yield from checks.as_results(checks.warnings(scope, update.plan, STATUS, health.pending))

        yield from run_step(
            context.op_execution_context, scope, Step(STATUS, Selection(lands=False, outputs=()), events)
        )

    return asset


def status_sensor(scope: Scope) -> dg.SensorDefinition:
    told_at: object = None

    @dg.sensor(
        name=scope.name("status_sensor"),
        description="Only reports: tells training_set_status of unread files and changed settings. It starts no run.",
        minimum_interval_seconds=20,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        nonlocal told_at
        home = open_home(scope.home.root)
        if home.is_busy() or has_live_runs(context.instance, scope):
            return dg.SensorResult(skip_reason="A run is in progress, and will report.")
        ledger = Ledger(home)
        inbox = scan(ledger, settled_only=True, only_lists=True)
        if (seen := (home_state(home, inbox), sorted(inbox.unsettled))) == told_at and not inbox.unopened:
            return dg.SensorResult(skip_reason="Nothing has changed.")
        health = health_of(plan := Plan(ledger, OUTPUTS), inbox)
        if reports.shows(context.instance, scope, health) or not (ledger.files or health.unread):
            told_at = seen
            return dg.SensorResult(skip_reason="Nothing has changed.")
        results = checks.warnings(scope, plan, STATUS, health.pending)
        return dg.SensorResult(asset_events=[reports.of_status(scope, plan, health), *results])

    return sensor
