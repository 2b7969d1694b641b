"""Reading ids of either kind, and keeping the text that each key stands for."""

from pathlib import Path

from ingest_assets.core import ids, sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.ids import source_id_sql
from ingest_assets.core.kinds import Role
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection, let
from ingest_assets.formats.values.cells import Cell
from ingest_assets.formats.values.reader import ValueReader

ROLES: tuple[Role, ...] = ("customer", "item")


def is_text(settings: Settings, role: Role) -> bool:
    return (settings.customer_ids if role == "customer" else settings.item_ids) == "text"


def keys_file(role: str) -> str:
    """Beside a file's typed rows, with the columns id_key and source_id."""
    return f"_{role}_keys.pq"


def id_text(reader: ValueReader, cell: Cell, options: Dataset) -> str:
    """SQL for a cell's text id."""
    if cell.is_numeric and not cell.is_integer:
        return f"({ValueReader.id(reader, cell)})::varchar"
    text = cell.written
    # Most ids need neither trimming nor the loss of a `.0`, and this tells so at little cost.
    is_clean = f"{text} between '!' and '~' and {text}[-1] between '!' and '~' and not ends_with({text}, '.0')"
    cleaned = f"case when {is_clean} then {text} else {let('_id', cell.trimmed, source_id_sql('_id'))} end"
    return f"case when {reader.text(cell)} is not null then {cleaned} end" if options.null_values else cleaned


def list_ids(connection: Connection, reader: ValueReader, cell: Cell, options: Dataset, role: Role) -> bool:
    """Defines `ROLE_ids`, with each `source_id` of `usable_rows` once. Returns whether all are just as written."""
    table, text = f"written_{role}_ids", id_text(reader, cell, options)
    connection.execute(f"create or replace temp table {table} as select distinct {cell.column} from usable_rows")
    as_written = not sql.rows(connection, f"from {table} where ({text}) is distinct from {cell.written} limit 1")
    source_ids = f"{cell.written} as source_id" if as_written else f"distinct {text} as source_id"
    sql.define(connection, **{f"{role}_ids": f"select {source_ids} from {table}"})
    return as_written


def write_keys(connection: Connection, texts: str, folder: Path, role: Role) -> None:
    """`texts` is a query with each source_id once."""
    query = f"select {ids.id_key_sql('source_id')} as id_key, source_id from ({texts}) where source_id is not null"
    sql.write(connection, query, folder / keys_file(role), f"{sql.NO_DICTIONARIES}, {sql.ANY_ORDER}")
