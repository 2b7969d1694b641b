"""From format 1 or 2 to format 3."""

import shutil

from ingest_assets.core.paths import table_day
from ingest_assets.engines.engine import connect
from ingest_assets.errors import Problem
from ingest_assets.landing.attempts import PURGED
from ingest_assets.landing.customer_columns import standing_choices
from ingest_assets.landing.ledger import Ledger
from ingest_assets.migration.copies import correct_copies
from ingest_assets.outputs import reserved_names
from ingest_assets.storage.erasure_list import ErasureList
from ingest_assets.storage.home import Home


def to_format_3(home: Home) -> None:
    ledger = Ledger(home)
    # Earlier releases gave Dagster previews unasked.
    if home.previews_mark.parent.is_dir():
        home.previews_mark.write_text("")
    _separate_problems(ledger)
    with connect() as connection:
        correct_copies(ledger, connection)
    # A table that has lost its name gets the next that is free, with a warning.
    ledger.table_names[:] = [table for table in ledger.table_names if table.name.lower() not in reserved_names()]
    ledger.save()
    for folder in ("_typed", "_rollups", "_id_keys", "_reconnect_if_a_file_here_is_missing"):
        shutil.rmtree(home.warehouse / folder, ignore_errors=True)
    ledger.retractions.add(f for f in ledger.files.values() if f.status == "retracted" and not table_day(f.path))
    if ledger.erasures.customers:
        ledger.save_erasures(ErasureList(confirmed=standing_choices(ledger)))


def _separate_problems(ledger: Ledger) -> None:
    """An old message may quote a cell anywhere, so all of it counts as one."""
    for file in ledger.files.values():
        if file.message == PURGED:
            file.message, file.is_purged = "", True
        elif file.status in ("refused", "waiting") and file.md5 and file.message:
            file.message, file.problem = "", Problem("{cell}", file.message)
    ledger.save(ledger.files.values())
    ledger.replace_attempts(
        {
            number: attempt.model_copy(update={"message": "", "problem": Problem("{cell}", attempt.message)})
            for number, attempt in ledger.attempts().items()
            if attempt.status in ("refused", "failed") and attempt.message
        }
    )
