"""The fast reader: one parallel DuckDB COPY, kept only if every line proves to be one whole row.

The last lines are read exactly as well, since a footer can have every field.
"""

import os
from collections import deque
from pathlib import Path

import duckdb

from ingest_assets.core import sql
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv import footer, whole_rows
from ingest_assets.formats.csv.dialect import Dialect
from ingest_assets.formats.csv.layout import Layout
from ingest_assets.formats.csv.records import FILLER, records
from ingest_assets.formats.csv.rows import Fitter, Row
from ingest_assets.formats.csv.scan import Scan, is_scannable
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.text import Text

TAIL_LINES = 10 * limits.FOOTER_ROWS
DELIMITER_BYTES = 4  # the most that DuckDB takes


def read_in_parallel(
    connection: sql.Connection, text: Text, layout: Layout, target: Path, scratch: Path
) -> Landed | None:
    """None if the file needs another reader."""
    fitter = Fitter(layout)
    if layout.unnamed or not layout.sample or fitter.above_header() or not _duckdb_takes(layout.dialect):
        return None
    # The head is fitted for what it shows of the quoting.
    list(fitter.rows(layout.sample))
    if layout.units_line or layout.options.footer_rows or not (survey := _survey(text, layout)):
        return None
    line_count, size, tail = survey
    tail_line = line_count - len(tail) + 1
    try:
        rows = list(fitter.rows(records(map(bytes.decode, tail), layout.dialect, tail_line)))
    except Refused:  # the tail may start inside quotes
        return None
    if not rows or fitter.unnamed_with_data or not _are_whole(footer.with_footer_marked(rows, layout), tail_line):
        return None

    body, body_rows = text.file.path, tail_line + len(rows) - layout.first_line
    if len(rows) < len(tail) or not text.is_utf8 or not sql.can_name(body):
        body = text.copy_to(scratch / "body.csv").file.path
        os.truncate(body, size - sum(map(len, tail[len(rows) :])))
    packed = whole_rows.integer_ids(layout)
    query = whole_rows.query(_table(body, layout), fitter, packed)
    try:
        if sql.write(connection, query, target, whole_rows.write_options(size / line_count)) != body_rows:
            return None
    except (duckdb.InvalidInputException, duckdb.ConversionException):
        return None
    return Landed(
        columns=layout.columns,
        types=["VARCHAR"] * len(layout.kept),
        rows=body_rows,
        first_line=layout.first_line,
        packed=packed,
        warnings=fitter.warnings,
    )


def _duckdb_takes(dialect: Dialect) -> bool:
    is_short = len(dialect.delimiter.encode()) <= DELIMITER_BYTES and (dialect.quote + dialect.escape).isascii()
    # It escapes nothing outside quotes, and misses a long delimiter that starts inside a false start of itself.
    starts_once = dialect.delimiter[0] not in dialect.delimiter[1:] or len(set(dialect.delimiter)) == 1
    return is_short and starts_once and bool(dialect.quote or not dialect.escape)


def _survey(text: Text, layout: Layout) -> tuple[int, int, list[bytes]] | None:
    """The number of lines, the size as UTF-8, and the last lines below the header. None once a fault shows."""
    dialect, fields = layout.dialect, whole_rows.field_count(layout)
    can_judge = is_scannable(dialect)
    count = size = 0
    last: deque[bytes] = deque(maxlen=3)
    for block in text.blocks():
        last.append(block)
        size += len(block)
        if count < layout.first_line - 1:
            above = block.splitlines(keepends=True)[: layout.first_line - 1 - count]
            count, block = count + len(above), block[sum(map(len, above)) :]
        if dialect.escape and _has_lone_escape(block, dialect):
            return None
        scan = Scan(block, dialect if can_judge else Dialect(",", ""))
        if can_judge and not scan.seems_tidy(fields):
            # Empty rows at the end are no fault, and nor is a last line with no end.
            before_last_row = block[: block.rstrip(FILLER.encode()).rfind(b"\n") + 1]
            if not Scan(before_last_row, dialect).seems_tidy(fields):
                return None
        count += scan.line_ends
    count += not last[-1].endswith((b"\n", b"\r"))
    wanted = min(TAIL_LINES, count - layout.first_line + 1)
    return count, size, b"".join(last).splitlines(keepends=True)[-wanted:]


def _has_lone_escape(block: bytes, dialect: Dialect) -> bool:
    """DuckDB would drop the backslash of "C:\\temp"."""
    escape = dialect.escape.encode()
    unpaired = block.replace(2 * escape, b"")
    return unpaired.count(escape) > unpaired.count(escape + dialect.quote.encode())


def _are_whole(rows: list[Row], first_line: int) -> bool:
    return not any(
        row.fault or row.record.line != line or row.record.spans_lines for line, row in enumerate(rows, first_line)
    )


def _table(body: Path, layout: Layout) -> str:
    dialect = layout.dialect
    fields = ", ".join(f"f{field}: 'varchar'" for field in range(whole_rows.field_count(layout)))
    return f"""read_csv(
        {sql.literal(sql.exact(body))}, columns = {{{fields}}}, delim = {sql.literal(dialect.delimiter)},
        quote = {sql.literal(dialect.quote)}, escape = {sql.literal(dialect.escape or dialect.quote)},
        skip = {layout.first_line - 1}, header = false, auto_detect = false,
        strict_mode = true, compression = 'none', hive_partitioning = false
    )"""
