"""Writing a query's or a file's rows with PyArrow, a row group at a time, where that is quicker than DuckDB's COPY.

DuckDB packs integers only in the version of Parquet whose floats Spark can't read, and its other version takes
a quarter more time and space for typed rows. It also copies rows once more to keep their order.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Lock
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core.sql import Connection

GROUP_ROWS = 122_880
# A dictionary that outgrows this is of ids, and is given up.
DICTIONARY_BYTES, SAMPLE_ROWS = 1 << 17, 20_000


def row_groups(connection: Connection, query: str, most_rows: int = GROUP_ROWS) -> Iterator[pa.RecordBatch]:
    # Lets DuckDB go on while a group is being written.
    connection.execute("set streaming_buffer_size = '100MB'")
    groups: Iterator[pa.RecordBatch] = connection.sql(query).to_arrow_reader(min(most_rows, GROUP_ROWS))
    return groups


def write_parts(groups: Iterator[pa.RecordBatch], folder: Path, most_parts: int) -> int:
    """Makes the folder, and deals the groups out to its files."""
    folder.mkdir()
    return write_groups(groups, [folder / f"data_{index}.parquet" for index in range(most_parts)])


def write_groups(groups: Iterator[pa.RecordBatch], files: Sequence[Path]) -> int:
    """Deals them out to the files, which are written side by side, and returns how many rows there were.

    One file keeps their order. A file that gets no rows is not made.
    """
    turn, groups, is_over = Lock(), filter(len, groups), Event()

    def next_group() -> pa.RecordBatch | None:
        with turn:
            return None if is_over.is_set() else next(groups, None)

    def write(target: Path) -> int:
        rows, writer = 0, None
        with ExitStack() as stack:
            while (group := next_group()) is not None:
                if not writer:
                    file = stack.enter_context(target.open("wb"))
                    writer = stack.enter_context(pq.ParquetWriter(file, group.schema, **_options(group)))
                writer.write_batch(group)
                rows += len(group)
        return rows

    with ThreadPoolExecutor(len(files)) as pool:
        try:
            return sum(pool.map(write, files))
        finally:
            is_over.set()  # or Ctrl-C would wait for the last row


def _options(group: pa.RecordBatch) -> dict[str, Any]:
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
