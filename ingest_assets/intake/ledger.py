"""The ledger: a SQLite file of every path, every attempt, and what each scan found."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from ingest_assets.errors import UsageError
from ingest_assets.intake.records import Attempt, Document, FileRecord, TableName
from ingest_assets.warehouse.home import Home

_SCHEMA = """
create table if not exists files (path text primary key, record text not null);
create table if not exists documents (path text primary key, record text not null);
create table if not exists scans (id integer primary key, watermarks text not null);
create table if not exists attempts (number integer primary key, record text not null);
create table if not exists facts (name text primary key, value text not null);
"""
_WATERMARKS = TypeAdapter(dict[str, datetime])


class Ledger:
    """Reads are cached, so open a new one to see another process's writes."""

    def __init__(self, home: Home) -> None:
        self.file = home.state / "ledger.sqlite"
        if not self.file.exists() and any(home.landed.glob("*")):
            raise UsageError(
                f"{self.file}: is missing, but landed files are there; restore it from a backup, "
                f"or move {home.landed} away to load the inbox afresh"
            )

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
            raise UsageError(f"{self.file}: {error}; restore it from a backup") from error

    def _select(self, query: str, *parameters: object) -> list[Any]:
        if not self.file.exists():
            return []
        with self._transaction() as database:
            return database.execute(query, parameters).fetchall()

    @cached_property
    def files(self) -> dict[str, FileRecord]:
        stored = self._select("select path, record from files order by path")
        return {path: FileRecord.model_validate_json(record) for path, record in stored}

    @cached_property
    def documents(self) -> dict[str, Document]:
        stored = self._select("select path, record from documents order by path")
        return {path: Document.model_validate_json(record) for path, record in stored}

    @cached_property
    def table_names(self) -> list[TableName]:
        return [TableName(**entry) for entry in self.fact("table_names") or []]

    @cached_property
    def watermarks(self) -> dict[int, dict[str, datetime]]:
        """Each dataset's watermark as it stood before each scan."""
        return {scan: _WATERMARKS.validate_json(marks) for scan, marks in self._select("select * from scans")}

    def begin_scan(self, watermarks: dict[str, datetime]) -> int:
        scan = max(self.watermarks, default=0) + 1
        self.watermarks[scan] = watermarks
        with self._transaction() as database:
            database.execute("insert into scans values (?, ?)", (scan, _WATERMARKS.dump_json(watermarks)))
        return scan

    def forget_unused_scans(self) -> None:
        used = {file.found for file in self.files.values()}
        used |= {version.found for file in self.files.values() for version in file.versions}
        unused = set(self.watermarks) - used - {max(self.watermarks, default=0)}
        with self._transaction() as database:
            database.executemany("delete from scans where id = ?", [(scan,) for scan in unused])

    def save(
        self,
        files: Iterable[FileRecord] = (),
        forget: Iterable[str] = (),
        attempts: Iterable[Attempt] = (),
        documents: Iterable[Document] = (),
    ) -> None:
        """Writes all of it, or nothing."""
        with self._transaction() as database:
            for file in files:
                self.files[file.path] = file
                database.execute("replace into files values (?, ?)", (file.path, file.model_dump_json()))
                if any(v.typed and v.typed.kind == "impressions" for v in file.versions):
                    database.execute("replace into facts values ('impressions_have_loaded', 'true')")
            for path in forget:
                self.files.pop(path, None)
                database.execute("delete from files where path = ?", (path,))
            for attempt in attempts:
                database.execute("insert into attempts (record) values (?)", (attempt.model_dump_json(),))
            for document in documents:
                self.documents[document.path] = document
                record = document.model_dump_json()
                database.execute("replace into documents values (?, ?)", (document.path, record))
            names = json.dumps([name.model_dump() for name in self.table_names])
            database.execute("replace into facts values ('table_names', ?)", (names,))

    def attempts(self, after: int = 0) -> dict[int, Attempt]:
        """Attempts by their rising number."""
        stored = self._select("select number, record from attempts where number > ? order by number", after)
        return {number: Attempt.model_validate_json(record) for number, record in stored}

    def last_attempt(self) -> int:
        return max((number or 0 for (number,) in self._select("select max(number) from attempts")), default=0)

    def fact(self, name: str) -> Any:
        found = self._select("select value from facts where name = ?", name)
        return json.loads(found[0][0]) if found else None

    def set_fact(self, name: str, value: object) -> None:
        with self._transaction() as database:
            database.execute("replace into facts values (?, ?)", (name, json.dumps(value)))
