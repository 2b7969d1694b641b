"""What is in the inbox. A scan opens only the READMEs and archives that have changed."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ingest_assets.errors import Refused
from ingest_assets.intake.records import Document, Stat
from ingest_assets.warehouse.home import Home

CSV_ENDINGS = (".csv", ".tsv", ".gz")
UNFINISHED_ENDINGS = (".tmp", ".part", ".crdownload")
NOT_DATA = ("_temporary", "__MACOSX", "_SUCCESS")


class Entry(NamedTuple):
    """A data file, or a member of a zip."""

    path: str
    location: str
    member: str | None
    stat: Stat
    error: str = ""  # why it can't even be opened


@dataclass
class Inbox:
    entries: dict[str, Entry] = field(default_factory=dict)
    readmes: dict[str, Document] = field(default_factory=dict)
    changed_documents: list[Document] = field(default_factory=list)
    success_markers: dict[str, int] = field(default_factory=dict)  # mtimes, by folder
    unsettled: set[str] = field(default_factory=set)  # paths to leave as they are for now
    ignored: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # folders
    missing: list[Path] = field(default_factory=list)  # where a setting says that the inbox is


def stat_of(location: str | os.DirEntry[str]) -> Stat:
    found = Path(location).stat() if isinstance(location, str) else location.stat()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def _is_skipped(name: str) -> bool:
    return name.startswith((".", "~$")) or name in NOT_DATA or name.lower().endswith(UNFINISHED_ENDINGS)


def _is_readme(name: str) -> bool:
    return name.lower().endswith((".md", ".txt")) and "readme" in name.rpartition("/")[2].lower()


def scan(home: Home, known: dict[str, Document], settled_only: bool = False) -> Inbox:
    # Every write moves ctime, and no copying tool can set it back, as they do mtime.
    cutoff = time.time_ns() - int(home.settings.settle_seconds * 1e9) if settled_only else None
    scanner = _Scanner(home, known, cutoff)
    for root in dict.fromkeys((home.csv_inbox, home.parquet_inbox)):
        endings = CSV_ENDINGS * (root == home.csv_inbox) + (".parquet",) * (root == home.parquet_inbox)
        if root.is_dir():
            for path, location, stat in scanner.walk(str(root), "", (str(root),)):
                scanner.add(Entry(path, location, None, stat), endings)
        elif root != home.root / "inbox":
            scanner.inbox.missing.append(root)
    inbox = scanner.inbox
    for folder in scanner.unsettled_readme_folders:
        inbox.unsettled.update(path for path in inbox.entries if is_within(path, folder))
    return inbox


class _Scanner:
    def __init__(self, home: Home, known: dict[str, Document], cutoff: int | None) -> None:
        self.known, self.cutoff = known, cutoff
        self.own_folders = {str(home.warehouse), str(home.snapshots)}
        self.inbox = Inbox()
        self.unsettled_readme_folders: set[str] = set()

    def walk(self, location: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, str, Stat]]:
        try:
            children = list(os.scandir(location))
        except OSError:
            self.inbox.unreadable.append(prefix.rstrip("/"))
            return
        for child in children:
            # A name that isn't UTF-8 can't be stored as it is.
            path = prefix + os.fsencode(child.name).decode(errors="backslashreplace")
            try:
                if child.name == "_SUCCESS":
                    self.inbox.success_markers[prefix.rstrip("/")] = child.stat().st_mtime_ns
                elif _is_skipped(child.name):
                    continue
                elif child.is_file():
                    yield path, child.path, stat_of(child)
                elif not child.is_dir():
                    self.inbox.ignored.append(path)
                elif (real := os.path.realpath(child.path)) not in (*above, *self.own_folders):
                    yield from self.walk(child.path, path + "/", (*above, real))
            except FileNotFoundError:
                continue

    def add(self, entry: Entry, endings: tuple[str, ...]) -> None:
        settled = self.cutoff is None or entry.stat[2] <= self.cutoff
        if entry.path.lower().endswith(endings):
            self._add_data(entry, settled)
        elif _is_readme(entry.path):
            if not settled:
                self.unsettled_readme_folders.add(folder_of(entry.path))
            if document := self._document(entry, settled):
                self.inbox.readmes[entry.path] = document
        elif entry.path.lower().endswith(".zip") and entry.member is None:
            self._add_archive(entry, endings, settled)
        else:
            self.inbox.ignored.append(entry.path)

    def _add_data(self, entry: Entry, settled: bool) -> None:
        self.inbox.entries[entry.path] = entry
        if not settled:
            self.inbox.unsettled.add(entry.path)

    def _add_archive(self, entry: Entry, endings: tuple[str, ...], settled: bool) -> None:
        if not (document := self._document(entry, settled)):
            return
        if document.error:
            self._add_data(entry._replace(error=document.error), settled)
        for member in document.members:
            if not any(_is_skipped(part) for part in member.split("/") if part not in (".", "..")):
                self.add(entry._replace(path=f"{entry.path}/{member}", member=member), endings)

    def _document(self, entry: Entry, settled: bool) -> Document | None:
        known = self.known.get(entry.path)
        if not settled or (known and known.stat == entry.stat):
            return known
        from ingest_assets.intake import reading

        document = Document(path=entry.path, stat=entry.stat)
        try:
            if _is_readme(entry.path):
                document.text = reading.read_readme(Path(entry.location), entry.member)
            else:
                document.members = reading.zip_members(Path(entry.location))
        except (Refused, OSError) as error:
            document.error = str(error)
            document.text, document.members = (known.text, known.members) if known else ("", [])
        self.inbox.changed_documents.append(document)
        return document
