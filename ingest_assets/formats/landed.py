"""The landed copy of a file: its values as delivered, in Parquet, with their line numbers.

This is stored state, so a new field needs a default, and any other change a new format version.
"""

from collections import Counter
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from ingest_assets.core import sql

INSTANT = "TIMESTAMP WITH TIME ZONE"
# The faults of rows that are whole, but no data. Copies hold these words.
UNITS, A_TOTAL, A_NOTE = "a row of units", "a totals row", "a note below the table"
DECLARED_FOOTER = "one of the `footer_rows`"


# By a column's name, how often each way of writing a date or number occurred.
Spellings = dict[str, dict[str, int]]


class Removed(BaseModel, frozen=True):
    """The rows that were taken out of a copy for good."""

    erased: int = 0
    expired: int = 0
    blanked: int = 0  # broken rows, which stay listed
    last_day: date | None = None  # of the expired ones
    spellings: Spellings = {}
    fields: list[str] = []  # columns that `unnest` gave before, and still does if no element has them any more

    @property
    def rows(self) -> int:
        return self.erased + self.expired + self.blanked

    def __add__(self, other: "Removed") -> "Removed":
        mine, theirs = self.spellings, other.spellings
        return Removed(
            erased=self.erased + other.erased,
            expired=self.expired + other.expired,
            blanked=self.blanked + other.blanked,
            last_day=max(filter(None, (self.last_day, other.last_day)), default=None),
            spellings={name: Counter(mine.get(name)) + Counter(theirs.get(name)) for name in mine | theirs},
            fields=sorted({*self.fields, *other.fields}),
        )


# A key that it doesn't know is kept, for a migration to read.
class Landed(BaseModel, frozen=True, extra="allow"):
    """What a landed Parquet file holds. Its first columns are the delivered ones, in their order."""

    columns: list[str]
    types: list[str]  # DuckDB's names; VARCHAR throughout for CSV
    rows: int
    # Set where row n is on line first_line + n and every row is whole. Otherwise the file ends with
    # the columns _line, _fault, _short and _text.
    first_line: int | None
    has_gaps: bool = False  # first_line was set until rows were taken out, so of those columns it has only _line
    # Text columns that are stored as BIGINT. Where that is not the text as delivered, a last column _oddN holds it.
    packed: list[int] = []
    warnings: list[str] = []  # what had to be assumed to read the file
    removed: Removed = Removed()
    is_csv: bool = False
    is_json: bool = False  # then a key that no record has is no column
    instants: list[int] = []  # columns that are stored otherwise than `types` says: times with no zone, UUIDs as bytes
    footer_rows: int | None = None  # the setting with which it was read
    footer_line: int | None = None  # set once that has changed: the footer is the rows from here on, and no others

    @property
    def has_marks(self) -> bool:
        """Whether a row may be faulty as stored, or share its line with another."""
        return self.first_line is None and not self.has_gaps

    @property
    def layout(self) -> tuple[object, ...]:
        """Equal for copies that `landed_rows` can read as one."""
        lines = self.first_line, self.has_gaps, self.footer_line
        return *self.columns, *self.types, tuple(self.packed), tuple(self.instants), *lines


def with_packed_ids(rows: str, width: int, packed: list[int], marks: str) -> str:
    """A new copy's rows of text, as they are stored. `marks` names their other columns.

    Casting ids as they are parsed costs next to nothing, and spares typing two passes over their text.
    """
    if not packed:
        return rows
    # In a subquery, since DuckDB would cast a second time inside NULLIF.
    casts = ", ".join(f"try_cast(c{index} as bigint) as id{index}" for index in packed)
    cells = ", ".join(f"id{index} as c{index}" if index in packed else f"c{index}" for index in range(width))
    odd = ", ".join(f"nullif(cast_ids.c{index}, id{index}::varchar) as _odd{index}" for index in packed)
    return f"select {', '.join(filter(None, (cells, odd, marks)))} from (select *, {casts} from ({rows})) as cast_ids"


def landed_rows(paths: list[Path], landed: Landed, internals: bool = False) -> str:
    """A query over landed copies of one layout.

    It gives the delivered columns as c0, c1, ..., so that no name from a file reaches SQL, and then:
    _line, on which the row starts; _fault, why the row is not a whole record, or NULL; _short, true if
    its only fault is too few fields; _text, a faulty row as written; and _copy, the index into `paths`.
    `internals` adds _row, which orders the rows of one line, and each packed column as stored: c0_integer and c0_odd.
    """
    names = [f"c{index}" for index in range(len(landed.columns))]
    cells = [f"coalesce(_odd{i}, {c}::varchar) as {c}" if i in landed.packed else c for i, c in enumerate(names)]
    for i in landed.instants:
        # The cast takes the connection's zone, which is UTC wherever values are typed.
        is_nested = landed.types[i] != INSTANT
        cells[i] = f"c{i}::{landed.types[i]} as c{i}" if is_nested else f"timezone('UTC', c{i}::timestamp) as c{i}"
    cells += [f"landed.c{i} as c{i}_integer, _odd{i} as c{i}_odd" for i in landed.packed if internals]
    cells += [f"{'file_row_number' if landed.has_marks else '0::bigint'} as _row"] if internals else []
    line = "_line" if landed.first_line is None else f"file_row_number + {landed.first_line} as _line"
    whole = "null::varchar as _fault, false as _short, null::varchar as _text"
    marks = f"{line}, {'_fault, _short, _text' if landed.has_marks else whole}"
    copies = f"{sql.parquet(paths)} as landed ({', '.join(names)})"
    rows = f"select {', '.join(cells)}, {marks}, file_index as _copy from {copies}"
    if landed.footer_line is None:
        return rows
    footers = sql.literals([A_TOTAL, A_NOTE, DECLARED_FOOTER])
    in_footer = f"when _line >= {landed.footer_line} then {sql.literal(DECLARED_FOOTER)}"
    return with_faults(rows, len(names), f"{in_footer} when list_contains({footers}, _fault) then null")


def with_faults(rows: str, width: int, branches: str) -> str:
    """Landed rows whose `_fault` is overruled by these branches of a CASE."""
    fault, cells = f"case {branches} else stored._fault end", ", ".join(f"c{index}" for index in range(width))
    return f"""
        select * replace (
            {fault} as _fault, _short and {fault} is not distinct from stored._fault as _short,
            case when {fault} is not null then coalesce(_text, concat_ws(',', {cells})) end as _text
        ) from ({rows}) as stored"""
