"""Copying a table's rows out of a DuckDB file or PostgreSQL, exactly and in bounded memory."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ingest_assets.core import sql
from ingest_assets.core.datasets import WarehouseTable
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.engines.engine import duckdb_config, prepare
from ingest_assets.errors import IngestError, Refused, first_line
from ingest_assets.formats.values import Cell
from ingest_assets.storage.home import Home

if TYPE_CHECKING:
    import psycopg

ROWS_IN_A_FETCH = 10_000
# DuckDB's names for the PostgreSQL types by which rows can be picked.
_POSTGRES_TYPES = {"int4": "INTEGER", "int8": "BIGINT", "timestamptz": "TIMESTAMP WITH TIME ZONE"}
_POSTGRES_SETTINGS = {
    "timezone": "UTC",
    "datestyle": "ISO",
    "extra_float_digits": "3",
    "lock_timeout": "30s",
    # A read that row-level security would filter then fails, rather than give fewer rows.
    "row_security": "off",
}
# Stands for the type of every array and composite, which land as JSON.
_NESTED = "NESTED"


class Database(Protocol):
    def cells(self) -> list[Cell]:
        """The table's columns."""

    def copy(self, condition: str, target: Path) -> None:
        """Writes the rows that meet the condition as Parquet, with the columns named c0, c1, ..."""


def open_database(home: Home, table: WarehouseTable) -> AbstractContextManager[Database]:
    """Whatever goes wrong in the database comes out as an IngestError that holds no password."""
    url = table.url.get_secret_value()
    # A dot separates the schema from the table, unless it stands in double quotes.
    relation = ".".join(map(sql.identifier, next(csv.reader(table.table.splitlines(), delimiter="."), [""])))
    return _open_postgres(url, relation, table) if _is_postgres(url) else _open_duckdb(home, url, relation)


def origin_of(table: WarehouseTable) -> str:
    """A fingerprint of the database and the table that a section names. A new password leaves it as it is."""
    url = table.url.get_secret_value()
    if not _is_postgres(url):
        return fingerprint(Path(url.removeprefix("duckdb:///")), table.table)
    from ingest_assets.sources import postgres

    return fingerprint(postgres.identity(url), table.table)


def _is_postgres(url: str) -> bool:
    return bool(re.match(r"postgres.*://", url))


@contextmanager
def _open_duckdb(home: Home, url: str, relation: str) -> Iterator[Database]:
    import duckdb

    file = home.root / Path(url.removeprefix("duckdb:///")).expanduser()
    if not file.is_file():
        # The url is not repeated: one meant for another database may hold a password.
        raise IngestError(f"url is neither a DuckDB file, relative to {home.root}, nor a postgresql:// address")
    config = duckdb_config(home.settings.memory_limit, home.settings.threads, home.stage())
    try:
        with duckdb.connect(file, read_only=True, config={**config}) as connection:
            yield _DuckDB(prepare(connection), relation)
    except duckdb.Error as error:
        if "Could not set lock" in str(error):
            raise IngestError(f"{file} is locked by a program that writes to it; close that, and run again") from None
        raise IngestError(f"{file}: {first_line(error)}") from None


@dataclass(frozen=True)
class _DuckDB:
    connection: sql.Connection
    relation: str

    def cells(self) -> list[Cell]:
        described = sql.rows(self.connection, f"describe select * from {self.relation}")
        return [Cell(sql.identifier(name), type, name) for name, type, *_ in described]

    def copy(self, condition: str, target: Path) -> None:
        values = ", ".join(f"{self._exact(cell)} as c{index}" for index, cell in enumerate(self.cells()))
        sql.write(self.connection, f"select {values} from {self.relation} where {condition}", target)

    @staticmethod
    def _exact(cell: Cell) -> str:
        if cell.type.endswith("]") or cell.type.startswith(("STRUCT", "MAP")):
            return f"to_json({cell.column})::varchar"
        # Parquet would hold a HUGEINT as a float.
        is_native = (cell.is_numeric and "HUGEINT" not in cell.type) or cell.is_temporal
        return cell.column if is_native else f"{cell.column}::varchar"


@contextmanager
def _open_postgres(url: str, relation: str, table: WarehouseTable) -> Iterator[Database]:
    from ingest_assets.sources import postgres

    try:
        with postgres.connected(url) as connection:
            connection.execute("set transaction read only")
            for setting in _POSTGRES_SETTINGS.items():
                connection.execute("select set_config(%s, %s, true)", setting)
            yield _Postgres(connection, relation, table)
    except Refused:
        raise
    except IngestError as error:
        filtered = "row-level security" in str(error)
        remedy = "; use a role that sees every row, such as one with BYPASSRLS" if filtered else ""
        raise IngestError(f"PostgreSQL: {error}{remedy}") from None


@dataclass(frozen=True)
class _Postgres:
    connection: "psycopg.Connection[Any]"
    relation: str
    table: WarehouseTable

    def cells(self) -> list[Cell]:
        described = self.connection.execute(f"select * from {self.relation} limit 0").description or []
        nested = {oid for (oid,) in self.connection.execute("select oid from pg_type where typcategory in ('A', 'C')")}
        types = [_NESTED if c.type_code in nested else re.sub(r"\(.*\)", "", c.type_display) for c in described]
        return [
            Cell(sql.identifier(column.name), _POSTGRES_TYPES.get(type, type.upper()), column.name)
            for column, type in zip(described, types, strict=True)
        ]

    def copy(self, condition: str, target: Path) -> None:
        """As text, the one form that is exact for every type."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        values = [self._text(cell) for cell in self.cells()]
        schema = pa.schema((f"c{index}", pa.string()) for index in range(len(values)))
        # A named cursor keeps the result on the server.
        with self.connection.cursor("rows") as cursor, pq.ParquetWriter(target, schema) as writer:
            cursor.execute(f"select {', '.join(values)} from {self.relation} where {condition}")
            while rows := cursor.fetchmany(ROWS_IN_A_FETCH):
                writer.write_batch(pa.record_batch(list(map(self._decoded, zip(*rows, strict=True))), schema=schema))

    def _text(self, cell: Cell) -> str:
        if cell.type == _NESTED:
            return f"to_json({cell.column})::text"
        if cell.type in ("NUMERIC", "FLOAT4", "FLOAT8"):
            # Spelled as the dataset's text is read, where 12.000 might be twelve thousand.
            point = sql.literal(self.table.decimal or ".")
            return f"replace(regexp_replace({cell.column}::text, '[.]0+$', ''), '.', {point})"
        return f"{cell.column}::text"

    def _decoded(self, column: Sequence[Any]) -> Sequence[str | None]:
        """A SQL_ASCII database knows no encoding, and gives bytes. One that doesn't fit is kept, spelled `\\xe9`."""
        if self.connection.info.encoding != "ascii":
            return column
        return [None if v is None else v.decode(self.table.encoding or "utf-8", "backslashreplace") for v in column]
