"""How a Delta table's commits change the ledger. The files that left it go only when those that joined have loaded."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ingest_assets.landing.delta_tables import DeltaTables
from ingest_assets.landing.records import FileRecord

LEFT = "it left its Delta table"


@dataclass
class TableFiles:
    present: list[FileRecord] = field(default_factory=list)
    left: list[FileRecord] = field(default_factory=list)

    @property
    def joined(self) -> list[FileRecord]:
        """The files that may hold the rows of those that left."""
        first = min((file.since for file in self.left), default=None)
        return [] if first is None else [file for file in self.present if file.since >= first]

    def held_back(self, origins: Mapping[str, set[str]]) -> set[str]:
        """The paths of the files that wait for one that has not loaded: those that came and went along with it."""
        left = {file.path for file in self.left}
        sources = {file.path: origins.get(file.path, left) & left for file in self.joined}
        held = {file.path for file in self.joined if file.status not in ("accepted", "retracted")}
        while True:
            more = {each for path in sources if path in held for each in sources[path]}
            more |= {path for path in sources if sources[path] & more}
            if more <= held:
                return held
            held |= more


def is_a_tables(file: FileRecord, tables: DeltaTables) -> bool:
    return tables.folder_of(file.path) is not None or any(version.part for version in file.versions)


def files_by_table(files: Iterable[FileRecord], tables: DeltaTables) -> dict[str, TableFiles]:
    """Of the tables whose logs were read. A file that was gone before its folder became a table never left it."""
    by_folder: dict[str, TableFiles] = defaultdict(TableFiles)
    for file in files if tables.readable else ():
        if (folder := tables.folder_of(file.path)) is None or not tables.readable[folder]:
            continue
        if file.in_inbox or file.path in tables.compacted:
            by_folder[folder].present.append(file)
        elif file.path in tables.disowned or any(version.part for version in file.versions):
            by_folder[folder].left.append(file)
    return by_folder


def first_scans(files: Iterable[FileRecord], tables: DeltaTables) -> dict[str | None, int]:
    """The scan that found each table. Its later files count as found then too, or a compaction would make rows late."""
    known = {folder: [*table.present, *table.left] for folder, table in files_by_table(files, tables).items()}
    return {folder: min(file.found for file in records) for folder, records in known.items() if records}


def settle_tables(files: Iterable[FileRecord], tables: DeltaTables) -> tuple[list[FileRecord], list[FileRecord]]:
    """Returns the files that it changed, and those to forget."""
    changed: list[FileRecord] = []
    gone: list[FileRecord] = []
    for table in files_by_table(files, tables).values():
        joined, held = {file.path for file in table.joined}, table.held_back(tables.origins)
        for file, version in ((f, v) for f in table.present for v in f.versions):
            before = version.withheld, version.arrival
            # Loading some new files beside the old ones would double rows, and without them lose rows.
            version.withheld = file.path in held and version.arrival >= file.since
            if file.path in joined and file.path not in held:
                # Rewritten rows are no newer than they were, which decides between two deliveries of one ranking.
                sources = (old for old in table.left if old.path in tables.origins.get(file.path, [old.path]))
                arrival = max((each.arrival for old in sources for each in old.versions), default=version.arrival)
                version.arrival = min(version.arrival, arrival)
            changed += [file] if (version.withheld, version.arrival) != before else []
        gone += [file for file in table.left if file.path not in held]
    return changed, gone
