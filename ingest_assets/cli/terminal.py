"""Everything that the commands print goes through here, so that no file name or cell can steer the terminal."""

import logging
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ingest_assets.core.phrases import printable, printable_lines
from ingest_assets.errors import Message, in_full

TERMINAL_CHARACTERS = 200
# What a spreadsheet would run as a formula. A signed number is none.
_FORMULA = re.compile(r"(?![-+]?[\d.,]+(?:e[-+]?\d+)?\Z)(?:[\t\r]|\s*[-+=@])", re.IGNORECASE)
_NEEDS_QUOTES = re.compile('[",\r\n]')


def say(message: Message, end: str = "\n") -> None:
    print(_shown(message), end=end)


def say_aside(message: Message) -> None:
    """For errors, warnings and progress, which go to stderr."""
    print(_shown(message), file=sys.stderr)


class AsideHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say_aside(record.getMessage())


def print_rows(
    columns: Sequence[str], rows: Iterator[Sequence[str | None]], most_on_terminal: int | None = None, raw: bool = False
) -> None:
    """A table on a terminal, and CSV in a pipe. Unless it is `raw`, no cell of that is a spreadsheet's formula."""
    if not sys.stdout.isatty():
        for row in chain([columns], rows):
            sys.stdout.write((",".join(_csv_cell(cell or "", raw) for cell in row) or '""') + "\n")
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table()
    for name in columns:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in islice(rows, most_on_terminal):
        table.add_row(*(Text("NULL", "dim") if cell is None else Text(printable(_shortened(cell))) for cell in row))
    if next(rows, None):
        table.caption = f"The first {most_on_terminal} rows. A pipe gets them all."
    Console().print(table)


def _csv_cell(text: str, raw: bool) -> str:
    """The csv module would leave a lone CR unquoted."""
    if not raw and text != "-inf" and _FORMULA.match(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _shown(message: Message) -> str:
    """One line, but for a block to paste, which follows a colon."""
    line, colon, block = in_full(message).partition(":\n")
    return printable(line) + colon + printable_lines(block)


def _shortened(cell: str) -> str:
    return cell[: TERMINAL_CHARACTERS - 1] + "…" if len(cell) > TERMINAL_CHARACTERS and cell.startswith("[") else cell
