"""Clearing the home's own Dagster instance after an erasure, if cells were ever given to it.

A mark in its folder says that they were, and under which erasure list.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import dagster as dg

from ingest_assets.build.update import Update

_RUNLESS = ""  # the run to which Dagster gives the events that belong to none


def note_previews(update: Update) -> None:
    mark = update.home.previews_mark
    if update.home.settings.previews and mark.parent.is_dir() and not mark.exists():
        mark.write_text("" if update.ledger.is_clearing_due else update.ledger.erasures.customers_digest)


def cleanse(instance: dg.DagsterInstance, update: Update, own_run: str | None) -> bool:
    """Deletes every other run and event if need be, and says whether it did."""
    mark, erased = update.home.previews_mark, update.ledger.erasures.customers_digest
    is_own = Path(instance.storage_directory()).resolve().parent == mark.parent.resolve() if mark.exists() else False
    if not (is_own and erased) or mark.read_text() == erased:
        return False
    for run in (*(run.run_id for run in instance.get_runs() if run.run_id != own_run), _RUNLESS):
        instance.delete_run(run)
        shutil.rmtree(Path(instance.storage_directory(), run or "none"), ignore_errors=True)
    instance.wipe_assets(instance.get_asset_keys())
    # Deleted rows stay in a SQLite file's free pages, and in its log.
    for file in mark.parent.rglob("*.db"):
        with closing(sqlite3.connect(file, timeout=60)) as database:
            database.executescript("vacuum; pragma wal_checkpoint(truncate)")
    mark.unlink()
    note_previews(update)
    return True
