"""The landed copy of a file: its values as delivered, in Parquet, with their line numbers.

This is stored state, so a new field needs a default, and any other change a new format version.
"""

from pathlib import Path

from pydantic import BaseModel

from ingest_assets.core import sql


class Landed(BaseModel, frozen=True):
    """What a landed Parquet file holds. Its first columns are the delivered ones, in their order."""

    columns: list[str]
    types: list[str]  # DuckDB's names; VARCHAR throughout for CSV
    rows: int
    # Set where row n is on line first_line + n and every row is whole. Otherwise the file ends with
    # the columns _line, _fault, _short and _text.
    first_line: int | None
    # CSV columns that are stored as BIGINT. Where that is not the text as delivered, a last column _oddN holds it.
    packed: list[int] = []
    warnings: list[str] = []  # what had to be assumed to read the file


def landed_rows(paths: list[Path], landed: Landed, internals: bool = False) -> str:
    """A query over landed copies of one layout.

    It gives the delivered columns as c0, c1, ..., so that no name from a file reaches SQL, and then:
    _line, on which the row starts; _fault, why the row is not a whole record, or NULL; _short, true if
    its only fault is too few fields; _text, a faulty row as written; and _copy, the index into `paths`.
    `internals` adds _row, which orders the rows of one line, and each packed column as stored: c0_integer and c0_odd.
    """
    names = [f"c{index}" for index in range(len(landed.columns))]
    cells = [f"coalesce(_odd{i}, {c}::varchar) as {c}" if i in landed.packed else c for i, c in enumerate(names)]
    cells += [f"landed.c{i} as c{i}_integer, _odd{i} as c{i}_odd" for i in landed.packed if internals]
    cells += [f"{'file_row_number' if landed.first_line is None else '0::bigint'} as _row"] if internals else []
    if landed.first_line is None:
        marks = "_line, _fault, _short, _text"
    else:
        marks = (
            f"file_row_number + {landed.first_line} as _line, "
            "null::varchar as _fault, false as _short, null::varchar as _text"
        )
    copies = f"{sql.parquet(paths)} as landed ({', '.join(names)})"
    return f"select {', '.join(cells)}, {marks}, file_index as _copy from {copies}"
