"""Which files a user means by a path."""

import difflib
import unicodedata
from pathlib import Path

from ingest_assets.errors import UsageError
from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.routing import TABLE_ENDING, table_day
from ingest_assets.intake.scanning import is_within, scan
from ingest_assets.warehouse.home import Home


def known_paths(home: Home, path: str, unread_too: bool = False) -> list[str]:
    """One file, the members of a zip, or a warehouse table's days. A path on disk serves too."""
    ledger = Ledger(home)
    known = {*ledger.files, *(scan(home, ledger.documents).entries if unread_too else ())}
    days = sorted(
        p for p in known if (day := table_day(p)) and path.rstrip("/") in (day[0], p.removesuffix(TABLE_ENDING))
    )
    if days or (unread_too and path in home.settings.tables):
        return days
    on_disk = Path(path).resolve()
    inboxes = [inbox for inbox in (home.csv_inbox, home.parquet_inbox) if on_disk.is_relative_to(inbox)]
    for name in (path, *(on_disk.relative_to(inbox).as_posix() for inbox in inboxes)):
        # A broken archive is a file itself, beside the members that it had.
        if name.lower().endswith(".zip") and (members := sorted(p for p in known if is_within(p, name))):
            return members
        if name in known:
            return [name]
        if same := [p for p in known if unicodedata.normalize("NFC", p) == unicodedata.normalize("NFC", name)]:
            return same
    nearest = difflib.get_close_matches(path, known, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else "give its path as the `files` view shows it"
    raise UsageError(f"{path}: no such file is known; {hint}")
