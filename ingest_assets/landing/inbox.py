"""What is in the inbox: data files, READMEs and the rest. A scan opens only the READMEs and archives that changed."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import find_columns
from ingest_assets.core.locations import S3Url
from ingest_assets.core.paths import folder_values, is_within
from ingest_assets.core.phrases import listed
from ingest_assets.errors import IngestError, Refused
from ingest_assets.formats import FORMATS, PACKED_ENDINGS, format_by_content, format_of
from ingest_assets.formats.delivered import Delivered, is_empty_part, zip_members
from ingest_assets.formats.text import read_readme, readme_text
from ingest_assets.landing.delta_tables import DeltaTables, TableSorter, has_log, is_never_data
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Document
from ingest_assets.landing.routes import Router
from ingest_assets.sources.bucket import REQUESTS_AT_ONCE, Bucket
from ingest_assets.sources.folder import Folder
from ingest_assets.sources.source import SUCCESS_MARKER, Entry, ObjectStat, Source, is_hidden
from ingest_assets.storage.objects import ObjectGone, StoreError, Unreachable


@dataclass
class Inbox:
    entries: dict[str, Entry] = field(default_factory=dict)
    readmes: dict[str, Document] = field(default_factory=dict)
    changed_documents: list[Document] = field(default_factory=list)
    success_markers: dict[str, int] = field(default_factory=dict)  # mtimes, by folder
    unsettled: set[str] = field(default_factory=set)  # paths to leave as they are for now
    ignored: dict[str, Entry] = field(default_factory=dict)
    unlisted: dict[str, str] = field(default_factory=dict)  # as in a Listing
    missing: list[Path] = field(default_factory=list)  # where a setting says that the inbox is
    tables: DeltaTables = field(default_factory=DeltaTables)
    strays: list[str] = field(default_factory=list)  # put into a Delta table's folder by hand
    unopened: list[Entry] = field(default_factory=list)  # a scan that only lists can't tell what these hold

    @property
    def warnings(self) -> list[str]:
        """About what is in the inbox and will never be a row of `files`."""
        warnings = [f"{path or '.'}: {cause}" for path, cause in sorted(self.unlisted.items())]
        warnings += [f"{root}: no such folder; check csv_data_location and input_base_path" for root in self.missing]
        warnings += [f"{path}: {readme.error}" for path, readme in self.readmes.items() if readme.error]
        if self.ignored:
            warnings.append(f"ignored, as neither data nor a README (see `suggest`): {listed(sorted(self.ignored))}")
        if self.strays:
            warnings.append(f"ignored, as in a Delta table's folder but not in its log: {listed(sorted(self.strays))}")
        return warnings


def scan(ledger: Ledger, settled_only: bool = False, scratch: Path | None = None, only_lists: bool = False) -> Inbox:
    """`settled_only` marks what changed within settle_seconds, and `only_lists` opens no file, as a tick needs.

    Objects are downloaded into `scratch`, or else into the system's temporary folder.
    """
    home = ledger.home
    cutoff = time.time_ns() - int(home.settings.settle_seconds * 1e9) if settled_only else None
    inbox, router = Inbox(), Router(home.settings, {})
    for root in dict.fromkeys((home.csv_inbox, home.parquet_inbox)):
        source: Source
        if isinstance(root, S3Url):
            source = Bucket(root, scratch)
        elif root.is_dir():
            source = Folder(root, (home.warehouse, home.state.resolve(), home.snapshots.resolve()))
        else:
            inbox.missing += [root] * (root != home.root / "inbox")
            continue
        listing, unopened = source.list(), inbox.unopened if only_lists else None
        inbox.unlisted |= listing.unlisted
        tables = TableSorter(root, source, ledger, inbox.tables, inbox.changed_documents, unopened, scratch)
        entries = [*tables.sort(listing.entries), *(stray for stray in tables.strays if _is_readme(stray.path))]
        inbox.strays += [stray.path for stray in tables.strays if not _is_readme(stray.path)]
        sorter = _Sorter(
            inbox, router, dict(ledger.documents), cutoff, root == home.csv_inbox, root == home.parquet_inbox
        )
        sorter.add_all(entries, only_lists)
    return inbox


class _Unopened(Exception):
    """What to do with a file depends on what it holds."""


def _is_readme(name: str) -> bool:
    return name.lower().endswith((".md", ".txt")) and "readme" in name.rpartition("/")[2].lower()


@dataclass
class _Sorter:
    """Puts one source's files where they belong in an Inbox."""

    inbox: Inbox
    router: Router
    known: dict[str, Document]
    cutoff: int | None
    takes_text: bool
    takes_others: bool
    unsettled_readme_folders: set[str] = field(default_factory=set)
    unopened: list[Entry] = field(default_factory=list)

    def add_all(self, entries: list[Entry], only_lists: bool) -> None:
        """In rounds, since an archive that one round opens may hold files for the next to open."""
        while entries:
            self.unopened = []
            for entry in entries:
                self._add(entry)
            if only_lists:
                self.inbox.unopened += self.unopened
                break
            is_remote = any(isinstance(entry.source, Bucket) for entry in self.unopened)
            with ThreadPoolExecutor(REQUESTS_AT_ONCE if is_remote else 1) as pool:
                entries = list(pool.map(self._open, self.unopened))
        for folder in self.unsettled_readme_folders:
            self.inbox.unsettled.update(path for path in self.inbox.entries if is_within(path, folder))

    def _add(self, entry: Entry) -> None:
        try:
            self._sort(entry)
        except _Unopened:
            self.unopened.append(entry)

    def _sort(self, entry: Entry) -> None:
        settled = self.cutoff is None or entry.written_at <= self.cutoff
        folder, _, name = entry.path.rpartition("/")
        if entry.error:
            self._add_data(entry, settled)
        elif entry.part and self._takes("parquet"):
            self._add_data(entry._replace(format="parquet"), settled)
        elif entry.member is None and is_empty_part(name, entry.stat[0]):
            return
        elif name == SUCCESS_MARKER:
            if entry.member is None:
                self.inbox.success_markers[folder] = entry.stat[1]
        elif _is_readme(name):
            if not settled:
                self.unsettled_readme_folders.add(folder)
            if document := self._document(entry, settled):
                self.inbox.readmes[entry.path] = document
        elif name.lower().endswith(".zip") and entry.member is None:
            self._add_archive(entry, settled)
        elif (found := self._format(entry, settled)) and self._takes(found):
            self._add_data(entry._replace(format=found), settled)
        elif not name.startswith("_"):
            self.inbox.ignored[entry.path] = entry

    def _takes(self, format: str) -> bool:
        return self.takes_text if FORMATS[format].is_text else self.takes_others

    def _format(self, entry: Entry, settled: bool) -> str | None:
        """None for a file that is no data. Writers put their own files beside the data under names like `_metadata`."""
        name, dataset = entry.path.rpartition("/")[2], self.router.route(entry.path).dataset
        options, named = self.router.datasets[dataset] if dataset else Dataset(), format_of(name)
        if name.startswith("_") and named in (None, "json") and not options.files:
            return None
        found, is_packed = named or options.format, name.lower().endswith(PACKED_ENDINGS)
        # Streams, Hive, Athena and Spark write files with no ending, or one like .c000.
        if not found and (is_packed or re.fullmatch(r"[^.]+(\.c?\d+)?(\.snappy|\.pq)?", name)):
            found = document.format if (document := self._document(entry, settled)) else None
        if found == "json" and not dataset:
            document = self._document(entry, settled)
            return found if document and self._are_events(document.columns, entry.path) else None
        return found or ("csv" if options.files or is_packed else None)

    def _are_events(self, columns: list[str], path: str) -> bool:
        try:
            return bool(find_columns("events", self.router.datasets["events"], [*columns, *folder_values(path)], False))
        except Refused:
            return False

    def _add_data(self, entry: Entry, settled: bool) -> None:
        self.inbox.entries[entry.path] = entry
        if not settled:
            self.inbox.unsettled.add(entry.path)

    def _add_archive(self, entry: Entry, settled: bool) -> None:
        if not (document := self._document(entry, settled)):
            return
        if has_log(document.members):
            self._add_data(
                entry._replace(error="holds a Delta table, which is read only from a folder; unpack it"), settled
            )
            return
        if document.error:
            self._add_data(entry._replace(error=document.error), settled)
        for member in document.members:
            hidden = any(is_hidden(part) for part in member.split("/") if part not in (".", ".."))
            if not (hidden or is_never_data(member)):
                self._add(entry._replace(path=f"{entry.path}/{member}", member=member))

    def _document(self, entry: Entry, settled: bool) -> Document | None:
        known = self.known.get(entry.path)
        if settled and not (known and known.stat == entry.stat):
            raise _Unopened
        return known

    def _open(self, entry: Entry) -> Entry:
        """Reads its Document, and returns the entry to sort again."""
        known, document = self.known.get(entry.path), Document(path=entry.path, stat=entry.stat)
        try:
            _read_document(document, entry)
        except (Unreachable, ObjectGone) as error:
            raise IngestError(f"{entry.path}: can't be read: {error}") from None
        except StoreError as error:
            # The object will look the same once the fault has passed, so nothing may be remembered under its Stat.
            return entry._replace(error=f"can't be read: {error}", stat=ObjectStat((*entry.stat[:2], 0)))
        except (Refused, OSError) as error:
            document.error = str(error)
            document.text, document.members = (known.text, known.members) if known else ("", [])
        self.known[entry.path] = document
        self.inbox.changed_documents.append(document)
        return entry


def _read_document(document: Document, entry: Entry) -> None:
    if _is_readme(entry.path):
        with entry.source.open(entry) as file:
            content = read_readme(Delivered(file, entry.member))
        document.text = readme_text(content)
        document.undecoded = content.decode("latin-1") if "\N{REPLACEMENT CHARACTER}" in document.text else ""
    elif entry.path.lower().endswith(".zip"):
        with entry.source.open(entry) as file:
            document.members = zip_members(file)
    elif entry.member is None and not format_of(entry.path) and entry.source.first_bytes(entry, 4) == b"PAR1":
        document.format = "parquet"
    else:
        with entry.source.open(entry) as file:
            delivered = Delivered(file, entry.member)
            document.format = format_of(entry.path) or format_by_content(delivered) or ""
            if document.format == "json":
                document.columns = FORMATS["json"].header(delivered, Dataset(), [])
