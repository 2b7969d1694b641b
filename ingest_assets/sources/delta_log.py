"""What a Delta table's log says: the files of a version, and what each commit did to them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import unquote

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.locations import S3Url
from ingest_assets.errors import Refused
from ingest_assets.formats.parquet import UNREADABLE
from ingest_assets.sources.source import Entry, Listing, Stat
from ingest_assets.storage.delta import delta_errors, open_table

# With these, a file holds its rows under the columns' own names. columnMapping is judged by its mode.
_READABLE = {
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "typeWidening",
    "variantType",
    "columnMapping",
    "deletionVectors",
}
_REMEDY = "so its files can't be read as its rows; copy it into a table without that"


class TableVersion(NamedTuple):
    """Files are named by their paths within the table."""

    partitions: dict[str, dict[str, str | None]]  # of every file
    vectors: dict[str, str]  # a fingerprint of each deletion vector
    types: dict[str, str]  # of its columns, by DuckDB's names


class Change(NamedTuple):
    """One commit."""

    added: set[str]
    removed: set[str]
    is_compaction: bool  # whether the files that came hold just the rows of those that went


def read_version(location: Path | S3Url, version: int) -> TableVersion:
    """Raises Refused for what this version uses, and IngestError if the log can't be read."""
    import pyarrow as pa

    from ingest_assets.engines.engine import connect

    with delta_errors():
        table = open_table(location, version)
        features = {name.removesuffix("-preview") for name in table.protocol().reader_features or ()} - _READABLE
        if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
            features.add("columnMapping")
        if features:
            raise Refused(f"the Delta table uses {' and '.join(map(_named, sorted(features)))}, {_REMEDY}")
        actions, schema = table.get_add_actions(flatten=False), pa.schema(table.schema().to_arrow())
    with connect() as connection:
        described = connection.from_arrow(schema.empty_table())
        types = dict(zip(described.columns, map(str, described.types), strict=True))
    if not actions.num_rows:
        return TableVersion({}, {}, types)
    files = pa.table(actions)
    paths = list(map(unquote, files["path"].to_pylist()))
    if any(re.match(r"/|\.\./|\w+:/", path) for path in paths):
        raise Refused(f"the Delta table uses files outside its folder, as a shallow clone does, {_REMEDY}")
    values: list[dict[str, str | None]] = [{}] * len(paths)
    if names := table.metadata().partition_columns:
        values = files["partition"].cast(pa.struct((name, pa.string()) for name in names)).to_pylist()
    vectors = files["deletion_vector"].to_pylist() if "deletion_vector" in files.column_names else []
    return TableVersion(
        dict(sorted(zip(paths, values, strict=True))),
        {path: fingerprint(vector) for path, vector in zip(paths, vectors, strict=False) if vector},
        types,
    )


def read_change(commit: Entry) -> Change:
    with commit.source.open(commit) as file, file.open("rb") as lines:
        actions = [each for line in filter(bytes.strip, lines) for each in json.loads(line).items()]
    added, removed = ([body for kind, body in actions if kind == wanted] for wanted in ("add", "remove"))
    is_compaction = not any(body.get("dataChange", True) or body.get("deletionVector") for body in (*added, *removed))
    return Change({unquote(body["path"]) for body in added}, {unquote(body["path"]) for body in removed}, is_compaction)


def _named(feature: str) -> str:
    words = re.sub("([A-Z])", r" \1", feature).lower()
    return f"{words} ({feature})"


@dataclass
class WithoutDeleted:
    """A source of a table's files less the rows that their deletion vectors mark. `listed` has their own entries."""

    location: Path | S3Url
    version: int
    listed: dict[str, Entry]
    scratch: Path | None

    def list(self) -> Listing:
        return Listing()

    def stat(self, entry: Entry) -> Stat:
        listed = self.listed[entry.part]
        return entry.stat if (now := listed.source.stat(listed)) == listed.stat else now

    def first_bytes(self, entry: Entry, count: int) -> bytes:
        return self.listed[entry.part].source.first_bytes(self.listed[entry.part], count)

    @contextmanager
    def open(self, entry: Entry) -> Iterator[Path]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        listed, is_kept, done = self.listed[entry.part], self._kept_rows[entry.part], 0
        if self.scratch:
            self.scratch.mkdir(parents=True, exist_ok=True)
        with listed.source.open(listed) as whole, TemporaryDirectory(dir=self.scratch) as folder:
            try:
                file, target = pq.ParquetFile(whole, coerce_int96_timestamp_unit="us"), Path(folder, whole.name)
                has_int96 = any(column.physical_type == "INT96" for column in file.schema)
                # A vector may end at its last deleted row.
                is_kept = pa.concat_arrays([is_kept, pa.repeat(True, max(file.metadata.num_rows - len(is_kept), 0))])
                with pq.ParquetWriter(target, file.schema_arrow, use_deprecated_int96_timestamps=has_int96) as writer:
                    for rows in file.iter_batches():
                        writer.write_batch(rows.filter(is_kept.slice(done, len(rows))))
                        done += len(rows)
            except pa.ArrowException:
                raise Refused(UNREADABLE) from None
            yield target

    @cached_property
    def _kept_rows(self) -> dict[str, Any]:
        import pyarrow as pa

        with delta_errors():
            table = open_table(self.location, self.version)
            found = pa.table(table.deletion_vectors())
        root = unquote(table.table_uri).rstrip("/") + "/"
        paths = (unquote(path).removeprefix(root) for path in found["filepath"].to_pylist())
        return {path: vector.values for path, vector in zip(paths, found["selection_vector"], strict=True)}
