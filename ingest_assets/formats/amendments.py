"""Correcting how a landed copy is read, where its file can't be read again. The copy's bytes stay as they are."""

from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.formats.csv import footer, row_names, units
from ingest_assets.formats.csv.dialect import Dialect
from ingest_assets.formats.csv.records import DELIMITERS, records
from ingest_assets.formats.int96 import with_instants
from ingest_assets.formats.landed import A_NOTE, A_TOTAL, EDITION, Landed, landed_rows
from ingest_assets.formats.limits import HEAD_LINES

_ODD_QUOTING = r'[\r\n]|\\"'
_GARBLED = r"[\x{a1}-\x{17e}\x{2013}-\x{2122}]{2}"  # Western text seldom has two such characters in a row


def brought_up_to_date(
    connection: sql.Connection, copy: Path, landed: Landed, options: Dataset, is_csv: bool
) -> Landed:
    """Applies to a copy from an earlier edition the rules that today's readers follow."""
    if is_csv:
        landed = _with_row_names(connection, copy, landed, options)
        landed = _with_footer_warning(connection, copy, _with_units(connection, copy, landed))
    else:
        landed = with_instants(connection, copy, landed)
    return landed.model_copy(update={"edition": EDITION, "is_csv": is_csv})


def may_be_misread(connection: sql.Connection, copy: Path, landed: Landed, options: Dataset) -> bool:
    """Whether it shows signs of a stray or escaped quote, or of another code page. Only its file can tell."""
    signs = [*([_ODD_QUOTING] if landed.first_line is None else []), *([] if options.encoding else [_GARBLED])]
    texts = [f"c{index}" for index in range(len(landed.columns)) if index not in landed.packed]
    found = " or ".join(f"regexp_matches({text}, $signs)" for text in [*texts, "_text"])
    query = f"select 1 from ({landed_rows([copy], landed)}) where {found} limit 1"
    return bool(signs and sql.rows(connection, query, signs="|".join(signs)))


def with_footer_rows(connection: sql.Connection, copy: Path, landed: Landed, footer_rows: int | None) -> Landed:
    """The copy with that many rows as its footer, or with the footer that it was read with."""
    line = None
    if footer_rows is not None and footer_rows != landed.footer_rows:
        last = f"select _line from ({landed_rows([copy], landed)}) order by _line desc limit {footer_rows or 1}"
        [(first,)] = sql.rows(connection, f"select min(_line) from ({last})")
        line = (first or 0) + (footer_rows == 0)
    if line == landed.footer_line:
        return landed
    warnings = [warning for warning in landed.warnings if footer.KEY not in warning]
    return _with_footer_warning(connection, copy, landed.model_copy(update={"footer_line": line, "warnings": warnings}))


def _with_footer_warning(connection: sql.Connection, copy: Path, landed: Landed) -> Landed:
    if landed.first_line is not None:
        return landed
    query = f"select _line from ({landed_rows([copy], landed)}) where list_contains($guessed, _fault) order by _line"
    lines = [line for (line,) in sql.rows(connection, query, guessed=[A_NOTE, A_TOTAL])]
    return landed.model_copy(update={"warnings": [*landed.warnings, *footer.warnings(lines)]})


def _with_units(connection: sql.Connection, copy: Path, landed: Landed) -> Landed:
    query = f"from ({landed_rows([copy], landed)}) where _fault is null or _short limit {units.ROWS_COMPARED + 1}"
    rows, width = sql.rows(connection, query), len(landed.columns)
    cells = [[cell or "" for cell in row[:width]] for row in rows]
    if not (rows and units.is_units_row(cells[0], cells[1:])):
        return landed
    return landed.model_copy(update={"units_line": rows[0][width]})


def _with_row_names(connection: sql.Connection, copy: Path, landed: Landed, options: Dataset) -> Landed:
    if landed.first_line is not None or options.header:
        return landed
    head = sql.rows(connection, f"select _text from ({landed_rows([copy], landed)}) limit {HEAD_LINES}")
    texts = [text for (text,) in head if text and "\n" not in text and text.count('"') % 2 == 0]
    if 10 * len(texts) < 9 * len(head):
        return landed
    for delimiter in [options.delimiter] if options.delimiter else DELIMITERS:
        rows = [record for text in texts for record in records([text], Dialect(delimiter))]
        if row_names.has_row_names(len(landed.columns), rows):
            warnings = [*landed.warnings, *([] if row_names.are_surely_names(rows) else [row_names.ASSUMED])]
            return landed.model_copy(update={"row_names_delimiter": delimiter, "warnings": warnings})
    return landed
