"""Reading a column as a README type: a table's, or one that `keep` names."""

from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values.cells import Cell
from ingest_assets.formats.values.reader import ValueReader, Wanted

_WANTED: dict[str, Wanted] = {"BIGINT": "integer", "BOOLEAN": "boolean", "DATE": "date", "TIMESTAMP": "time"}


def wanted_for(type: str | None) -> Wanted | None:
    """What the cells of a column of this DuckDB type are read as; None for text."""
    return _WANTED.get(type, "number") if type and type != "VARCHAR" else None


def read_as(reader: ValueReader, cell: Cell, type: str, alias: str) -> tuple[str, list[Fault]]:
    """SQL for the cell's value, which the caller names `alias`, and the fault that lists a cell that gives none."""
    if not (wanted := wanted_for(type)):
        return reader.text(cell), []
    if wanted == "time":
        value = reader.time(cell).instant
    elif wanted == "number":
        value = reader.number(cell, type)
    else:
        value = {"integer": reader.integer, "boolean": reader.boolean, "date": reader.date}[wanted](cell)
    return f"({value})::{type}", [rejects.unreadable(reader, cell, alias, wanted)]
