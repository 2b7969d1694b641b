"""A delivered column, and what every way of reading one shares."""

from dataclasses import dataclass
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.ids import SPACES

# Odd cells are junk while they are at most one in this many. More are the column's own spelling.
JUNK_RATIO = 10


@dataclass(frozen=True)
class Cell:
    column: str  # the SQL name in the source view
    type: str  # DuckDB's name; VARCHAR throughout for CSV
    name: str  # the header's name, for messages
    is_packed: bool = False  # see Landed.packed

    @property
    def is_float(self) -> bool:
        return self.type in ("FLOAT", "DOUBLE")

    @property
    def is_integer(self) -> bool:
        return self.type.endswith(("INT", "INTEGER"))

    @property
    def is_numeric(self) -> bool:
        return self.is_float or self.is_integer or (self.type.startswith("DECIMAL") and self.type[-1] == ")")

    @property
    def is_temporal(self) -> bool:
        return self.type == "DATE" or (self.type.startswith("TIMESTAMP") and self.type[-1] != "]")

    @property
    def written(self) -> str:
        if self.type == "BLOB":  # as some Parquet writers store text
            return f"try(decode({self.column}))"
        return self.column if self.type == "VARCHAR" else f"({self.column}::varchar)"

    @property
    def trimmed(self) -> str:
        text = self.written
        return (
            f"case when {text} between '!' and '~' and {text}[-1] between '!' and '~' then {text} "
            f"else nullif(trim({text}, {sql.literal(SPACES)}), '') end"
        )


@dataclass(frozen=True)
class FileRows:
    """One file's rows, scanned to settle how a column is spelled."""

    connection: sql.Connection
    view: str
    null_values: tuple[str, ...]

    def is_filled(self, text: str) -> str:
        return f"not list_contains({sql.literals(self.null_values)}::varchar[], {text})"

    def has(self, condition: str) -> bool:
        query = f"select 1 from {sql.identifier(self.view)} where {condition} limit 1"
        return bool(sql.rows(self.connection, query))

    def summary(self, cell: Cell, aggregates: str, of: str = "_text") -> tuple[Any, ...]:
        """Aggregates over the filled cells, each given as `_text`, and as `_value` once read by `of`."""
        cells = f"select {cell.trimmed} as _text from {sql.identifier(self.view)}"
        filled = self.is_filled("_text")
        query = f"select {aggregates} from (select _text, {of} as _value from ({cells}) where {filled})"
        return sql.rows(self.connection, query)[0]


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {sql.literal(pattern)})"


def are_few(odd: int, total: int) -> bool:
    return odd * JUNK_RATIO <= total
