"""One published Delta table. The warehouse's Parquet files are uploaded as they are, and one commit swaps them in."""

import json
import logging
import re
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
from ingest_assets.storage.objects import open_store, store_errors
from ingest_assets.storage.published import NOT_OURS, day_in, is_published_path

if TYPE_CHECKING:
    from deltalake import DeltaTable, Schema
    from deltalake.transaction import AddAction
    from obstore.store import LocalStore, S3Store

log = logging.getLogger(__name__)
OUR_MARK = "ingest_assets"  # the name in a table's metadata, which outlives any clean-up of its log
UPLOADS_AT_ONCE = 4
# A kill leaves the parts of a multipart upload where no listing shows them, so only large files are sent that way.
LARGEST_SINGLE_UPLOAD = 64 << 20
# The store is silent for as long as an upload is being sent, so that gets the time that it takes at 20 kB/s.
UPLOAD_SECONDS = LARGEST_SINGLE_UPLOAD / 20_000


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

    def is_at(self, version: int) -> bool:
        """Whether that is its newest version."""
        with store_errors():
            later = self._store.list(LOG, offset=f"{LOG}/{version:020}").collect()
        return [each["path"] for each in later if re.fullmatch(rf"{LOG}/\d+\.json", each["path"])] == [
            f"{LOG}/{version:020}.json"
        ]

    def mirror(self, contents: TableState, before_changing: Callable[[], None]) -> int:
        """Returns the version that has these contents. Readers see none of them before its commit."""
        started = time.monotonic()
        with delta_errors():
            uri_of(self.location)
            stored = self._stored()
            table, schema = self._open(stored), _schema(contents.columns)
            present = files_of(table) if table else {}
            added, removed = sorted(contents.files.keys() - present.keys()), present.keys() - contents.files.keys()
            has_new_schema = not table or _types(table.schema()) != _types(schema)
            lacking = sorted({*added, *(contents.files.keys() - stored)})
            if table and not (lacking or removed or has_new_schema):
                self._table = table
                return table.version()
            before_changing()
            with (
                Progress(str(self.location), len(lacking), "files") as progress,
                ThreadPoolExecutor(UPLOADS_AT_ONCE) as pool,
            ):
                for _ in pool.map(self._upload, lacking, map(contents.files.get, lacking)):
                    progress.advance()
            if not table:
                self._create(contents, schema)
            elif has_new_schema:
                _change_columns(table, contents, schema, sorted(present.keys() - removed))
            elif added or removed:
                _swap(table, contents, added, sorted(removed))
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

    @cached_property
    def _uploader(self) -> "LocalStore | S3Store":
        return open_store(self.location, UPLOAD_SECONDS) if isinstance(self.location, S3Url) else self._store

    def _open(self, stored: list[str]) -> "DeltaTable | None":
        """None if there is no table yet. Whatever is at the location will be vacuumed, so it must all be ours."""
        if any(path.startswith(f"{LOG}/") and path.endswith(".json") for path in stored):
            table = open_table(self.location)
            if table.metadata().name != OUR_MARK:
                # One that was published without the mark is known by its files' names, or by its commits.
                if not (any(map(is_published_path, stored)) or any(OUR_MARK in each for each in table.history())):
                    raise IngestError(NOT_OURS)
                table.alter.set_table_name(OUR_MARK)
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
            self._uploader.put(path, file, use_multipart=file.stat().st_size > LARGEST_SINGLE_UPLOAD, max_concurrency=4)

    def _delete(self, paths: list[str]) -> None:
        if isinstance(self.location, Path):
            for path in paths:
                (self.location / path).unlink(missing_ok=True)
        elif paths:
            with store_errors():
                self._store.delete(paths)

    def _create(self, contents: TableState, schema: "Schema") -> None:
        from deltalake.transaction import create_table_with_add_actions

        create_table_with_add_actions(
            uri_of(self.location),
            schema,
            [_add(path, file) for path, file in contents.files.items()],
            partition_by=[DT.name],
            description=contents.description,
            name=OUR_MARK,
            storage_options=storage_options(self.location),
        )


def _change_columns(table: "DeltaTable", contents: TableState, schema: "Schema", staying: list[str]) -> None:
    """The table keeps its id. Files are `staying` only if it was someone else who changed the columns."""
    from deltalake import TableFeatures

    if "timestamp_ntz" in schema.to_json() and "timestampNtz" not in (table.protocol().reader_features or ()):
        table.alter.add_feature(TableFeatures.TimestampWithoutTimezone, allow_protocol_versions_increase=True)
    if staying:
        _swap(table, contents, [], staying)
    table.update_incremental()
    table.create_write_transaction([_add(*each) for each in contents.files.items()], "overwrite", schema, [DT.name])


def _swap(table: "DeltaTable", contents: TableState, added: list[str], removed: list[str]) -> None:
    from deltalake.transaction import RemoveAction

    now = time.time_ns() // 1_000_000
    actions: list[AddAction | RemoveAction] = [RemoveAction(path, True, now) for path in removed]
    actions += [_add(path, contents.files[path]) for path in added]
    table.create_write_transaction(actions, "append", table.schema(), [DT.name])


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
