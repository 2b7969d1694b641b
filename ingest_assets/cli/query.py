"""`query`: SQL on the catalog, which is opened read-only."""

from collections.abc import Iterator
from itertools import chain, islice

import duckdb

from ingest_assets.catalog.database import open_catalog
from ingest_assets.cli.terminal import print_rows
from ingest_assets.errors import IngestError, UsageError, first_line
from ingest_assets.storage.home import Home

TERMINAL_ROWS, BATCH_ROWS = 100, 2048


def print_query(home: Home, query: str, raw: bool) -> None:
    with open_catalog(home) as connection:
        try:
            if (result := connection.sql(query)) is None:
                return
            # DuckDB's own spelling of lists, booleans and times, which it can also read back.
            cells = ", ".join(f"#{index + 1}::varchar" for index in range(len(result.columns)))
            rows = _streamed(result.project(cells))
            # Fetched before the header is printed, so that a query that fails prints nothing.
            first = list(islice(rows, 1))
            print_rows(result.columns, chain(first, rows), TERMINAL_ROWS, raw)
        except duckdb.IOException as error:
            remedy = "if a run has just ended, query again; if the home has moved, `run` mends the catalog"
            raise IngestError(f"{first_line(error)}; {remedy}") from None
        except duckdb.Error as error:
            raise UsageError(" ".join(str(error).partition("\n\nLINE")[0].split())) from None


def _streamed(result: duckdb.DuckDBPyRelation) -> Iterator[tuple[str | None, ...]]:
    """Through Arrow, since DuckDB's own iterator first computes every row."""
    try:
        for batch in result.to_arrow_reader(BATCH_ROWS):
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
    except OSError as error:  # which Arrow makes of any error after the first rows
        raise (duckdb.IOException if str(error).startswith("IO Error") else duckdb.Error)(str(error)) from None
