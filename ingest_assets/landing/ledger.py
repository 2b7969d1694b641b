"""The ledger: a SQLite file of every path, every attempt, and what each scan found."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from ingest_assets.errors import UsageError
from ingest_assets.landing.records import Attempt, Copy, Document, FileRecord, TableName
from ingest_assets.landing.retractions import Retractions
from ingest_assets.storage.erasure_list import ErasureList, list_file, read_list
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import write_durably

_SCHEMA = """
create table if not exists files (path text primary key, record text not null);
create table if not exists documents (path text primary key, record text not null);
create table if not exists scans (id integer primary key, watermarks text not null);
create table if not exists attempts (number integer primary key, record text not null);
create table if not exists copies (name text primary key, record text not null);
create table if not exists superseded_copies (name text primary key);
create table if not exists facts (name text primary key, value text not null);
"""
_WATERMARKS = TypeAdapter(dict[str, datetime])
RESTORE = "restore it from a backup, or let `ingest-assets repair` rebuild it from the landed copies"
Record = TypeVar("Record", bound=BaseModel)


def ledger_file(home: Home) -> Path:
    return home.state / "ledger.sqlite"


class Ledger:
    """Reads are cached, so open a new one to see another process's writes."""

    def __init__(self, home: Home) -> None:
        self.home, self.file = home, ledger_file(home)
        if not self.file.exists() and any(home.landed.glob("*")):
            raise UsageError(f"{self.file}: is missing, but landed copies are there; {RESTORE}")
        self._saved_copies: dict[str, set[str]] = {}  # by path; records are changed in place before they are saved
        self._are_erasures_saved = True
        self.saves = 0  # how often its records of files have changed

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self.file.parent.mkdir(exist_ok=True)
        try:
            with closing(sqlite3.connect(self.file, timeout=60)) as database, database:
                database.executescript(_SCHEMA)
                yield database
        except sqlite3.OperationalError as error:
            raise OSError(f"{self.file}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise UsageError(f"{self.file}: {error}; {RESTORE}") from error

    def _select(self, query: str, *parameters: object) -> list[Any]:
        if not self.file.exists():
            return []
        with self._transaction() as database:
            return database.execute(query, parameters).fetchall()

    def _records(self, model: type[Record], query: str, *parameters: object) -> dict[Any, Record]:
        try:
            return {key: model.model_validate_json(record) for key, record in self._select(query, *parameters)}
        except ValidationError:
            raise UsageError(f"{self.file}: holds a damaged record; {RESTORE}") from None

    @cached_property
    def files(self) -> dict[str, FileRecord]:
        files = self._records(FileRecord, "select path, record from files order by path")
        self._saved_copies = {path: _copies_of(file) for path, file in files.items()}
        return files

    @cached_property
    def copies(self) -> dict[str, Copy]:
        """The copies that are held or incoming, and superseded ones until their receipt says so."""
        held = {name: Copy(name=name, state="held") for file in self.files.values() for name in _copies_of(file)}
        stored = self._records(Copy, "select name, record from copies")
        return held | {name: copy for name, copy in stored.items() if (copy.state == "held") == (name in held)}

    def check_whole(self) -> None:
        """Raises UsageError if any part of the ledger can't be read."""
        if self._select("pragma integrity_check") != [("ok",)]:
            raise UsageError(f"{self.file}: is damaged; {RESTORE}")
        _ = self.copies, self.documents, self.attempts()

    def is_superseded(self, name: str) -> bool:
        """Whether this copy once held a version, and was replaced."""
        found = self._select("select name from superseded_copies where name = ?", name)
        return bool(found) and (name not in self.copies or self.copies[name].state == "superseded")

    @cached_property
    def documents(self) -> dict[str, Document]:
        return self._records(Document, "select path, record from documents order by path")

    @cached_property
    def erasures(self) -> ErasureList:
        spare = ErasureList.model_validate(self.fact("erasures") or {})
        stored = read_list(self.home, has_spare=bool(spare.digest))
        self._are_erasures_saved = stored == spare
        return stored if self._are_erasures_saved else stored.joined(spare)

    @cached_property
    def retractions(self) -> Retractions:
        return Retractions(self.home)

    def save_erasures(self, added: ErasureList) -> None:
        """Once this returns, the request survives a kill. It also mends a list or a spare that has fallen behind."""
        erasures = self.erasures.joined(added)
        if erasures != self.erasures or not self._are_erasures_saved:
            write_durably(list_file(self.home.root), erasures.model_dump_json())
            self.set_fact("erasures", erasures.model_dump(mode="json"))
            self.erasures, self._are_erasures_saved = erasures, True

    @property
    def is_clearing_due(self) -> bool:
        """Whether erased rows may still be in what was made from the landed copies."""
        return (self.fact("cleared_for") or "") != self.erasures.digest

    def set_clearing_due(self, is_due: bool = True) -> None:
        self.set_fact("cleared_for", "nothing" if is_due else self.erasures.digest)

    def compact(self) -> None:
        """Writes the file anew, so that no free page holds what was deleted."""
        with self._transaction() as database:
            database.executescript("pragma secure_delete = on; vacuum")

    @cached_property
    def table_names(self) -> list[TableName]:
        return [TableName(**entry) for entry in self.fact("table_names") or []]

    @cached_property
    def watermarks(self) -> dict[int, dict[str, datetime]]:
        """Each dataset's watermark as it stood before each scan."""
        return {scan: _WATERMARKS.validate_json(marks) for scan, marks in self._select("select * from scans")}

    def begin_scan(self, watermarks: dict[str, datetime]) -> int:
        """Records the watermarks by which this scan's files are late, and returns its number."""
        scan = max(self.watermarks, default=0) + 1
        self.save_scans({scan: watermarks})
        return scan

    def save_scans(self, scans: Mapping[int, dict[str, datetime]]) -> None:
        self.watermarks.update(scans)
        with self._transaction() as database:
            rows = [(scan, _WATERMARKS.dump_json(watermarks)) for scan, watermarks in scans.items()]
            database.executemany("replace into scans values (?, ?)", rows)

    def save_copies(self, copies: Iterable[Copy], forget: Iterable[str] = ()) -> None:
        known = self.copies
        with self._transaction() as database:
            self._write_copies(database, copies)
            for name in forget:
                known.pop(name, None)
                database.execute("delete from copies where name = ?", (name,))

    def _write_copies(self, database: sqlite3.Connection, copies: Iterable[Copy]) -> None:
        for copy in copies:
            self.copies[copy.name] = copy
            database.execute("replace into copies values (?, ?)", (copy.name, copy.model_dump_json()))
            if copy.state == "superseded":
                database.execute("replace into superseded_copies values (?)", (copy.name,))

    def forget_unused_scans(self) -> None:
        used = {file.found for file in self.files.values()}
        used |= {version.found for file in self.files.values() for version in file.versions}
        unused = set(self.watermarks) - used - {max(self.watermarks, default=0)}
        if unused:
            with self._transaction() as database:
                database.executemany("delete from scans where id = ?", [(scan,) for scan in unused])

    def save(
        self,
        files: Iterable[FileRecord] = (),
        forget: Iterable[str] = (),
        attempts: Iterable[Attempt] = (),
        documents: Iterable[Document] = (),
    ) -> None:
        """Writes all of it, or nothing, and with it which copies are now held and which superseded."""
        copies, names, touched = self.copies, self.table_names, set[str]()
        self.saves += 1
        with self._transaction() as database:
            for file in files:
                self.files[file.path] = file
                touched |= self._saved_copies.get(file.path, set()) | _copies_of(file)
                self._saved_copies[file.path] = _copies_of(file)
                database.execute("replace into files values (?, ?)", (file.path, file.model_dump_json()))
                if any(typed.kind == "impressions" for version in file.versions for typed in version.all_typed):
                    database.execute("replace into facts values ('impressions_have_loaded', 'true')")
            for path in forget:
                self.files.pop(path, None)
                touched |= self._saved_copies.pop(path, set())
                database.execute("delete from files where path = ?", (path,))
            for attempt in attempts:
                database.execute("insert into attempts (record) values (?)", (attempt.model_dump_json(),))
            for document in documents:
                self.documents[document.path] = document
                record = document.model_dump_json()
                database.execute("replace into documents values (?, ?)", (document.path, record))
            database.execute(
                "replace into facts values ('table_names', ?)", (json.dumps([name.model_dump() for name in names]),)
            )
            held = set[str]().union(*self._saved_copies.values()) if touched else set()
            changed = [copies.get(name) or Copy(name=name, state="held") for name in touched]
            for copy in changed:
                copy.state, copy.has_receipt = "held" if copy.name in held else "superseded", False
            self._write_copies(database, changed)

    def attempts(self, after: int = 0) -> dict[int, Attempt]:
        """Attempts by their rising number."""
        return self._records(Attempt, "select number, record from attempts where number > ? order by number", after)

    def replace_attempts(self, attempts: Mapping[int, Attempt]) -> None:
        with self._transaction() as database:
            rows = [(number, attempt.model_dump_json()) for number, attempt in attempts.items()]
            database.executemany("replace into attempts values (?, ?)", rows)

    def last_attempt(self) -> int:
        return max((number or 0 for (number,) in self._select("select max(number) from attempts")), default=0)

    def fact(self, name: str) -> Any:
        """A small JSON value that was stored under this name, or None."""
        found = self._select("select value from facts where name = ?", name)
        return json.loads(found[0][0]) if found else None

    def set_fact(self, name: str, value: object) -> None:
        with self._transaction() as database:
            database.execute("replace into facts values (?, ?)", (name, json.dumps(value)))


def _copies_of(file: FileRecord) -> set[str]:
    return {each.copy_name for version in file.versions for each in (version, version.original) if each}
