"""dlt converting a folder's CSV files to Parquet, with its fastest reader. Arguments: INBOX OUTPUT"""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    inbox, output = map(Path, sys.argv[1:])
    os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(output / "state")}
    import dlt
    from dlt.sources.filesystem import filesystem, read_csv_duckdb

    rows = filesystem(str(inbox), file_glob="*.csv") | read_csv_duckdb(chunk_size=500_000, use_pyarrow=True)
    pipeline = dlt.pipeline("events", destination=dlt.destinations.filesystem(str(output / "rows")))
    pipeline.run(rows.with_name("events"), loader_file_format="parquet")
