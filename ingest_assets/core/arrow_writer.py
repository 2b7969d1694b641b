"""Writing a query's rows into several folders with PyArrow.

DuckDB packs integers only in the version of Parquet whose floats Spark can't read, and its other version takes
a quarter more time and space for typed rows.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, pairwise
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays
from ingest_assets.core.ordering import order_of
from ingest_assets.core.sql import Connection

ROWS_IN_A_FILE, ROWS_IN_A_GROUP = 8 * arrays.ROWS_IN_A_BATCH, 4 * arrays.ROWS_IN_A_BATCH
CELLS_IN_A_FILE = 24 * ROWS_IN_A_FILE  # since each writer holds one whole
VALUES_AT_ONCE = 1 << 14  # of a column. The default of 1,024 makes many small calls.
# A sample whose distinct values take more than this is of ids, which get no dictionary.
SAMPLE_ROWS, SAMPLE_BYTES = 20_000, 1 << 17


def write_split(connection: Connection, query: str, folder_of: Callable[[int], Path], writers: int, width: int) -> None:
    """Each row goes to the folder for the number in the query's last column, which is left out."""
    # Lets DuckDB go on while a file is being written.
    connection.execute("set streaming_buffer_size = '100MB'")
    tables = arrays.tables_of(connection, query, min(ROWS_IN_A_FILE, CELLS_IN_A_FILE // width))
    turn, is_over, numbers = Lock(), Event(), count()

    def write() -> None:
        while not is_over.is_set():
            with turn:
                table, name = next(tables, None), f"data_{next(numbers)}.parquet"
            if table is None:
                return
            for key, rows in _split(table):
                folder_of(key).mkdir(parents=True, exist_ok=True)
                with (folder_of(key) / name).open("wb") as file:
                    pq.write_table(rows, file, row_group_size=ROWS_IN_A_GROUP, **_options(rows))

    with ThreadPoolExecutor(writers) as pool:
        try:
            for writing in [pool.submit(write) for _ in range(writers)]:
                writing.result()
        finally:
            is_over.set()  # or Ctrl-C would wait for the last row


def _split(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    keys, table = arrays.as_numpy(table.columns[-1]), table.remove_column(table.num_columns - 1)
    if (keys[1:] < keys[:-1]).any():
        order = order_of([keys])
        keys, table = keys[order], table.take(arrays.numbers(order))
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return ((int(keys[start]), table[start:stop]) for start, stop in pairwise(edges))


def _options(rows: pa.Table) -> dict[str, Any]:
    numbers = [field.name for field in rows.schema if field.type in (pa.int64(), pa.timestamp("us"))]
    packed = [name for name in numbers if not _are_scattered_seconds(rows[name])]
    varied = [
        field.name
        for field, column in zip(rows.schema, rows.columns, strict=True)
        if field.type in (pa.string(), pa.float64()) and column[:SAMPLE_ROWS].unique().nbytes > SAMPLE_BYTES
    ]
    texts = [name for name in varied if rows[name].type == pa.string()]
    encodings = dict.fromkeys(packed, "DELTA_BINARY_PACKED") | dict.fromkeys(texts, "DELTA_LENGTH_BYTE_ARRAY")
    return {
        "compression": "zstd",
        "compression_level": 2,
        "column_encoding": encodings,
        "use_dictionary": [name for name in rows.schema.names if name not in (*packed, *varied)],
        # Readers skip rows by a number, or where a column is empty. Comparing text would take a sixth of the time.
        "write_statistics": [*numbers, *(name for name in rows.schema.names if rows[name].null_count == len(rows))],
        "write_batch_size": VALUES_AT_ONCE,
        "max_rows_per_page": ROWS_IN_A_GROUP,  # so a page ends by its bytes, and an empty column has one
        "store_schema": False,
    }


def _are_scattered_seconds(column: pa.ChunkedArray) -> bool:
    """A day has few enough for a dictionary, which is smaller than their differences once most of them repeat."""
    if column.type != pa.timestamp("us") or column.null_count or len(column) < 2 * 86_400:
        return False
    sample = arrays.as_numpy(column[:SAMPLE_ROWS])
    return bool(np.abs(np.diff(sample)).mean() > 600e6 and not (sample % 10**6).any())
