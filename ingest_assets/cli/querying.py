"""`query`: SQL on the catalog, which is opened read-only. Also how rows are printed."""

import csv
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import duckdb
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ingest_assets.errors import IngestError, UsageError, first_line
from ingest_assets.reporting.catalog import open_catalog
from ingest_assets.warehouse.home import Home

TERMINAL_ROWS, TERMINAL_CHARACTERS = 100, 200


def print_query(home: Home, query: str) -> None:
    with open_catalog(home) as connection:
        try:
            if (result := connection.sql(query)) is None:
                return
            # DuckDB's own spelling of lists, booleans and times, which it can also read back.
            cells = ", ".join(f"#{index + 1}::varchar" for index in range(len(result.columns)))
            rows = result.project(cells).iter_rows()
            # Fetched before the header is printed, so that a query that fails prints nothing.
            first = list(islice(rows, 1))
            print_rows(result.columns, chain(first, rows), TERMINAL_ROWS)
        except duckdb.IOException as error:
            raise IngestError(f"{first_line(error)}; if the home has moved, `run` mends the catalog") from None
        except duckdb.Error as error:
            raise UsageError(" ".join(str(error).partition("\n\nLINE")[0].split())) from None


def print_rows(
    columns: Sequence[str], rows: Iterator[Sequence[str | None]], most_on_terminal: int | None = None
) -> None:
    """A table on a terminal, and CSV in a pipe."""
    if not sys.stdout.isatty():
        csv.writer(sys.stdout, lineterminator="\n").writerows(chain([columns], rows))
        return
    table = Table()
    for name in columns:
        table.add_column(Text(name), overflow="fold")
    for row in islice(rows, most_on_terminal):
        table.add_row(*(Text("NULL", "dim") if cell is None else Text(_shortened(cell)) for cell in row))
    if next(rows, None):
        table.caption = f"The first {most_on_terminal} rows. A pipe gets them all."
    Console().print(table)


def _shortened(cell: str) -> str:
    return cell[: TERMINAL_CHARACTERS - 1] + "…" if len(cell) > TERMINAL_CHARACTERS and cell.startswith("[") else cell
