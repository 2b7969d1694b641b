"""Everything that the commands print goes through here, so that no file name or cell can steer the terminal."""

import csv
import logging
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from ingest_assets.core.phrases import printable, printable_lines

TERMINAL_CHARACTERS = 200


def say(message: str, end: str = "\n") -> None:
    print(_shown(message), end=end)


def say_aside(message: str) -> None:
    """For errors, warnings and progress, which go to stderr."""
    print(_shown(message), file=sys.stderr)


class AsideHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say_aside(record.getMessage())


def print_rows(
    columns: Sequence[str], rows: Iterator[Sequence[str | None]], most_on_terminal: int | None = None
) -> None:
    """A table on a terminal, and exact CSV in a pipe."""
    if not sys.stdout.isatty():
        csv.writer(sys.stdout, lineterminator="\n").writerows(chain([columns], rows))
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


def _shown(message: str) -> str:
    """One line, but for a block to paste, which follows a colon."""
    line, colon, block = message.partition(":\n")
    return printable(line) + colon + printable_lines(block)


def _shortened(cell: str) -> str:
    return cell[: TERMINAL_CHARACTERS - 1] + "…" if len(cell) > TERMINAL_CHARACTERS and cell.startswith("[") else cell
