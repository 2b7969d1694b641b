"""Which files a user means by a path."""

import difflib
import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ingest_assets.core.locations import is_url
from ingest_assets.core.paths import TABLE_ENDING, is_within, table_day
from ingest_assets.errors import UsageError
from ingest_assets.landing.ledger import Ledger


def known_paths(ledger: Ledger, path: str, unread: Iterable[str] | None = None) -> list[str]:
    """One file, the members of a zip, or a warehouse table's days. A path on disk or a URL serves too.

    `unread` are the paths in the inbox, where one that the ledger doesn't know yet may be meant.
    """
    home, known = ledger.home, {*ledger.files, *(unread or ())}
    days = sorted(
        p for p in known if (day := table_day(p)) and path.rstrip("/") in (day[0], p.removesuffix(TABLE_ENDING))
    )
    if days or (unread is not None and path in home.settings.tables):
        return days
    full = PurePosixPath(path if is_url(path) else Path(path).resolve())
    inboxes = [inbox for inbox in (home.csv_inbox, home.parquet_inbox) if full.is_relative_to(inbox)]
    for name in (path, *(full.relative_to(inbox).as_posix() for inbox in inboxes)):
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
