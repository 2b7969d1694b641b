"""The sensor and the schedule. Both land files first, then ask the planner what differs."""

import json
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import dagster as dg

from ingest_assets.defs.file_assets import match_table_partitions
from ingest_assets.defs.resources import open_engine
from ingest_assets.defs.runs import has_live_runs, range_tags
from ingest_assets.intake.ledger import Ledger
from ingest_assets.integrations import spark, syncing
from ingest_assets.integrations.warehouse_tables import due_tables
from ingest_assets.landing.operations import land
from ingest_assets.landing.survey import survey
from ingest_assets.names import DAILY_ASSETS
from ingest_assets.planning.building import build_table
from ingest_assets.planning.glancing import glance
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.runs import RangeRun, next_runs, stale_work
from ingest_assets.reporting.finishing import finish, is_finished
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint

if TYPE_CHECKING:
    # Dagster has no public name for what define_asset_job returns.
    from dagster._core.definitions.target import ExecutableDefinition

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 30, 3600
RUNS_IN_A_TICK = 4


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


def inbox_sensor(jobs: Sequence["ExecutableDefinition"], loaded: Home) -> dg.SensorDefinition:
    # How the home looked when it was last found current. A new process looks closely once.
    current_at: tuple[object, ...] = ()

    @dg.sensor(
        name="inbox_sensor",
        description="Lands new and changed files once they are still, then builds whatever is stale.",
        jobs=jobs,
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        nonlocal current_at
        opened = Home.open(loaded.root)
        if opened.is_busy() or has_live_runs(context.instance, opened):
            return dg.SensorResult(skip_reason="A run is in progress.")
        for key in ("first_day", "day_time_zone"):
            if getattr(opened.settings, key) != getattr(loaded.settings, key):
                return dg.SensorResult(skip_reason=f"{key} changed the partitions: reload the definitions.")
        seen = glance(opened, ledger := Ledger(opened))
        polls = [f"poll {table}" for table in due_tables(opened, ledger)]
        if seen == current_at and not polls:
            return dg.SensorResult(skip_reason="Everything is current.")
        found, plan = survey(opened, ledger, settled_only=True, thorough=False), Plan(opened, ledger)
        match_table_partitions(context.instance, plan)
        backoff = Backoff(context.cursor)
        landing = [found.signature] if found.has_work else []
        requests, wanted = _requests(plan, landing + polls, backoff)
        current_at = () if wanted or found.inbox.unsettled else seen
        writing = f" {len(found.inbox.unsettled):,} files are still being written." if found.inbox.unsettled else ""
        reason = "Failed work waits for its retry." if wanted else "Everything is current."
        return dg.SensorResult(requests, None if requests else reason + writing, backoff.cursor(wanted))

    return sensor


def _requests(plan: Plan, landing: list[str], backoff: Backoff) -> tuple[list[dg.RunRequest], set[str]]:
    """The runs to launch now, and the keys of all the work that is left."""
    stale = stale_work(plan)
    days = {(asset, day): plan.expected[asset][day] for asset in DAILY_ASSETS for day in stale[asset]}
    tables = {table: plan.table_fingerprint(table) for table in plan.stale_tables}
    # Every run ends by mending the catalog and the copies elsewhere, so the cheapest job serves for that.
    if not landing and not (is_finished(plan) and not syncing.is_behind(plan)):
        landing = ["finish"]
    wanted = {*days.values(), *tables.values(), *landing}

    if ready := [work for work in landing if not backoff.is_waiting(work)]:
        config = {"ops": {"landed_files": {"config": {"settled_only": True}}}}
        return [dg.RunRequest(backoff.start(*ready), config, job_name="land_files")], wanted
    requests = [
        dg.RunRequest(backoff.start(tables[table]), job_name="load_tables", tags={"dagster/partition": table})
        for table in [table for table, work in tables.items() if not backoff.is_waiting(work)][: RUNS_IN_A_TICK // 2]
    ]
    waiting = {key for key, work in days.items() if backoff.is_waiting(work)}
    # Each run is a Spark application, and the first would keep the executors from the others.
    room = 1 if plan.settings.engine == "spark" else RUNS_IN_A_TICK - len(requests)
    for run in next_runs(plan, stale, waiting)[:room]:
        # Only the first step is sure to be tried: one day's failure there skips the later ones for all.
        run_key = backoff.start(*(days[run.assets[0], day] for day in run.days if day in stale[run.assets[0]]))
        selection = [dg.AssetKey(asset) for asset in run.assets]
        requests.append(
            dg.RunRequest(run_key, tags=range_tags(run), job_name="daily_increment", asset_selection=selection)
        )
    return requests, wanted


def daily_schedule(job: "ExecutableDefinition", loaded: Home) -> dg.ScheduleDefinition:
    @dg.schedule(
        "0 2 * * *",
        name="daily_increment",
        description="For homes that keep the sensor off: lands the inbox, and builds the stale days in one run.",
        job=job,
        execution_timezone=loaded.settings.day_time_zone,
    )
    def schedule() -> dg.RunRequest | dg.SkipReason:
        opened = Home.open(loaded.root)
        # This process lives on, and must not keep the executors from the run that it asks for.
        with opened.writing(), open_engine(opened) as engine, closing(spark.SESSION):
            land(opened, engine, settled_only=True)
            for table in Plan(opened).stale_tables:
                build_table(opened, engine, table)
            stale = (plan := finish(opened)).stale_days
            syncing.catch_up(plan)
        if not stale:
            return dg.SkipReason("Everything is current.")
        return dg.RunRequest(tags=range_tags(RangeRun(DAILY_ASSETS, min(stale), max(stale))))

    return schedule
