"""Turning a file's bad cells and rows into the rows of `rejects`."""

from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.formats.values import Cell, ValueReader, Wanted
from ingest_assets.storage.partitions import REJECTS


@dataclass(frozen=True)
class Fault:
    """SQL for when a row has this fault, and for what to say of it."""

    condition: str
    reason: str
    column_name: str = "null"
    value: str = "_text"

    def entry(self, dropped: bool) -> str:
        return (
            f"{{'column_name': {self.column_name}::varchar, 'value': left(({self.value})::varchar, 1000), "
            f"'reason': case when {self.condition} then {self.reason} end, 'dropped': {dropped}}}"
        )


MALFORMED = Fault("_fault is not null", "_fault")


def unreadable(reader: ValueReader, cell: Cell, typed: str, wanted: Wanted) -> Fault:
    """The cell holds something, and the column `typed` got nothing from it."""
    condition = f"case when {typed} is null then {reader.is_present(cell)} else false end"
    return Fault(condition, reader.reason(cell, wanted), sql.literal(cell.name), reader.delivered(cell))


def missing(reader: ValueReader, cell: Cell, typed: str, wanted: Wanted, what: str) -> Fault:
    """The column `typed` must have a value, and has none."""
    reason = f"case when {reader.is_present(cell)} then {reader.reason(cell, wanted)} else 'no {what}' end"
    return Fault(f"{typed} is null", reason, sql.literal(cell.name), reader.delivered(cell))


def rejects_of_row(dropping: list[Fault], others: list[Fault]) -> str:
    """SQL for a row's rejects as JSON, or NULL. A dropped row is listed once, for its first fault."""
    branches = [f"when {fault.condition} then to_json([{fault.entry(True)}])" for fault in dropping]
    if others:
        entries = ", ".join(fault.entry(False) for fault in others)
        branches.append(
            f"when {' or '.join(f'({fault.condition})' for fault in others)} "
            f"then to_json(list_filter([{entries}], lambda entry: entry.reason is not null))"
        )
    return f"(case {' '.join(branches)} end)::varchar"


def write_rejects(connection: Connection, marked_rows: str, folder: Path, key: str) -> tuple[int, int]:
    """Stores the rejects of rows that have `_line` and `_rejects`. Returns all, and the dropped ones."""
    sql.define(connection, marked_rows=marked_rows)
    file = folder / REJECTS
    if not (count := sql.write(connection, sql.statement("formats/list_rejects"), file, source=key)):
        file.unlink()
        return 0, 0
    return count, sql.rows(connection, f"select count(*) from {sql.parquet([file])} where dropped")[0][0]
