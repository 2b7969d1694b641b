"""Runs in the Dagster instance: the instance itself, a run's tags, and which runs are alive."""

import os
import time
from pathlib import Path

import dagster as dg

from ingest_assets.planning.runs import RangeRun
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint

_INSTANCE_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
python_logs:
  python_log_level: INFO
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""
# How long a run may be silent, while nothing holds the home, before it counts as killed.
_SILENT_SECONDS = {
    dg.DagsterRunStatus.NOT_STARTED: 300,
    dg.DagsterRunStatus.STARTING: 300,
    dg.DagsterRunStatus.STARTED: 60,
    dg.DagsterRunStatus.CANCELING: 60,
}


def instance_folder(home: Home) -> Path:
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser().resolve()
    folder = home.state / "dagster"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "dagster.yaml").exists():
        (folder / "dagster.yaml").write_text(_INSTANCE_SETTINGS)
    return folder


def home_tags(home: Home) -> dict[str, str]:
    """Several homes may share an instance."""
    return {"ingest_assets/home": fingerprint(str(home.root))[:12]}


def range_tags(run: RangeRun) -> dict[str, str]:
    return {
        "dagster/asset_partition_range_start": str(run.first),
        "dagster/asset_partition_range_end": str(run.last),
    }


def has_live_runs(instance: dg.DagsterInstance, home: Home) -> bool:
    """For when nothing holds the home. Marks killed runs as failed, or they would be waited for forever."""
    unfinished = dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED, *_SILENT_SECONDS], tags=home_tags(home))
    alive = False
    for record in instance.get_run_records(unfinished):
        run = record.dagster_run
        events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        heard = events[0].timestamp if events else record.update_timestamp.timestamp()
        if run.status in _SILENT_SECONDS and time.time() - heard > _SILENT_SECONDS[run.status]:
            instance.report_run_failed(run, "Its process is gone. What it left stale is built again.")
        else:
            alive = True
    return alive
