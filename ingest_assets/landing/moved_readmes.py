"""Telling a README that was moved from a new one with the same text."""

from collections.abc import Iterator

from ingest_assets.core.paths import folder_of, is_within
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Document


def moved_readmes(ledger: Ledger, present: dict[str, Document]) -> Iterator[tuple[str, str]]:
    """Each one's old path and its new."""
    departed = [old for path, old in ledger.documents.items() if old.text and path not in present]
    for new in (readme for path, readme in present.items() if path not in ledger.documents):
        if twins := [old for old in departed if old.text == new.text and _is_same_file(ledger, old, new)]:
            yield twins[-1].path, new.path


def _is_same_file(ledger: Ledger, old: Document, new: Document) -> bool:
    """A move keeps a file's mtime. An object keeps only its ETag, so its folder must have been there until now."""
    return old.stat[1] == new.stat[1] or (
        old.stat[2] == new.stat[2]
        and any(file.in_inbox and is_within(path, folder_of(old.path)) for path, file in ledger.files.items())
    )
