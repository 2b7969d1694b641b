"""The floor for enrichment: writing finished arrays to Parquet, on all cores. Arguments: OUTPUT FILE..."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ROWS_IN_MEMORY = 50_000


def write(rows: pa.Table, target: Path) -> None:
    pq.write_table(rows, target, compression="zstd", use_dictionary=False, write_statistics=False)


def main(output: Path, files: list[str]) -> None:
    cores = os.cpu_count() or 1
    targets = [output / f"{core}.parquet" for core in range(cores)]
    seconds = 0.0
    with ThreadPoolExecutor(cores) as pool:
        for file in files:
            for batch in pq.ParquetFile(file).iter_batches(ROWS_IN_MEMORY):
                share = -(-len(batch) // cores)
                parts = [pa.table(batch.slice(first, share)) for first in range(0, len(batch), share)]
                start = time.perf_counter()
                list(pool.map(write, parts, targets))
                seconds += time.perf_counter() - start
    print(f"writing: {len(files)} files in {seconds:.4f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
