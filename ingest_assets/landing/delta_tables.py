"""Sorting out a listing's Delta tables: in a folder with a `_delta_log`, only the files that the log names are data."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ingest_assets.core.locations import S3Url
from ingest_assets.core.paths import folder_of, is_within
from ingest_assets.errors import IngestError, Refused
from ingest_assets.landing.records import Document
from ingest_assets.sources.delta_log import current_files
from ingest_assets.sources.source import Entry, Source, number_for
from ingest_assets.storage.delta import LOG

MISSING = "is in its Delta table's log but not in the folder; copy it there, or repair the table"
LOST = "is gone, so the table's rows stay as they were; restore it, or delete the table's other files too"
_IN_A_LOG = re.compile(rf"(?:^|/){LOG}/")
_NEVER_DATA = re.compile(rf"(?:^|/)(?:{LOG}|_change_data)/")
_VERSION = re.compile(rf"(?:^|/){LOG}/(\d{{20}})\.(?:json|checkpoint\..*)$")
# Writers put a UUID into each name. Any other file in a table's folder was put there by hand.
_A_WRITERS = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[^/]*$|(?:^|/)_[^/]*$")


@dataclass
class DeltaTables:
    readable: dict[str, bool] = field(default_factory=dict)  # by folder: whether its log could be followed
    disowned: set[str] = field(default_factory=set)  # Parquet files in a table's folder that its log doesn't name

    def folder_of(self, path: str) -> str | None:
        """The innermost table that holds the path."""
        while self.readable and path:
            if (path := folder_of(path)) in self.readable:
                return path
        return None


def is_never_data(path: str) -> bool:
    return "_" in path and bool(_NEVER_DATA.search(path))


def has_log(paths: Collection[str]) -> bool:
    return any(map(_IN_A_LOG.search, paths))


@dataclass
class TableSorter:
    """A log is read only when it has a new commit. Its files are remembered as a Document's members."""

    root: Path | S3Url
    source: Source
    known: dict[str, Document]
    tables: DeltaTables
    changed_documents: list[Document]
    strays: list[Entry] = field(default_factory=list)

    def sort(self, entries: list[Entry]) -> Iterator[Entry]:
        """Yields what is outside tables as it is, and each table's files with their `part`, or else its refusal."""
        logs: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if LOG in entry.path and (found := _IN_A_LOG.search(entry.path)):
                logs[entry.path[: found.start()]].append(entry)
        logs |= {folder: [] for folder in self._lost_logs(logs, entries)}
        here, inside = DeltaTables(dict.fromkeys(logs, True)), defaultdict[str, dict[str, Entry]](dict)
        for entry in entries:
            if (folder := here.folder_of(entry.path)) is not None:
                inside[folder][entry.path] = entry
            elif not is_never_data(entry.path):
                yield entry
        for folder, log in logs.items():
            yield from self._table(folder, log, inside[folder])

    def _lost_logs(self, logs: Collection[str], entries: list[Entry]) -> Iterator[str]:
        """A table that is being deleted may lose its log first. The files that had left it must not come back then."""
        for path, log in self.known.items():
            if path.rpartition("/")[2] == LOG and (folder := folder_of(path)) not in logs:
                older = (e.path for e in entries if e.stat[1] <= log.stat[1] and is_within(e.path, folder))
                if any(path.endswith(".parquet") and _A_WRITERS.search(path) for path in older):
                    yield folder

    def _table(self, folder: str, log: list[Entry], entries: dict[str, Entry]) -> Iterator[Entry]:
        document = self._read(folder, log)
        self.tables.readable[folder] = not document.error
        if document.error:
            # Another cause is another attempt.
            stat = *document.stat[:2], number_for(re.sub(r"\d", "", document.error))
            yield Entry(self.source, document.path, "", stat, error=document.error)
        for part in document.members:
            path = f"{folder}/{part}".lstrip("/")
            entry = entries.pop(path, None) or self._listed_again.get(path)
            yield (entry or Entry(self.source, path, "", document.stat, error=MISSING))._replace(part=part)
        self.tables.disowned |= {path for path in entries if path.endswith(".parquet")}
        self.strays += [e for path, e in entries.items() if not (is_never_data(path) or _A_WRITERS.search(path))]

    @cached_property
    def _listed_again(self) -> dict[str, Entry]:
        """A listing that ran beside a writer may have a commit and lack its files."""
        return {entry.path: entry for entry in self.source.list().entries}

    def _read(self, folder: str, log: list[Entry]) -> Document:
        path = f"{folder}/{LOG}".lstrip("/")
        if not log:
            return Document(path=path, stat=self.known[path].stat, error=LOST)
        versions = {int(found[1]): entry for entry in sorted(log, key=_path) if (found := _VERSION.search(entry.path))}
        version = max(versions, default=0)
        size, modified, mark = versions.get(version, log[0]).stat
        document = Document(path=path, stat=(size, modified, number_for(f"{version} {mark}")))
        if (known := self.known.get(document.path)) and known.stat == document.stat:
            return known
        try:
            document.members = current_files(self.root / folder, version)
        except Refused as refusal:
            document.error = str(refusal)
        except IngestError as error:
            # Not remembered, since it may pass without a new commit.
            return document.model_copy(update={"error": f"the Delta table can't be read: {error}"})
        self.changed_documents.append(document)
        return document


def _path(entry: Entry) -> str:
    return entry.path
