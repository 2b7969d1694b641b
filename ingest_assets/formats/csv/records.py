"""Lines split into records of cells, before anything is known of the header."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ingest_assets.errors import Refused
from ingest_assets.formats import limits

DELIMITERS = ",;\t|"
# Ctrl-Z is the end-of-file mark of old Windows tools.
SPACES = " \t\r\n\xa0\u202f\u200b\ufeff\x1a"
FILLER = SPACES + DELIMITERS
QUOTED = re.compile(r'"[^"]*"')


class Record(NamedTuple):
    line: int
    cells: list[str]
    text: str  # as written, with its line end
    is_open: bool = False  # its last quote is never closed

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip(FILLER)]


class UnclosedQuote(Refused):
    def __init__(self, record: Record) -> None:
        self.record = record

    def __str__(self) -> str:
        return f"a quote on line {self.record.line} is not closed and swallows later rows; close or remove it"


def records(lines: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """Every record that holds something."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    remaining = iter(lines)
    number = first_line
    for line in remaining:
        line = line.removeprefix("\ufeff")
        if '"' in line:
            taken = [line]
            record = _quoted_record(number, taken, remaining, delimiter)
            if record.is_open or "".join(record.cells).strip(SPACES):
                yield record
            number += len(taken)
        else:
            if line.lstrip(FILLER + delimiter):
                yield Record(number, line.rstrip("\r\n").split(delimiter), line)
            number += 1


def _quoted_record(number: int, taken: list[str], remaining: Iterator[str], delimiter: str) -> Record:
    """Reads the record that starts with the line in `taken`, and adds its further lines there."""
    first = taken[0]
    ran_out = False

    def feed() -> Iterator[str]:
        nonlocal ran_out
        yield first
        size = len(first)
        for line in remaining:
            taken.append(line)
            if (size := size + len(line)) > limits.ROW_BYTES:
                return
            yield line
        ran_out = True

    # As people type it: a, "b, c"
    is_padded = ' "' in first and delimiter != " " and f'{delimiter} "' in delimiter + QUOTED.sub('"', first)
    try:
        cells = next(csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=is_padded))
    except csv.Error:
        alone = Record(number, _split_with_stray_quotes(first, delimiter), first, is_open=True)
        if "".join(taken[1:]).strip():
            raise UnclosedQuote(alone) from None
        return alone._replace(is_open=ran_out)
    return Record(number, cells, "".join(taken))


def _split_with_stray_quotes(line: str, delimiter: str) -> list[str]:
    """Quotes that don't enclose a whole cell stay in it as text, where the csv module would drop them."""
    end = re.escape(delimiter)
    cells = re.findall(f' *+"((?:[^"]++|"")*+)" *{end}|([^{end}]*+){end}', line.rstrip("\r\n") + delimiter)
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]
