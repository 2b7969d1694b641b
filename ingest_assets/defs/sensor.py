"""The sensor. It asks for files to be landed, and then for whatever the plan finds stale."""

import json
import time
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

import dagster as dg

from ingest_assets.build.commit import is_committed
from ingest_assets.build.home_state import home_state
from ingest_assets.catalog.freshness import overdue_datasets
from ingest_assets.catalog.health import Health, health_of
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.defs.events import latest, version_of
from ingest_assets.defs.reloading import declared, reload_definitions
from ingest_assets.defs.runs import catch_up_config, has_live_runs
from ingest_assets.defs.scope import Scope, first_partition
from ingest_assets.defs.tables import match_tables, table_specs
from ingest_assets.errors import UsageError
from ingest_assets.landing.copies import unknown_copies_error
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.polls import due_tables
from ingest_assets.landing.survey import survey
from ingest_assets.outputs import OUTPUTS, daily_outputs, open_home
from ingest_assets.planning.output import dailies_of, outputs_of
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.selection import Selection, next_days
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting.graph import LANDED_FILES, STATUS

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 30, 3600


class Backoff:
    """Work that is still wanted after its run has ended has failed. It waits twice as long each time."""

    def __init__(self, cursor: str | None) -> None:
        self.tried: dict[str, tuple[int, float]] = json.loads(cursor or "{}")

    def is_waiting(self, work: str) -> bool:
        tries, last = self.tried.get(work, (0, 0.0))
        delay = min(FIRST_RETRY_SECONDS * 2 ** min(tries - 1, 16), LONGEST_RETRY_SECONDS)
        return bool(tries and time.time() < last + delay)

    def start(self, *work: str) -> str:
        """Returns a run key. It is new each time, since a failed run spends its key."""
        for key in work:
            self.tried[key] = self.tried.get(key, (0, 0.0))[0] + 1, time.time()
        return fingerprint([(key, self.tried[key]) for key in work])

    def cursor(self, wanted: Collection[str]) -> str:
        return json.dumps({work: tried for work, tried in self.tried.items() if work in wanted})


def inbox_sensor(scope: Scope, jobs: Sequence[Any], tables: Sequence[dg.AssetSpec]) -> dg.SensorDefinition:
    loaded = scope.home
    # How the home looked when it was last found current. A new process looks closely once.
    current_at: tuple[object, ...] = ()
    watermarks: dict[str, datetime] = {}

    @dg.sensor(
        name=scope.name("inbox_sensor"),
        description="Lands new and changed files once they are still, then builds whatever is stale.",
        jobs=jobs,
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        nonlocal current_at, watermarks
        opened = open_home(loaded.root)
        if opened.is_busy() or has_live_runs(context.instance, scope):
            return dg.SensorResult(skip_reason="A run is in progress.")
        if declared(opened.settings) != declared(loaded.settings):
            reload_definitions()
        for key in ("first_day", "day_time_zone"):
            if getattr(opened.settings, key) != getattr(loaded.settings, key):
                return dg.SensorResult(skip_reason=f"{key} changed the partitions: reload the definitions.")
        if daily_outputs(opened.settings) != daily_outputs(loaded.settings):
            return dg.SensorResult(skip_reason="The settings changed the assets: reload the definitions.")
        ledger = Ledger(opened)
        inbox = scan(ledger, settled_only=True, only_lists=True)
        seen, polls = home_state(opened, inbox), [f"poll {table}" for table in due_tables(ledger)]
        if (seen, overdue_datasets(opened.settings, watermarks)) == current_at and not (polls or inbox.unopened):
            return dg.SensorResult(skip_reason="Everything is current.")
        if error := unknown_copies_error(ledger):
            raise UsageError(error)
        surveyed, plan = survey(ledger, inbox, thorough=False), Plan(ledger, OUTPUTS)
        match_tables(context.instance, scope, plan.loaded.tables)
        backoff = Backoff(context.cursor)
        landing = [surveyed.signature] if surveyed.has_work else []
        health, watermarks = health_of(plan, inbox), plan.loaded.watermarks
        # Any run brings the status and the checks up to date.
        untold = [health.fingerprint] if _is_untold(context.instance, scope, health) else []
        requests, wanted = _requests(scope, plan, landing + polls, untold, backoff)
        first = first_partition(opened.settings, plan.loaded.first_loaded_day)
        if not requests and (first, table_specs(scope, plan)) != (scope.first_partition, list(tables)):
            reload_definitions()
        current_at = () if wanted or surveyed.inbox.unsettled else (seen, health.overdue)
        writing = (
            f" {len(surveyed.inbox.unsettled):,} files are still being written." if surveyed.inbox.unsettled else ""
        )
        reason = "Failed work waits for its retry." if wanted else "Everything is current."
        return dg.SensorResult(requests, None if requests else reason + writing, backoff.cursor(wanted))

    return sensor


def _is_untold(instance: dg.DagsterInstance, scope: Scope, health: Health) -> bool:
    """Such as a dataset that has become overdue, or a file that is ignored: neither makes any work."""
    shown = latest(instance, scope.key(STATUS))
    if not shown or shown.metadata["home"].value != str(scope.home.root):
        return not shown and bool(health.overdue)
    return version_of(shown) != health.fingerprint


def _requests(
    scope: Scope, plan: Plan, landing: list[str], untold: list[str], backoff: Backoff
) -> tuple[list[dg.RunRequest], set[str]]:
    """The run to launch now, if any, and the keys of all the work that is left."""
    landing = [*landing, *(plan[README_TABLES].expected[table] for table in plan[README_TABLES].stale)]
    stale = [[plan[output].expected[day] for day in plan[output].stale] for output in dailies_of(plan)]
    days = [fingerprint(stale, plan.ledger.last_attempt())] if any(stale) else []
    has_stale_caches = any(plan[output].stale for output in outputs_of(plan) if output.is_cache)
    # Every update ends with a commit, so the cheapest job serves for that.
    rest = [*untold, *([] if is_committed(plan) and (days or not has_stale_caches) else ["commit"])]
    wanted = {*landing, *days, *rest}

    def land(work: list[str], is_followed: bool) -> list[dg.RunRequest]:
        config = {"settled_only": True, "build_tables": True, "is_followed": is_followed}
        steps = {"ops": {scope.step(LANDED_FILES): {"config": config}}}
        return [dg.RunRequest(backoff.start(*work), steps, job_name=scope.name("land_files"))]

    if ready := [work for work in landing if not backoff.is_waiting(work)]:
        return land(ready, is_followed=True), wanted
    if days and not backoff.is_waiting(days[0]) and (buildable := next_days(plan, Selection())):
        request = dg.RunRequest(
            backoff.start(*days),
            catch_up_config(scope, (output.name for output in buildable), Selection()),
            tags={"dagster/partition": str(max(scope.first_partition, *map(max, buildable.values())))},
            job_name=scope.name("daily_increment"),
            asset_selection=[scope.key(output.name) for output in buildable],
        )
        return [request], wanted
    ready = [work for work in rest if not (landing or backoff.is_waiting(work))]
    return land(ready, is_followed=False) if ready else [], wanted
