"""A README table: the typed rows of all its files, side by side, and its likely key."""

from collections.abc import Sequence
from pathlib import Path

from ingest_assets.intake.records import Description
from ingest_assets.intake.sources import Source
from ingest_assets.names import name_key
from ingest_assets.outputs import Column
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import link, parts
from ingest_assets.warehouse.sql import Connection
from ingest_assets.warehouse.staged import Staged

MOST_KEY_COLUMNS = 4


def describe(sources: Sequence[Source]) -> Description:
    """The newest file's description, with the columns that only older files have after its own."""
    descriptions = [source.typed.description for source in reversed(sources) if source.typed.description]
    columns: dict[str, Column] = {}
    for description in [descriptions[0], *reversed(descriptions)]:
        for column in description.columns:
            columns.setdefault(column.name.lower(), column)
    return descriptions[0].model_copy(update={"columns": list(columns.values())})


def table_rows(files: list[Path], columns: Sequence[Column], *also: str) -> str:
    if not files:
        return sql.no_rows(columns)
    # A column that only a file without rows has is in none of the Parquet files.
    stored = f"select * from {sql.parquet(files, 'hive_partitioning = false, union_by_name = true')}"
    names = ", ".join([*(sql.identifier(column.name) for column in columns), *also])
    return f"select {names} from ({sql.no_rows(columns)} union all by name {stored})"


def assemble(home: Home, sources: Sequence[Source], connection: Connection) -> Staged:
    folder = home.stage()
    for index, source in enumerate(sources):
        typed = home.typed / source.typed.key
        for part in parts(typed):
            link(part, folder / part.parent.relative_to(typed) / f"{index:05}-{part.name}")
    rows = sql.count(connection, parts(folder))
    if rows < 2:
        return Staged(folder, rows)
    columns = describe(sources).columns
    sql.define(connection, table_rows=table_rows(parts(folder), columns, "_file"))
    return Staged(folder, rows, _likely_key(connection, columns, rows))


def _likely_key(connection: Connection, columns: list[Column], rows: int) -> dict[str, object]:
    """An id column, or else the fewest leading columns, that no single file repeats."""
    ids = [[c] for c in columns if name_key(c.name).endswith(("id", "key", "code")) and c.type != "DOUBLE"]
    leading = [columns[:width] for width in range(1, min(MOST_KEY_COLUMNS, max(len(columns) - 1, 1)) + 1)]
    for key in [*ids[:MOST_KEY_COLUMNS], *leading]:
        names = [sql.identifier(column.name) for column in key]
        values, whole = ", ".join(names), " and ".join(f"{name} is not null" for name in names)
        query = f"select count(distinct row(_file, {values})), count(distinct row({values})) from table_rows"
        [(within_files, overall)] = sql.rows(connection, f"{query} where {whole}")
        if within_files == rows:
            return {"key": [column.name for column in key], "key_repeats": rows - overall}
    return {}
