"""Sorting out a listing's Delta tables: in a folder with a `_delta_log`, only the files that the log names are data."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from ingest_assets.core.locations import S3Url
from ingest_assets.core.paths import as_folders, folder_of, folder_values, is_within
from ingest_assets.errors import IngestError, Refused
from ingest_assets.landing.delta_lineage import followed, stand_ins
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import DeltaState, Document, Lineage
from ingest_assets.sources.delta_log import WithoutDeleted, read_change, read_version
from ingest_assets.sources.source import Entry, ObjectStat, Source, number_for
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
    compacted: set[str] = field(default_factory=set)  # files that are gone, but stand for a compaction's
    origins: dict[str, set[str]] = field(default_factory=dict)  # as in a Lineage, but by whole paths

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
    ledger: Ledger
    tables: DeltaTables
    changed_documents: list[Document]
    unopened: list[Entry] | None  # for a scan that only lists, where it notes the logs that have new commits
    scratch: Path | None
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
        for path, log in self.ledger.documents.items():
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
        if document.delta:
            yield from self._parts(folder, document, document.delta, entries)
        self.tables.disowned |= {path for path in entries if path.endswith(".parquet")}
        self.strays += [e for path, e in entries.items() if not (is_never_data(path) or _A_WRITERS.search(path))]

    def _parts(self, folder: str, document: Document, state: DeltaState, entries: dict[str, Entry]) -> Iterator[Entry]:
        """Takes them out of `entries`."""
        path_of, files = partial(_within, folder), self.ledger.files

        def is_at_hand(part: str) -> bool:
            file = files.get(path_of(part))
            is_loaded = (
                file and file.status == "accepted" and (self.ledger.home.landed / file.versions[-1].copy_name).exists()
            )
            return path_of(part) in entries or bool(is_loaded or (file and file.status == "retracted"))

        spared, standing = stand_ins(state.lineage, set(document.members) - state.vectors.keys(), is_at_hand)
        self.tables.compacted |= set(map(path_of, standing)) - entries.keys()
        self.tables.origins |= {path_of(part): set(map(path_of, each)) for part, each in state.lineage.origins.items()}
        thinned = WithoutDeleted(self.root / folder, state.version, {}, self.scratch)
        for part in sorted({*document.members, *standing} - spared):
            if (path := path_of(part)) in self.tables.compacted:
                continue
            entry = entries.pop(path, None) or self._listed_again.get(path)
            entry = (entry or Entry(self.source, path, "", document.stat, error=MISSING))._replace(part=part)
            if part in state.partitions:
                entry = entry._replace(
                    logged_path=path_of(as_folders(state.partitions[part]) + part.rpartition("/")[2])
                )
            if part in state.vectors and not entry.error:
                thinned.listed[part], (size, modified, mark) = entry, entry.stat
                stat = ObjectStat((size, modified, number_for(f"{mark} {state.vectors[part]}")))
                entry = entry._replace(source=thinned, stat=stat)
            yield entry

    @cached_property
    def _listed_again(self) -> dict[str, Entry]:
        """A listing that ran beside a writer may have a commit and lack its files."""
        return {entry.path: entry for entry in self.source.list().entries}

    def _read(self, folder: str, log: list[Entry]) -> Document:
        path, known = _within(folder, LOG), self.ledger.documents.get(_within(folder, LOG))
        if known and not log:
            return Document(path=path, stat=known.stat, error=LOST)
        versions = {int(found[1]): entry for entry in sorted(log, key=_path) if (found := _VERSION.search(entry.path))}
        version = max(versions, default=0)
        size, modified, mark = (newest := versions.get(version, log[0])).stat
        document = Document(path=path, stat=(size, modified, number_for(f"{version} {mark}")))
        if known and known.stat == document.stat and (known.delta or known.error):
            return known
        if self.unopened is not None:
            self.unopened.append(newest._replace(path=path))
            return known or document
        try:
            document.members, document.delta = self._follow(folder, versions, version, known.delta if known else None)
        except Refused as refusal:
            document.error = str(refusal)
        except (IngestError, OSError, ValueError, KeyError) as error:
            # Not remembered, since it may pass without a new commit.
            return document.model_copy(update={"error": f"the Delta table can't be read: {error}"})
        self.changed_documents.append(document)
        return document

    def _follow(
        self, folder: str, commits: dict[int, Entry], version: int, before: DeltaState | None
    ) -> tuple[list[str], DeltaState]:
        table, lineage = read_version(self.root / folder, version), Lineage()
        if before and before.version < version:
            later = (commits.get(number) for number in range(before.version + 1, version + 1))
            changes = (read_change(each) if each and each.path.endswith(".json") else None for each in later)
            lineage = followed(before.lineage, changes, lambda part: _within(folder, part) in self.ledger.files)
        lineage.compactions = [each for each in lineage.compactions if table.partitions.keys() >= set(each[0])]
        standing = {part for _, originals in lineage.compactions for part in originals}
        lineage.origins = {
            part: each for part, each in lineage.origins.items() if part in table.partitions or part in standing
        }
        partitions = {
            part: values for part, values in (before.partitions if before else {}).items() if part in standing
        }
        partitions |= {part: values for part, values in table.partitions.items() if values != folder_values(part)}
        state = DeltaState(
            version=version, partitions=partitions, vectors=table.vectors, types=table.types, lineage=lineage
        )
        return list(table.partitions), state


def _path(entry: Entry) -> str:
    return entry.path


def _within(folder: str, part: str) -> str:
    return f"{folder}/{part}".lstrip("/")


def column_types(ledger: Ledger, path: str) -> dict[str, str]:
    """Of the Delta table that holds the file, if one does."""
    while path:
        log = ledger.documents.get(_within(path := folder_of(path), LOG))
        if log and log.delta:
            return log.delta.types
    return {}
