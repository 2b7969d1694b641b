"""Writing one day's typed rows with PyArrow.

DuckDB packs integers only in the version of Parquet whose floats Spark can't read, and its other version takes
a quarter more time and space for these rows.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from threading import Lock

import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core.sql import Connection

GROUP_ROWS = 122_880
# A dictionary that outgrows this is of ids, and is given up.
DICTIONARY_BYTES = 1 << 17


def write_parts(connection: Connection, query: str, folder: Path, parts: int) -> int:
    """Deals the rows out to at most that many files, which are written side by side. Returns how many there were."""
    batches, turn = connection.sql(query).to_arrow_reader(GROUP_ROWS), Lock()
    packed = [field.name for field in batches.schema if field.type in (pa.int64(), pa.timestamp("us"))]
    options = {
        "compression": "zstd",
        "compression_level": 1,
        "column_encoding": dict.fromkeys(packed, "DELTA_BINARY_PACKED"),
        "use_dictionary": [name for name in batches.schema.names if name not in packed],
        "dictionary_pagesize_limit": DICTIONARY_BYTES,
        "store_schema": False,
    }

    def next_batch() -> pa.RecordBatch | None:
        with turn:
            return next(batches, None)

    def write(index: int) -> int:
        rows, writer = 0, None
        with ExitStack() as stack:
            while (batch := next_batch()) is not None:
                if not writer:
                    file = stack.enter_context((folder / f"data_{index}.parquet").open("wb"))
                    writer = stack.enter_context(pq.ParquetWriter(file, batch.schema, **options))
                writer.write_batch(batch)
                rows += len(batch)
        return rows

    folder.mkdir()
    with ThreadPoolExecutor(parts) as pool:
        return sum(pool.map(write, range(parts)))
