"""Reading the columns that `keep` names, as their README types."""

from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values.cells import Cell
from ingest_assets.formats.values.reader import ValueReader, Wanted

_WANTED: dict[str, Wanted] = {"BIGINT": "integer", "BOOLEAN": "boolean", "DATE": "date", "TIMESTAMP": "time"}


def read_kept(reader: ValueReader, cell: Cell, type: str, alias: str) -> tuple[str, list[Fault]]:
    """SQL for the cell's value, which the caller names `alias`, and the fault that lists a cell that gives none."""
    if type == "VARCHAR":
        return reader.text(cell), []
    wanted = _WANTED.get(type, "number")
    if wanted == "time":
        value = reader.time(cell).instant
    elif wanted == "number":
        value = reader.number(cell, type)
    else:
        value = {"integer": reader.integer, "boolean": reader.boolean, "date": reader.date}[wanted](cell)
    return f"({value})::{type}", [rejects.unreadable(reader, cell, alias, wanted)]
