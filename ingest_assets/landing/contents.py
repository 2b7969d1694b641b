"""The ledger's contents by MD5, from which a scan tells copies and moves."""

from collections import defaultdict

from ingest_assets.core.paths import folder_values
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import FileRecord, Version


class Contents:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._holders: dict[str, list[tuple[FileRecord, Version]]] = defaultdict(list)
        for file in ledger.files.values():
            for version in file.versions:
                self.add(file, version)

    def add(self, file: FileRecord, version: Version) -> None:
        self._holders[version.md5].append((file, version))

    def landed(self, md5: str) -> list[Version]:
        """The versions that have had this content, also those that this scan replaced."""
        return [version for _, version in self._holders[md5]]

    def holders(self, md5: str) -> list[tuple[FileRecord, Version]]:
        return [
            (file, version)
            for file, version in self._holders[md5]
            if file.path in self.ledger.files and any(version is kept for kept in file.versions)
        ]

    def moved_from(self, file: FileRecord, md5: str, part: str) -> FileRecord | None:
        """The path that has gone, if this one is new and has its content."""
        holders = [] if file.versions else [held for held in self.holders(md5) if held[1].part == part]
        departed = [old for old, version in holders if not old.in_inbox and version is old.versions[-1]]
        # Of several, the one in the same key=value folders is the likeliest, and then one whose rows are in.
        here = folder_values(file.path)
        return min(departed, key=lambda d: (folder_values(d.path) != here, d.versions[-1].retracted), default=None)
