"""Telling notes and totals at the end of a file from its last rows of data."""

import re

from ingest_assets.formats import limits
from ingest_assets.formats.csv.layout import NUMBER, Layout
from ingest_assets.formats.csv.records import Record
from ingest_assets.formats.csv.rows import Row
from ingest_assets.formats.landed import A_NOTE, A_TOTAL, DECLARED_FOOTER

TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt)\s*:?", re.IGNORECASE)
NOTE = re.compile(
    r"(notes?|sources?|totals?( \w+)?)\s*:|(exported|generated|downloaded|printed) (on|at|by|from)\b"
    r"|end of (file|report|data|export)\b|copyright\b|©|```$|\*+ ?\w+ |\(?[\d,.]+ (rows?|records?)\b",
    re.IGNORECASE,
)
SENTENCE_WORDS = 5
KEY = "`footer_rows`"


def most_rows(layout: Layout) -> int:
    """How many of a file's last rows `with_footer_marked` must be given."""
    return max(limits.FOOTER_ROWS, layout.options.footer_rows or 0)


def with_footer_marked(rows: list[Row], layout: Layout) -> list[Row]:
    """Takes the last rows of a file. Unless set, its footer starts at a note or a total that no full row follows."""
    if (declared := layout.options.footer_rows) is not None:
        start = max(len(rows) - declared, 0)
        return rows[:start] + [row._replace(fault=DECLARED_FOOTER, is_short=False) for row in rows[start:]]
    if layout.width == 1:
        return rows
    last = [row.record for row in rows[-limits.FOOTER_ROWS :]]
    start = len(rows)
    for index in reversed(range(len(rows) - len(last), len(rows))):
        record = rows[index].record
        earlier = [other for other in (*layout.sample, *last) if other.line < record.line]
        is_sparse = len(record.filled) == 1 or len(record.cells) < layout.width
        if _is_total(record, earlier) or _is_note(record, earlier, layout):
            start = index
        elif not is_sparse:
            break
    return rows[:start] + [row._replace(fault=_reason(row.record), is_short=False) for row in rows[start:]]


def guessed_lines(rows: list[Row]) -> list[int]:
    return [row.record.line for row in rows if row.fault in (A_TOTAL, A_NOTE)]


def warnings(lines: list[int]) -> list[str]:
    """What to say of the lines that were taken for a footer, since a last row of data can look like one."""
    if not lines:
        return []
    return [
        f"a total or a note seems to start on line {lines[0]}, so the rows from there on were dropped; "
        f"set {KEY} to 0 to keep every row, or to {len(lines)} to confirm that"
    ]


def _reason(record: Record) -> str:
    return A_TOTAL if _is_total(record, []) else A_NOTE


def _is_total(record: Record, earlier: list[Record]) -> bool:
    label, *sums = [cell.strip() for cell in record.filled] or [""]
    if not TOTAL.fullmatch(label) or not all(NUMBER.fullmatch(cell) or cell == "-" for cell in sums):
        return False
    # Where earlier rows have that label too, it is one of the column's values.
    return not any(label == cell.strip() for other in earlier for cell in other.cells)


def _is_note(record: Record, earlier: list[Record], layout: Layout) -> bool:
    text, filled = record.cells[0].strip(), len(record.filled)
    is_alone = filled == 1 or (len(record.cells) < layout.width and 2 * filled <= layout.width)
    values = [other.cells[0].strip() for other in earlier if len(other.filled) > filled]
    if NOTE.match(text):
        is_sparse = is_alone or len(record.cells) < layout.width or (filled == 2 and text.endswith(":"))
        return is_sparse and not any(map(NOTE.match, values))
    words = len(text.split())
    if not is_alone or not values or words < 2 or text[0].isdigit():
        return False
    if all(not value or value[0].isdigit() for value in values):
        return any(values) or words >= SENTENCE_WORDS
    return words >= SENTENCE_WORDS and words > 2 * max(len(value.split()) for value in values)
