"""A README table: the typed rows of all its files, side by side, and its likely key."""

import re
from collections.abc import Sequence
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.columns import Column, name_key
from ingest_assets.core.sql import Connection
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.landing.records import Description
from ingest_assets.readme_tables import schema
from ingest_assets.readme_tables.matching.spellings import Header
from ingest_assets.readme_tables.unique_rows import keep_unique_rows
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged, link, parts

MOST_KEY_COLUMNS = 4
EXPANDED = "In the file, but not in the README."
_UNIT = re.compile(r"\s*[(\[{].*[)\]}]$")

Columns = tuple[Column, ...]


def describe(files: Sequence[LoadedFile]) -> Description:
    """What the newest file's README says, with each column of any file once."""
    return _merged(files)[0]


def _merged(files: Sequence[LoadedFile]) -> tuple[Description, dict[Columns, list[Column]]]:
    """Also gives, for each list of columns that a file has, the table's columns that they go to."""
    # By path, so that the order of arrival decides no name.
    ordered = sorted(files, key=lambda file: (file.version.readmes != files[-1].version.readmes, file.path))
    descriptions = [file.typed.description for file in ordered if file.typed.description]
    columns: list[Column] = []
    targets = {}
    for own in dict.fromkeys(tuple(description.columns) for description in descriptions):
        wanted = [
            schema.Described(name=c.name, other_name=_other_name(c, columns[i : i + 1])) for i, c in enumerate(own)
        ]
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


def assemble(home: Home, files: Sequence[LoadedFile], connection: Connection) -> Staged:
    """Links the files' typed rows into one folder, under the table's column names."""
    folder, (table, targets) = home.stage(), _merged(files)
    origins: dict[Path, LoadedFile] = {}
    for index, file in enumerate(files):
        typed, own = home.typed / file.typed.key, file.typed.description
        assert own
        renamed = own.model_copy(update={"columns": targets[tuple(own.columns)]})
        for part in parts(typed):
            target = folder / part.parent.relative_to(typed) / f"{index:05}-{part.name}"
            origins[target] = file
            if renamed == own:
                link(part, target)
            else:
                target.parent.mkdir(exist_ok=True)
                names = ", ".join(sql.identifier(column.name) for column in renamed.columns)
                sql.write(connection, f"from {sql.parquet([part])} as typed ({names})", target, properties(renamed))
    if origins and (key := home.settings.section_of(files[0].typed.dataset).unique_key):
        outdated = keep_unique_rows(connection, table, key, origins, properties(table))
        return Staged(folder, sql.count(connection, parts(folder)), {"key": key, "outdated": outdated})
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
