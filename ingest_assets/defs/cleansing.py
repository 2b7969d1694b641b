"""Clearing the home's own Dagster instance after an erasure, if cells were ever given to it.

A mark in its folder says that they were, and under which erasure list.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg

from ingest_assets.build.update import Update
from ingest_assets.defs.shown import instance_name

_RUNLESS = ""  # the run to which Dagster gives the events that belong to none


def note_previews(update: Update) -> None:
    mark = update.home.previews_mark
    if update.home.settings.previews and mark.parent.is_dir() and not mark.exists():
        mark.write_text("" if update.ledger.is_clearing_due else update.ledger.erasures.customers_digest)


def cleanse(instance: dg.DagsterInstance, update: Update, own_run: str | None) -> bool:
    """Deletes every other run and event if need be. Says whether `instance` is the one that was cleared."""
    mark, erased = update.home.previews_mark, update.ledger.erasures.customers_digest
    if not (erased and mark.exists() and mark.read_text() != erased):
        return False
    with dg.DagsterInstance.from_config(str(mark.parent)) as own:
        _clear(own, mark.parent, own_run)
        is_this_one = instance_name(own) == instance_name(instance)
    mark.unlink()
    note_previews(update)
    return is_this_one


def _clear(instance: dg.DagsterInstance, folder: Path, kept_run: str | None) -> None:
    for run in {_RUNLESS, *(record.dagster_run.run_id for record in instance.get_run_records())} - {kept_run}:
        instance.delete_run(run)
        shutil.rmtree(folder / "storage" / (run or "none"), ignore_errors=True)
    instance.wipe_assets(instance.get_asset_keys())
    # Deleted rows stay in a SQLite file's free pages, and in its log.
    for file in folder.rglob("*.db"):
        with closing(sqlite3.connect(file, timeout=60)) as database:
            database.executescript("vacuum; pragma wal_checkpoint(truncate)")
