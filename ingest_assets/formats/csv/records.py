"""Lines split into records of cells, before anything is known of the header."""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv.dialect import QUOTE, Dialect

DELIMITERS = ",;\t|"
# Ctrl-Z is the end-of-file mark of old Windows tools.
SPACES = " \t\r\n\xa0\u202f\u200b\ufeff\x1a"
FILLER = SPACES + DELIMITERS
BACKSLASH = "\\"
ESCAPE_ADVICE = f"set `escape` to '{BACKSLASH}' if that escapes it"


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str  # as written, with its line end
    is_open: bool = False  # its last quote is never closed

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip(FILLER)]

    @property
    def spans_lines(self) -> bool:
        text = self.text.rstrip("\r\n")
        return "\n" in text or "\r" in text


class UnclosedQuote(Refused):
    def __init__(self, record: Record, swallowed: str = "") -> None:
        self.record = record
        self.has_backslash = BACKSLASH + QUOTE in record.text + swallowed

    def __str__(self) -> str:
        problem = f"a quote on line {self.record.line} is not closed and swallows later rows"
        escape = f"; one has a backslash before it, so {ESCAPE_ADVICE}" if self.has_backslash else ""
        return f'{problem}; close or remove it, or set `quote` to "" if quotes are text in this file{escape}'


def records(lines: Iterable[str], dialect: Dialect, first_line: int = 1) -> Iterator[Record]:
    """Every record that holds something."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    remaining = iter(lines)
    number = first_line
    delimiter, mark = dialect.delimiter, dialect.quote or dialect.escape
    for line in remaining:
        line = line.removeprefix("\ufeff")
        if mark and mark in line:
            taken = [line]
            record = _quoted_record(number, taken, remaining, dialect)
            if record.is_open or "".join(record.cells).strip(SPACES):
                yield record
            number += len(taken)
        else:
            if line.lstrip(FILLER + delimiter):
                yield Record(number, line.rstrip("\r\n").split(delimiter), line)
            number += 1


def _quoted_record(number: int, taken: list[str], remaining: Iterator[str], dialect: Dialect) -> Record:
    """Reads the record that starts with the line in `taken`, and adds its further lines there."""
    first = taken[0]
    ran_out = False

    def more() -> Iterator[str]:
        nonlocal ran_out
        size = len(first)
        for line in remaining:
            taken.append(line)
            if (size := size + len(line.encode())) > limits.ROW_BYTES:
                return
            yield line
        ran_out = True

    try:
        cells = dialect.split(first, more())
    except csv.Error:
        alone = Record(number, dialect.split_loosely(first), first, is_open=True)
        if "".join(taken[1:]).strip():
            raise UnclosedQuote(alone, "".join(taken)) from None
        return alone._replace(is_open=ran_out)
    return Record(number, cells, "".join(taken))
