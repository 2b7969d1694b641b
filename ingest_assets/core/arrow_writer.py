"""Writing a query's rows into several folders with PyArrow.

DuckDB packs integers only in the version of Parquet whose floats Spark can't read, and its other version takes
a quarter more time and space for typed rows.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice, pairwise
from pathlib import Path
from threading import Event, Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays
from ingest_assets.core.sql import Connection

GROUP_ROWS, GROUPS_IN_A_FILE = 122_880, 8
# A dictionary that outgrows this is of ids, and is given up.
DICTIONARY_BYTES, SAMPLE_ROWS = 1 << 17, 20_000


def write_split(connection: Connection, query: str, folder_of: Callable[[int], Path], writers: int) -> None:
    """Each row goes to the folder for the number in the query's last column, which is left out."""
    # Lets DuckDB go on while a file is being written.
    connection.execute("set streaming_buffer_size = '100MB'")
    groups = filter(len, connection.sql(query).to_arrow_reader(GROUP_ROWS))
    turn, is_over, numbers = Lock(), Event(), count()

    def write() -> None:
        while not is_over.is_set():
            with turn:
                held, name = list(islice(groups, GROUPS_IN_A_FILE)), f"data_{next(numbers)}.parquet"
            if not held:
                return
            for key, rows in _split(pa.Table.from_batches(held)):
                folder_of(key).mkdir(parents=True, exist_ok=True)
                with (folder_of(key) / name).open("wb") as file:
                    pq.write_table(rows, file, row_group_size=GROUP_ROWS, **_options(rows))

    with ThreadPoolExecutor(writers) as pool:
        try:
            for writing in [pool.submit(write) for _ in range(writers)]:
                writing.result()
        finally:
            is_over.set()  # or Ctrl-C would wait for the last row


def _split(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    keys, table = arrays.as_numpy(table.columns[-1]), table.remove_column(table.num_columns - 1)
    if (keys[1:] < keys[:-1]).any():
        order = keys.argsort(kind="stable")
        keys, table = keys[order], table.take(arrays.numbers(order))
    edges = [0, *(np.flatnonzero(keys[1:] != keys[:-1]) + 1).tolist(), len(keys)]
    return ((int(keys[start]), table[start:stop]) for start, stop in pairwise(edges))


def _options(group: pa.Table) -> dict[str, Any]:
    packed = [field.name for field in group.schema if field.type in (pa.int64(), pa.timestamp("us"))]
    varied = [
        field.name
        for field, column in zip(group.schema, group.columns, strict=True)
        if field.type in (pa.string(), pa.float64()) and column[:SAMPLE_ROWS].unique().nbytes > DICTIONARY_BYTES
    ]
    texts = [name for name in varied if group[name].type == pa.string()]
    encodings = dict.fromkeys(packed, "DELTA_BINARY_PACKED") | dict.fromkeys(texts, "DELTA_LENGTH_BYTE_ARRAY")
    return {
        "compression": "zstd",
        "compression_level": 1,
        "column_encoding": encodings,
        "use_dictionary": [name for name in group.schema.names if name not in (*packed, *varied)],
        "dictionary_pagesize_limit": DICTIONARY_BYTES,
        # Readers skip rows by a number, or where a column is empty. Comparing text would take a sixth of the time.
        "write_statistics": [*packed, *(name for name in group.schema.names if group[name].null_count == len(group))],
        "store_schema": False,
    }
