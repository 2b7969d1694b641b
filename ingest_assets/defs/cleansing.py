"""Clearing the home's own Dagster instance after an erasure, if cells were ever given to it."""

import shutil
import sqlite3
from contextlib import closing

import dagster as dg

from ingest_assets.defs.shown import instance_name
from ingest_assets.storage.home import Home

_RUNLESS = ""  # the run to which Dagster gives the events that belong to none


def cleanse(home: Home, kept_run: str | None) -> str:
    """Deletes every other run and event. Returns the instance's name."""
    folder = home.previews_mark.parent
    with dg.DagsterInstance.from_config(str(folder)) as instance:
        for run in {_RUNLESS, *(record.dagster_run.run_id for record in instance.get_run_records())} - {kept_run}:
            instance.delete_run(run)
            shutil.rmtree(folder / "storage" / (run or "none"), ignore_errors=True)
        instance.wipe_assets(instance.get_asset_keys())
        # Deleted rows stay in a SQLite file's free pages, and in its log.
        for file in folder.rglob("*.db"):
            with closing(sqlite3.connect(file, timeout=60)) as database:
                database.executescript("vacuum; pragma wal_checkpoint(truncate)")
        home.previews_mark.unlink()
        return instance_name(instance)
