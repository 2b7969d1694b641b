"""`query`: SQL on the catalog, which is opened read-only."""

import csv
import sys
from typing import Any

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
            as_text: Any = result.project(cells)
            if sys.stdout.isatty():
                _print_table(result.columns, as_text.fetchmany(TERMINAL_ROWS + 1))
                return
            writer = csv.writer(sys.stdout, lineterminator="\n")
            rows = as_text.fetchmany(2048)
            writer.writerow(result.columns)
            while rows:
                writer.writerows(rows)
                rows = as_text.fetchmany(2048)
        except duckdb.IOException as error:
            raise IngestError(f"{first_line(error)}; if the home has moved, `run` mends the catalog") from None
        except duckdb.Error as error:
            raise UsageError(" ".join(str(error).partition("\n\nLINE")[0].split())) from None


def _print_table(columns: list[str], rows: list[tuple[str | None, ...]]) -> None:
    table = Table(
        caption=f"The first {TERMINAL_ROWS} rows. A pipe gets them all." if len(rows) > TERMINAL_ROWS else None
    )
    for name in columns:
        table.add_column(Text(name), overflow="fold")
    for row in rows[:TERMINAL_ROWS]:
        table.add_row(*(Text("NULL", "dim") if cell is None else Text(_shortened(cell)) for cell in row))
    Console().print(table)


def _shortened(cell: str) -> str:
    return cell[: TERMINAL_CHARACTERS - 1] + "…" if len(cell) > TERMINAL_CHARACTERS and cell.startswith("[") else cell
