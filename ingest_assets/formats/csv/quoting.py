"""Noticing a record that another `quote` or `escape` would read differently, and better."""

import csv
from dataclasses import replace

from ingest_assets.errors import Refused
from ingest_assets.formats.csv.dialect import Dialect
from ingest_assets.formats.csv.layout import Layout
from ingest_assets.formats.csv.records import BACKSLASH, ESCAPE_ADVICE, Record


def merged_rows(record: Record, layout: Layout) -> str | None:
    """Between two stray quotes, the lines of one record each look like a whole row.

    It is a refusal if they also have their numbers and times in the same fields, and otherwise a warning.
    """
    lines = [line.decode() for line in record.text.encode().splitlines()]
    rows = [layout.dialect.split_loosely(line) for line in lines if line.strip()]
    whole = [row for row in rows if len(row) == len(layout.names)]
    if len(rows) < 2 or len(rows[0]) != len(layout.names) or 2 * len(whole) <= len(rows):
        return None
    message = (
        f"quotes make one row of lines {record.line} to {record.line + len(lines) - 1}, though they look like "
        f"""several; set `quote` to "" if quotes are text in this file, or to '"' to confirm the reading"""
    )
    numbers = (all(row[field].lstrip(' "-')[:1].isdigit() for row in whole[:20]) for field in range(len(rows[0])))
    if any(numbers):
        raise Refused(message, line=record.line)
    return message


def escaped_quotes(record: Record, layout: Layout) -> str | None:
    """A warning if the record is a whole row, and another one, once a backslash escapes its quotes."""
    if BACKSLASH + layout.dialect.quote not in record.text:
        return None
    first, *more = record.text.splitlines(keepends=True)
    escaping = replace(layout.dialect, escape=BACKSLASH)
    try:
        cells = escaping.split(first, iter(more))
        is_better = cells != record.cells and len(cells) == len(layout.names)
    except csv.Error:
        # The value may go on in the next line, unless the quotes are sound as they stand.
        is_better = not _splits(layout.dialect, first, more) and _splits(escaping, first, [*more, escaping.quote])
    if not is_better:
        return None
    return f"""line {record.line} has a backslash before a quote; {ESCAPE_ADVICE}, or to '"' if it is text"""


def other_quote(record: Record, layout: Layout) -> str | None:
    """A warning if a record that is no whole row would be one with no quotes, or with single ones."""
    width = len(layout.names)
    if record.is_open and len(record.cells) == width and record.text.endswith(("\n", "\r")):
        return f'a quote on line {record.line} is not closed; set `quote` to "" if quotes are text in this file'
    may_be_quoted = len(record.cells) > width and "'" in record.text
    if may_be_quoted and len(replace(layout.dialect, quote="'").split_loosely(record.text)) == width:
        return f"""line {record.line} has a value in single quotes; set `quote` to "'" if this file quotes so"""
    return None


def _splits(dialect: Dialect, first: str, more: list[str]) -> bool:
    try:
        return bool(dialect.split(first, iter(more)))
    except csv.Error:
        return False
