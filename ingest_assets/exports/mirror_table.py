"""One published Delta table. The warehouse's Parquet files are uploaded as they are, and one commit swaps them in."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ingest_assets.core import sql
from ingest_assets.core.columns import DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.locations import S3Url
from ingest_assets.core.phrases import counted
from ingest_assets.core.progress import Progress
from ingest_assets.engines.engine import connect
from ingest_assets.errors import IngestError
from ingest_assets.storage.commits import COMMITS
from ingest_assets.storage.delta import LOG, delta_errors, files_of, open_table, storage_options, uri_of
from ingest_assets.storage.objects import ObjectGone, open_store, store_errors
from ingest_assets.storage.published import NOT_OURS, day_in, is_published_path

if TYPE_CHECKING:
    from deltalake import CommitProperties, DeltaTable, Schema
    from deltalake.transaction import AddAction
    from obstore.store import LocalStore, S3Store

log = logging.getLogger(__name__)
OUR_MARK = "ingest_assets"  # a key of each Delta commit's information
UPLOADS_AT_ONCE = 4
# A kill leaves the parts of a multipart upload where no listing shows them, so only large files are sent that way.
LARGEST_SINGLE_UPLOAD = 64 << 20


@dataclass(frozen=True)
class TableState:
    """What a table should hold."""

    files: dict[str, Path]  # the warehouse's, by their paths in the table
    columns: Sequence[Column]
    description: str

    @property
    def fingerprint(self) -> str:
        return fingerprint(list(self.files), [(column.name, column.type) for column in self.columns])


@dataclass
class MirrorTable:
    """Every method raises IngestError or OSError if the store doesn't do its part."""

    location: Path | S3Url
    _table: "DeltaTable | None" = None

    def has_version(self, version: int) -> bool:
        try:
            with store_errors():
                self._store.head(f"{LOG}/{version:020}.json")
        except ObjectGone:
            return False
        return True

    def mirror(self, contents: TableState, before_changing: Callable[[], None]) -> int:
        """Returns the version that has these contents. Readers see none of them before its commit."""
        started = time.monotonic()
        with delta_errors():
            table, schema = self._open(), _schema(contents.columns)
            present = files_of(table) if table else {}
            added, removed = sorted(contents.files.keys() - present.keys()), present.keys() - contents.files.keys()
            has_new_schema = not table or _types(table.schema()) != _types(schema)
            if table and not (added or removed or has_new_schema):
                self._table = table
                return table.version()
            before_changing()
            with (
                Progress(str(self.location), len(added), "files") as progress,
                ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool,
            ):
                for _ in pool.map(self._upload, added, map(contents.files.get, added)):
                    progress.advance()
            if table and not has_new_schema:
                _swap(table, contents, added, sorted(removed))
            else:
                self._replace(table, contents, schema)
            self._table = open_table(self.location)
        days = {path.partition("/")[0] for path in (*added, *removed)}
        log.info("%s: published %s in %.1f s", self.location, counted(len(days), "day"), time.monotonic() - started)
        return self._table.version()

    def vacuum_expired(self) -> None:
        """Deletes the files that left the table longer ago than its retention, which is a week unless it was set."""
        assert self._table
        with delta_errors():
            # A real run would add two commits of its own.
            self._delete(self._table.vacuum(dry_run=True, full=True))

    def vacuum_all(self) -> None:
        """Deletes every data file that is not in the table. Delta's vacuum spares those whose time looks too new."""
        assert self._table
        with delta_errors():
            current = files_of(self._table)
        self._delete(
            [path for path in self._stored() if path not in current and not path.startswith((f"{LOG}/", f"{COMMITS}/"))]
        )

    @cached_property
    def _store(self) -> "LocalStore | S3Store":
        if isinstance(self.location, Path):
            self.location.mkdir(parents=True, exist_ok=True)
        return open_store(self.location)

    def _open(self) -> "DeltaTable | None":
        """None if there is no table yet. Whatever is at the location will be vacuumed, so it must all be ours."""
        uri_of(self.location)
        stored = self._stored()
        if any(path.startswith(f"{LOG}/") and path.endswith(".json") for path in stored):
            table = open_table(self.location)
            # Other tools may commit too.
            if not any(OUR_MARK in commit for commit in table.history()):
                raise IngestError(NOT_OURS)
            return table
        if not all(
            is_published_path(path.partition("#")[0]) or path.startswith((LOG, COMMITS, ".")) for path in stored
        ):
            raise IngestError(NOT_OURS)
        return None

    def _stored(self) -> list[str]:
        if isinstance(folder := self.location, Path):
            # The client's listing would hide a killed upload, which it names `NAME#1`.
            return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
        with store_errors():
            return [found["path"] for found in self._store.list(chunk_size=1000).collect() if found["size"]]

    def _upload(self, path: str, file: Path) -> None:
        with store_errors():
            self._store.put(path, file, use_multipart=file.stat().st_size > LARGEST_SINGLE_UPLOAD, max_concurrency=4)

    def _delete(self, paths: list[str]) -> None:
        if isinstance(self.location, Path):
            for path in paths:
                (self.location / path).unlink(missing_ok=True)
        elif paths:
            with store_errors():
                self._store.delete(paths)

    def _replace(self, table: "DeltaTable | None", contents: TableState, schema: "Schema") -> None:
        from deltalake.transaction import create_table_with_add_actions

        create_table_with_add_actions(
            uri_of(self.location),
            schema,
            [_add(path, file) for path, file in contents.files.items()],
            mode="overwrite" if table else "error",
            partition_by=[DT.name],
            description=contents.description,
            storage_options=storage_options(self.location),
            commit_properties=_properties(),
        )


def _swap(table: "DeltaTable", contents: TableState, added: list[str], removed: list[str]) -> None:
    from deltalake.transaction import RemoveAction

    now = time.time_ns() // 1_000_000
    actions: list[AddAction | RemoveAction] = [RemoveAction(path, True, now) for path in removed]
    actions += [_add(path, contents.files[path]) for path in added]
    table.create_write_transaction(actions, "append", table.schema(), [DT.name], commit_properties=_properties())


def _properties() -> "CommitProperties":
    from deltalake import CommitProperties

    return CommitProperties({OUR_MARK: True})


def _add(path: str, file: Path) -> "AddAction":
    import pyarrow.parquet as pq
    from deltalake.transaction import AddAction

    # No least and greatest values: they would be customers' ids, in a log that is never rewritten.
    stats = json.dumps({"numRecords": pq.read_metadata(file).num_rows})
    return AddAction(path, file.stat().st_size, {DT.name: str(day_in(path))}, time.time_ns() // 1_000_000, True, stats)


def _schema(columns: Sequence[Column]) -> "Schema":
    from deltalake import Schema

    with connect() as connection:
        return Schema.from_arrow(connection.sql(sql.no_rows(columns)).to_arrow_table().schema)


def _types(schema: "Schema") -> list[tuple[str, str]]:
    return [(field.name, field.type.to_json()) for field in schema.fields]
