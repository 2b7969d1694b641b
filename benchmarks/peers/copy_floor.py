"""The floor for loading: one DuckDB COPY of each events file to zstd Parquet. Arguments: INBOX OUTPUT

Parquet files are a first load, and so are sorted by customer.
"""

import sys
from pathlib import Path

import duckdb

from ingest_assets.core import sql

if __name__ == "__main__":
    inbox, output = map(Path, sys.argv[1:])
    database = duckdb.connect(config={"preserve_insertion_order": False})
    for source in sorted(inbox.iterdir()):
        query = f"from {sql.parquet([source])} order by user_id"
        if source.suffix == ".csv":
            query = f"from read_csv({sql.literal(sql.exact(source))}, types = {{'event_time': 'timestamp'}})"
        if source.suffix == ".jsonl":
            query = f"from read_ndjson({sql.literal(sql.exact(source))})"
        # Version 2 is the quicker to write, also where there are floats.
        sql.write(database, query, output / f"{source.stem}.parquet", sql.NO_FLOATS)
