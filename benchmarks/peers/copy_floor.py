"""The floor for loading: one DuckDB COPY of an events CSV to zstd Parquet. Arguments: CSV TARGET"""

import sys
from pathlib import Path

import duckdb

from ingest_assets.core import sql

if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    query = f"from read_csv({sql.literal(sql.exact(source))}, types = {{'event_time': 'timestamp'}})"
    sql.write(duckdb.connect(config={"preserve_insertion_order": False}), query, target)
