"""The folder of the home's own Dagster instance.

A mark in it says that the instance was given cells, and under which erasure list.
"""

import os
from pathlib import Path

from ingest_assets.build.update import Update
from ingest_assets.storage.home import Home

_SETTINGS = """\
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


def instance_folder(home: Home) -> Path:
    """DAGSTER_HOME, else a folder in the home's state."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen).expanduser().resolve()
    folder = home.state / "dagster"
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "dagster.yaml").exists():
        (folder / "dagster.yaml").write_text(_SETTINGS)
    return folder


def note_previews(update: Update) -> None:
    mark = update.home.previews_mark
    if update.home.settings.previews and mark.parent.is_dir() and not mark.exists():
        mark.write_text("" if update.ledger.is_clearing_due else update.ledger.erasures.customers_digest)


def may_hold_erased_cells(update: Update) -> bool:
    mark, erased = update.home.previews_mark, update.ledger.erasures.customers_digest
    return bool(erased and mark.exists() and mark.read_text() != erased)
