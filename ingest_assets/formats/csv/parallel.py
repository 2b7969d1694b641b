"""The fast reader: one parallel DuckDB COPY, kept only if every line proves to be one whole row.

The last lines are read exactly as well, so a footer or a cut-off line doesn't slow down the rest.
"""

import os
from collections import deque
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np

from ingest_assets.core import sql
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv import footer, row_by_row
from ingest_assets.formats.csv.dialect import Dialect
from ingest_assets.formats.csv.layout import Layout
from ingest_assets.formats.csv.records import records
from ingest_assets.formats.csv.rows import Fitter, Row
from ingest_assets.formats.landed import Landed, landed_rows
from ingest_assets.formats.text import Text

TAIL_LINES = 10 * limits.FOOTER_ROWS
DELIMITER_BYTES = 4  # the most that DuckDB takes
WITNESSES = 3
GROUP_ROWS, GROUP_BYTES = 122_880, 64 * limits.MEGABYTE


def read_in_parallel(
    connection: sql.Connection, text: Text, layout: Layout, target: Path, scratch: Path
) -> Landed | None:
    """None if the file needs the exact reader."""
    fitter = Fitter(layout)
    if layout.unnamed or not layout.sample or fitter.above_header() or not _duckdb_takes(layout.dialect):
        return None
    # The head is fitted for what it shows of the quoting, and for a row of units.
    start = [row for row in list(fitter.rows(layout.sample))[:1] if row.record.line == layout.units_line]
    if start:
        layout = replace(layout, first_line=layout.first_line + 1, sample=layout.sample[1:])
        if start[0].record.line != layout.first_line - 1 or start[0].record.spans_lines:
            return None
    line_count, size, tail = _survey(text, layout)
    tail_line = line_count - len(tail) + 1
    try:
        rows = list(fitter.rows(records(map(bytes.decode, tail), layout.dialect, tail_line)))
    except Refused:  # the tail may start inside quotes
        return None
    if len(rows) <= (layout.options.footer_rows or 0):
        return None
    rows = footer.with_footer_marked(rows, layout)
    whole = _leading_whole_rows(rows, tail_line)
    body_rows = tail_line + whole - layout.first_line
    if not whole or fitter.unnamed_with_data:
        return None

    body = text.file.path
    # DuckDB's globs take a backslash for a separator, and its paths must be valid UTF-8.
    if whole < len(tail) or not text.is_utf8 or "\\" in str(body) or not str(body).isprintable():
        body = text.copy_to(scratch / "body.csv").file.path
        os.truncate(body, size - sum(map(len, tail[whole:])))
    rest = rows[whole:]
    copy = scratch / "body.parquet" if start or rest else target
    packed = _integer_ids(layout)
    query = _packing(_query(body, layout, fitter), len(layout.kept), packed)
    # A row group is held in memory whole, so long rows get small ones.
    group_rows = max(1, min(GROUP_ROWS, GROUP_BYTES * line_count // size))
    options = f"use_tmp_file false, row_group_size {group_rows}, {sql.FEW_DICTIONARIES}"
    try:
        if sql.write(connection, query, copy, options) != body_rows:
            return None
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return None
    types = ["VARCHAR"] * len(layout.kept)
    warnings = [*fitter.warnings, *footer.warnings(footer.guessed_lines(rest))]
    landed = Landed(
        columns=layout.columns,
        types=types,
        rows=body_rows,
        first_line=layout.first_line,
        packed=packed,
        warnings=warnings,
    )
    if not (start or rest):
        return landed
    above, below = scratch / "start.parquet", scratch / "end.parquet"
    row_by_row.write(iter([start]), layout, above)
    row_by_row.write(iter([rest]), layout, below)
    numbered = f"select * exclude (_copy) from ({landed_rows([copy], landed)})"
    count = sql.write(
        connection, f"from {sql.parquet([above])} union all {numbered} union all from {sql.parquet([below])}", target
    )
    return landed.model_copy(update={"rows": count, "first_line": None, "packed": []})


def _duckdb_takes(dialect: Dialect) -> bool:
    is_short = len(dialect.delimiter.encode()) <= DELIMITER_BYTES and (dialect.quote + dialect.escape).isascii()
    # It escapes nothing outside quotes, and misses a long delimiter that starts inside a false start of itself.
    starts_once = dialect.delimiter[0] not in dialect.delimiter[1:] or len(set(dialect.delimiter)) == 1
    return is_short and starts_once and bool(dialect.quote or not dialect.escape)


def _survey(text: Text, layout: Layout) -> tuple[int, int, list[bytes]]:
    """The number of lines, the size as UTF-8, and the last lines below the header."""
    count = size = 0
    last: deque[bytes] = deque(maxlen=3)
    for block in text.blocks():
        count += _count_line_ends(block)
        size += len(block)
        last.append(block)
    count += not last[-1].endswith((b"\n", b"\r"))
    wanted = min(TAIL_LINES + (layout.options.footer_rows or 0), count - layout.first_line + 1)
    return count, size, b"".join(last).splitlines(keepends=True)[-wanted:]


def _count_line_ends(block: bytes) -> int:
    codes = np.frombuffer(block, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in block:
        returns = codes == ord("\r")
        returns[:-1] &= ~ends[1:]
        ends |= returns
    return int(np.count_nonzero(ends))


def _leading_whole_rows(rows: list[Row], first_line: int) -> int:
    for index, row in enumerate(rows):
        if row.fault or row.record.line != first_line + index or row.record.spans_lines:
            return index
    return len(rows)


def _integer_ids(layout: Layout) -> list[int]:
    """Casting ids as they are parsed costs next to nothing, and spares typing two passes over their text."""
    first = layout.sample[0].cells
    return [
        index
        for index, (name, field) in enumerate(zip(layout.columns, layout.kept, strict=True))
        if name.lower().endswith("id") and field < len(first) and first[field].isdecimal()
    ]


def _packing(rows: str, width: int, packed: list[int]) -> str:
    if not packed:
        return rows
    # In a subquery, since DuckDB would cast a second time inside NULLIF.
    casts = ", ".join(f"try_cast(c{index} as bigint) as id{index}" for index in packed)
    cells = ", ".join(f"id{index} as c{index}" if index in packed else f"c{index}" for index in range(width))
    odd = ", ".join(f"nullif(cast_ids.c{index}, id{index}::varchar) as _odd{index}" for index in packed)
    return f"select {cells}, {odd} from (select *, {casts} from ({rows})) as cast_ids"


def _query(body: Path, layout: Layout, fitter: Fitter) -> str:
    dialect = layout.dialect
    field_count = max(layout.width, min(len(layout.names), len(layout.sample[0].cells)))
    fields = ", ".join(f"f{field}: 'varchar'" for field in range(field_count))
    cells = ", ".join(f"f{field} as c{index}" for index, field in enumerate(layout.kept))
    return f"""
        select {cells}
        from read_csv(
            {sql.literal(sql.exact(body))}, columns = {{{fields}}}, delim = {sql.literal(dialect.delimiter)},
            quote = {sql.literal(dialect.quote)}, escape = {sql.literal(dialect.escape or dialect.quote)},
            skip = {layout.first_line - 1}, header = false, auto_detect = false,
            strict_mode = true, compression = 'none', hive_partitioning = false
        )
        where case {_doubts(fitter, field_count)} then error('not a plain row') else true end"""


def _doubts(fitter: Fitter, field_count: int) -> str:
    """The branches of a CASE that stop at what may be an empty row, a header or data under no name.

    Only a few columns are looked at, and a leading digit clears a row at almost no cost.
    """
    layout = fitter.layout

    def evidence(field: int) -> tuple[int, int]:
        values = [record.cells[field] for record in layout.sample if field < len(record.cells)]
        return sum(value[:1].isdigit() for value in values), sum(map(bool, values))

    def key(value: str) -> str:
        return rf"regexp_replace(lower(nfc_normalize({value})), '[^\pL\pM\pN]+', '', 'g')"

    witnesses = [f"f{field}" for field in sorted(layout.kept, key=evidence, reverse=True)[:WITNESSES]]
    names = f"list_transform({sql.literals(layout.columns)}, lambda name: {key('name')})"
    doubts = [f"list_contains({names}, {key(witness)})" for witness in witnesses]
    doubts.append(" and ".join(f"coalesce({key(witness)}, '') = ''" for witness in witnesses))
    doubts.append("starts_with(f0, '\N{BYTE ORDER MARK}')")
    unnamed = [
        "not regexp_full_match(f0, '[0-9]+')" if field == 0 else f"f{field} is not null"
        for field in sorted(set(range(field_count)) - set(layout.kept))
    ]
    branches = [f"when {' or '.join(unnamed)} then error('data under no name')"] if unnamed else []
    if layout.dialect.escape:  # DuckDB leaves it in an unquoted value
        escaped = sql.literal(layout.dialect.escape + layout.dialect.quote)
        found = " or ".join(f"contains(f{field}, {escaped})" for field in layout.kept)
        branches.append(f"when {found} then error('an escape outside quotes')")
    if not fitter.digits_start_names:
        branches.append(f"when {witnesses[0]} >= '0' and {witnesses[0]} < ':' then true")
    return " ".join([*branches, f"when {' or '.join(doubts)}"])
