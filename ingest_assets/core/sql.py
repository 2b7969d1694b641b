"""Running the SQL files, and the only two ways in which text is put into SQL."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from pydantic_core import to_json

from ingest_assets.core.columns import Column

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# A name only, so that a run with nothing to do never imports DuckDB.
Connection: TypeAlias = "DuckDBPyConnection"

PARQUET = "format parquet, compression zstd, compression_level 1"
# Version 2 packs integers quicker and smaller, but gives floats an encoding that Spark 4.0 can't read.
# That holds for a column of only NULLs too. Either option spares `write` a look at the query's types.
FLOATS, NO_FLOATS = "parquet_version v1", "parquet_version v2"
# Building a dictionary of ids or times takes long, and is then given up or saves little.
NO_DICTIONARIES, FEW_DICTIONARIES = "dictionary_size_limit 64", "dictionary_size_limit 4096"
ANY_ORDER = "preserve_order false"


def identifier(name: str) -> str:
    """A column's, view's or schema's name, quoted."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """Text as an SQL string, for views and comments, where DuckDB binds no parameters."""
    return "'" + str(value).replace("\0", "").replace("'", "''") + "'"


def literals(values: Iterable[object]) -> str:
    return "[" + ", ".join(map(literal, values)) + "]"


def let(name: str, value: str, body: str) -> str:
    """`body`, with `value` computed once as `name`. Inside a CASE, DuckDB computes every mention anew."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"


def exact(path: Path) -> str:
    """The pattern that matches just this path: DuckDB reads every path as a glob."""
    return str(path).replace("[", "[[]").replace("*", "[*]").replace("?", "[?]")


def parquet(paths: Iterable[Path], options: str = "hive_partitioning = false") -> str:
    """A table of the rows in exactly these files."""
    return f"read_parquet({literals(map(exact, paths))}, {options})"


def by_day(patterns: Iterable[str]) -> str:
    """A query for files named `dt=DAY/*` or `*dt=DAY.*`, with `dt`. A filter on `dt` skips the other days' files.

    DuckDB's Hive partitioning would take the first `dt=` of a path, which may be above the home.
    """
    files = f"read_parquet({literals(patterns)}, hive_partitioning = false, filename = true)"
    return f"select * exclude (filename), regexp_extract(filename, 'dt=([^/.]+)[/.][^/]+$', 1)::date as dt from {files}"


def no_rows(columns: Iterable[Column]) -> str:
    """A query with these columns and no rows."""
    return f"select {', '.join(f'null::{c.type} as {identifier(c.name)}' for c in columns)} where false"


@cache
def statement(name: str) -> str:
    """The text of a step: `events/type_events` is events/sql/type_events.sql."""
    folder, step = name.split("/")
    return files(f"ingest_assets.{folder}").joinpath("sql", f"{step}.sql").read_text(encoding="utf-8")


def define(connection: Connection, **views: str) -> None:
    """Names the sources that a step's import CTEs select from."""
    for name, query in views.items():
        connection.execute(f"create or replace temp view {identifier(name)} as {query}")


def rows(connection: Connection, query: str, **parameters: object) -> list[tuple[Any, ...]]:
    return connection.execute(query, parameters).fetchall()


def records(connection: Connection, query: str, **parameters: object) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def keep(connection: Connection, table: str, step: str, **parameters: object) -> int:
    """Runs a step into a temporary table, and returns how many rows it gave."""
    return int(rows(connection, f"create or replace temp table {table} as {statement(step)}", **parameters)[0][0])


def write(connection: Connection, query: str, target: Path, options: str = "", **parameters: object) -> int:
    """Writes a query's rows as Parquet, and returns how many there were."""
    version = (
        "" if FLOATS in options or NO_FLOATS in options or _has_floats(connection, query, parameters) else NO_FLOATS
    )
    settings = ", ".join(filter(None, (PARQUET, version, options)))
    return int(rows(connection, f"copy ({query}\n) to {literal(target)} ({settings})", **parameters)[0][0])


def _has_floats(connection: Connection, query: str, parameters: dict[str, object]) -> bool:
    columns = rows(connection, f"describe ({query}\n)", **parameters)
    return any(re.search(r"\b(?:DOUBLE|FLOAT)\b", column[1]) for column in columns)


def count(connection: Connection, paths: list[Path]) -> int:
    """The rows in these Parquet files, from their footers."""
    footers = f"select sum(num_rows) from parquet_file_metadata({literals(map(exact, paths))})"
    return int(rows(connection, footers)[0][0]) if paths else 0


def store(connection: Connection, table: str, columns: Sequence[Column], values: Sequence[Sequence[object]]) -> str:
    """Makes a table of these rows, and returns a query for it. JSON is far quicker than binding each row."""
    cells = ", ".join(f"cells[{i + 1}]::{c.type} as {identifier(c.name)}" for i, c in enumerate(columns))
    parsed = """select unnest(from_json($rows, '[["varchar"]]')) as cells"""
    connection.execute(f"create table {table} as select {cells} from ({parsed})", {"rows": to_json(values).decode()})
    return f"select * from {table}"
