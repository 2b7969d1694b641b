"""`training_set_status`: the home at a glance, and the sensor that keeps it true while no run does."""

from collections.abc import Iterator

import dagster as dg

from ingest_assets.build.home_state import home_state
from ingest_assets.catalog.health import health_of
from ingest_assets.defs.events import as_event, latest, version_of
from ingest_assets.defs.runs import has_live_runs
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.steps import run_step
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.ledger import Ledger
from ingest_assets.outputs import OUTPUTS, open_home
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.selection import Selection
from ingest_assets.reporting import checks, reports
from ingest_assets.reporting.graph import STATUS
from ingest_assets.reporting.notices import Event
from ingest_assets.reporting.steps import Step


def status_asset(scope: Scope) -> dg.AssetsDefinition:
    @dg.asset(
        key=scope.key(STATUS),
        description="Whether the training set is current, how its days compare, and the files that need attention. "
        "Every run keeps it up to date, and status_sensor does between runs.",
        group_name=scope.name("training"),
        deps=scope.deps(STATUS),
        check_specs=scope.check_specs(STATUS),
        required_resource_keys={scope.resource},
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[None]]:
        yield from run_step(context.op_execution_context, scope, Step(STATUS, Selection(lands=False, outputs=())))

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
        is_shown = version_of(latest(context.instance, scope.key(STATUS))) == health.fingerprint
        if is_shown or not (ledger.files or health.unread):
            told_at = seen
            return dg.SensorResult(skip_reason="Nothing has changed.")
        events: list[Event] = [reports.of_status(plan, health)]
        events += checks.warnings(scope.graph, plan, STATUS, health.pending)
        return dg.SensorResult(asset_events=[as_event(scope, event) for event in events])

    return sensor
