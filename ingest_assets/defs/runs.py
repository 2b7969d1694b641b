"""Runs in the Dagster instance: a run's tags and config, and which runs are alive."""

import os
import time
from collections.abc import Iterable
from typing import Any

import dagster as dg

from ingest_assets.defs.reloading import ADDRESS_VARIABLE
from ingest_assets.defs.scope import Scope
from ingest_assets.planning.selection import Selection

# The tag of runs to which actions_incremental_output_mode applies.
INCREMENTAL = {"ingest_assets/output_mode": "incremental"}
# How long a run may be silent, while nothing holds the home, before it counts as killed.
_SILENT_SECONDS = {
    dg.DagsterRunStatus.NOT_STARTED: 300,
    dg.DagsterRunStatus.STARTING: 300,
    dg.DagsterRunStatus.STARTED: 60,
    dg.DagsterRunStatus.CANCELING: 60,
}
# Another project's executor may take long to start a process or a pod for a step.
_WORKER_SECONDS = 1800


def is_incremental(run: dg.DagsterRun) -> bool:
    return INCREMENTAL.items() <= run.tags.items()


def catch_up_config(scope: Scope, assets: Iterable[str], selection: Selection) -> dict[str, Any]:
    """Makes one run build any set of stale days, with an event for each day that it builds and none for the rest.

    A range would cost two events for each asset and day within it. The run's one partition is its newest day.
    """
    config = {"catch_up": True, "first": str(selection.first), "last": str(selection.last), "force": selection.force}
    return {"ops": {scope.step(asset): {"config": config} for asset in assets}}


def has_live_runs(instance: dg.DagsterInstance, scope: Scope) -> bool:
    """For when nothing holds the home. Marks killed runs as failed, or they would be waited for forever."""
    unfinished = dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, *_SILENT_SECONDS], tags=scope.run_tags)
    alive, is_in_process = False, bool(os.environ.get(ADDRESS_VARIABLE))
    # Each step ends by noting what it has shown.
    last_step = max((file.stat().st_mtime for file in (scope.home.state / "shown").glob("*")), default=0)
    for record in instance.get_run_records(unfinished):
        run = record.dagster_run
        heard = max(record.update_timestamp.timestamp(), last_step)
        patience = _SILENT_SECONDS.get(run.status)
        if patience and time.time() - heard > (patience if is_in_process else _WORKER_SECONDS):
            instance.report_run_failed(run, "Its process is gone. What it left stale is built again.")
        else:
            alive = True
    return alive
