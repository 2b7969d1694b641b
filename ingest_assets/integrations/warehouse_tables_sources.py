"""Copying a table's rows out of a DuckDB file or PostgreSQL, exactly and in bounded memory."""

import csv
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.errors import IngestError, first_line
from ingest_assets.intake.values import Cell
from ingest_assets.settings import WarehouseTable
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.engine import duckdb_config, prepare
from ingest_assets.warehouse.home import Home

if TYPE_CHECKING:
    import psycopg

ROWS_IN_A_FETCH = 10_000
# DuckDB's names for the PostgreSQL types by which rows can be picked.
_POSTGRES_TYPES = {"int4": "INTEGER", "int8": "BIGINT", "timestamptz": "TIMESTAMP WITH TIME ZONE"}
_POSTGRES_SETTINGS = {"timezone": "UTC", "datestyle": "ISO", "extra_float_digits": "3", "lock_timeout": "30s"}


class Source(Protocol):
    def cells(self) -> list[Cell]:
        """The table's columns."""

    def copy(self, condition: str, target: Path) -> None:
        """Writes the rows that meet the condition as Parquet, with the columns named c0, c1, ..."""


def open_source(home: Home, table: WarehouseTable) -> AbstractContextManager[Source]:
    """Whatever goes wrong in the database comes out as an IngestError that holds no password."""
    url = table.url.get_secret_value()
    # A dot separates the schema from the table, unless it stands in double quotes.
    relation = ".".join(map(sql.identifier, next(csv.reader(table.table.splitlines(), delimiter="."), [""])))
    if re.match(r"postgres.*://", url):
        return _open_postgres(url, relation, table.decimal or ".")
    return _open_duckdb(home, url, relation)


@contextmanager
def _open_duckdb(home: Home, url: str, relation: str) -> Iterator[Source]:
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
def _open_postgres(url: str, relation: str, point: str) -> Iterator[Source]:
    import psycopg

    from ingest_assets.integrations import postgres

    try:
        with postgres.connect(url, "url") as connection:
            connection.execute("set transaction read only")
            for setting in _POSTGRES_SETTINGS.items():
                connection.execute("select set_config(%s, %s, true)", setting)
            yield _Postgres(connection, relation, point)
    except psycopg.Error as error:
        raise IngestError(f"PostgreSQL: {postgres.cause(error, url)}") from None


@dataclass(frozen=True)
class _Postgres:
    connection: "psycopg.Connection[Any]"
    relation: str
    point: str

    def cells(self) -> list[Cell]:
        described = self.connection.execute(f"select * from {self.relation} limit 0").description or []
        types = [re.sub(r"\(.*\)", "", column.type_display) for column in described]
        return [
            Cell(sql.identifier(column.name), _POSTGRES_TYPES.get(type, type.upper()), column.name)
            for column, type in zip(described, types, strict=True)
        ]

    def copy(self, condition: str, target: Path) -> None:
        """As text, the one form that is exact for every type."""
        values = [self._text(cell) for cell in self.cells()]
        schema = pa.schema((f"c{index}", pa.string()) for index in range(len(values)))
        # A named cursor keeps the result on the server.
        with self.connection.cursor("rows") as cursor, pq.ParquetWriter(target, schema) as writer:
            cursor.execute(f"select {', '.join(values)} from {self.relation} where {condition}")
            while rows := cursor.fetchmany(ROWS_IN_A_FETCH):
                writer.write_batch(pa.record_batch(list(zip(*rows, strict=True)), schema=schema))

    def _text(self, cell: Cell) -> str:
        if cell.type.endswith("]"):
            return f"to_json({cell.column})::text"
        if cell.type in ("NUMERIC", "FLOAT4", "FLOAT8"):
            # Spelled as the dataset's text is read, where 12.000 might be twelve thousand.
            return f"replace(regexp_replace({cell.column}::text, '[.]0+$', ''), '.', {sql.literal(self.point)})"
        return f"{cell.column}::text"
