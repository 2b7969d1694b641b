"""A README table: the typed rows of all its files, side by side, and its likely key."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ingest_assets.intake.records import Description
from ingest_assets.intake.sources import Source
from ingest_assets.names import name_key
from ingest_assets.outputs import Column
from ingest_assets.tables import schema
from ingest_assets.tables.matching.spellings import Header
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import link, parts
from ingest_assets.warehouse.sql import Connection

if TYPE_CHECKING:
    from ingest_assets.warehouse.staged import Staged

MOST_KEY_COLUMNS = 4
EXPANDED = "In the file, but not in the README."
_UNIT = re.compile(r"\s*[(\[{].*[)\]}]$")

Columns = tuple[Column, ...]


def describe(sources: Sequence[Source]) -> Description:
    """What the newest file's README says, with each column of any file once."""
    return _merged(sources)[0]


def _merged(sources: Sequence[Source]) -> tuple[Description, dict[Columns, list[Column]]]:
    """Also gives, for each list of columns that a file has, the table's columns that they go to."""
    # By path, so that the order of arrival decides no name.
    ordered = sorted(sources, key=lambda source: (source.version.readmes != sources[-1].version.readmes, source.path))
    descriptions = [source.typed.description for source in ordered if source.typed.description]
    columns: list[Column] = []
    targets = {}
    for own in dict.fromkeys(tuple(description.columns) for description in descriptions):
        wanted = [schema.Column(name=c.name, other_name=_other_name(c, columns[i : i + 1])) for i, c in enumerate(own)]
        places = Header([column.name for column in columns]).positions(wanted)
        targets[own] = [column if at is None else columns[at] for column, at in zip(own, places, strict=True)]
        columns += [column for column, at in zip(own, places, strict=True) if at is None]
    return descriptions[0].model_copy(update={"columns": columns}), targets


def _other_name(column: Column, in_its_place: list[Column]) -> str:
    """One README line gives `depth` or `depth (m)`, as each file's header has it."""
    for other in in_its_place:
        short, long = sorted((column.name, other.name), key=len)
        if column.description == other.description != EXPANDED and _UNIT.fullmatch(long.removeprefix(short)):
            return other.name
    return ""


def properties(description: Description) -> str:
    """The option that writes the README's words into a Parquet file."""
    texts = {"title": description.title, "description": description.text}
    texts |= {f"column.{column.name}": column.description for column in description.columns}
    pairs = ", ".join(f"{sql.literal(key)}: encode({sql.literal(text)})" for key, text in texts.items())
    return f"kv_metadata {{{pairs}}}"


def table_rows(files: list[Path], columns: Sequence[Column], *also: str) -> str:
    if not files:
        return sql.no_rows(columns)
    # A column that only a file without rows has is in none of the Parquet files.
    stored = f"select * from {sql.parquet(files, 'hive_partitioning = false, union_by_name = true')}"
    names = ", ".join([*(sql.identifier(column.name) for column in columns), *also])
    return f"select {names} from ({sql.no_rows(columns)} union all by name {stored})"


def assemble(home: Home, sources: Sequence[Source], connection: Connection) -> "Staged":
    # It imports DuckDB, and a run with nothing to do uses `describe`.
    from ingest_assets.warehouse.staged import Staged

    folder, (table, targets) = home.stage(), _merged(sources)
    for index, source in enumerate(sources):
        typed, own = home.typed / source.typed.key, source.typed.description
        assert own
        renamed = own.model_copy(update={"columns": targets[tuple(own.columns)]})
        for part in parts(typed):
            target = folder / part.parent.relative_to(typed) / f"{index:05}-{part.name}"
            if renamed == own:
                link(part, target)
            else:
                target.parent.mkdir(exist_ok=True)
                names = ", ".join(sql.identifier(column.name) for column in renamed.columns)
                sql.write(connection, f"from {sql.parquet([part])} as typed ({names})", target, properties(renamed))
    rows = sql.count(connection, parts(folder))
    if rows < 2:
        return Staged(folder, rows)
    sql.define(connection, table_rows=table_rows(parts(folder), table.columns, "_file"))
    return Staged(folder, rows, _likely_key(connection, table.columns, rows))


def _likely_key(connection: Connection, columns: list[Column], rows: int) -> dict[str, object]:
    """Of the columns with no NULL: an id, or else the fewest leading ones, that no single file repeats."""
    counts = ", ".join(f"count({sql.identifier(column.name)})" for column in columns)
    [filled] = sql.rows(connection, f"select {counts} from table_rows")
    whole = [column for column, count in zip(columns, filled, strict=True) if count == rows]
    ids = [[c] for c in whole if name_key(c.name).endswith(("id", "key", "code")) and c.type != "DOUBLE"]
    widest = min(MOST_KEY_COLUMNS, len(whole), max(len(columns) - 1, 1))
    for key in [*ids[:MOST_KEY_COLUMNS], *(whole[:width] for width in range(1, widest + 1))]:
        values = ", ".join(sql.identifier(column.name) for column in key)
        query = f"select count(distinct row(_file, {values})), count(distinct row({values})) from table_rows"
        [(within_files, overall)] = sql.rows(connection, query)
        if within_files == rows:
            return {"key": [column.name for column in key], "key_repeats": rows - overall}
    return {}
