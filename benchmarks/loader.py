"""Times reading training batches. Arguments: `exploded FILE`, or one of READERS, then HOME DAY..."""

import hashlib
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.measuring import Failure
from ingest_assets.core.names import DETAILS
from ingest_assets.inputs.arrays import Batch
from ingest_assets.training import batches, ranking_batches

BATCH_SIZE = 256
RANKINGS_IN_A_ROW_GROUP = 100
NOT_REPEATED = ["impressions", "shown_at", DETAILS]
READERS = {
    "ordered": batches,
    "shuffled": partial(batches, shuffle=True),
    "rankings": ranking_batches,
    "shuffled-rankings": partial(ranking_batches, shuffle=True),
}


def explode(files: Iterable[Path], day: date, target: Path) -> None:
    """Writes a day as one row for each item, with its history."""
    tables = (
        _exploded(rankings, day)
        for file in files
        for rankings in pq.ParquetFile(file).iter_batches(RANKINGS_IN_A_ROW_GROUP)
    )
    first = next(tables)
    # Plain values, since zstd then finds the repeated histories, and PyArrow reads them fastest.
    with pq.ParquetWriter(target, first.schema, compression="zstd", use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _exploded(rankings: pa.RecordBatch, day: date) -> pa.Table:
    shown = rankings["impressions"]
    items, lengths = shown.flatten(), pc.list_value_length(shown).to_numpy()
    rows = pa.table(rankings.drop_columns(NOT_REPEATED).take(np.repeat(np.arange(len(shown)), lengths)))
    added = {
        "item_id": items.field("item_id"),
        "is_order": items.field("is_order"),
        "position": np.concatenate([np.arange(1, length + 1, dtype=np.int32) for length in lengths]),
        "dt": pa.repeat(day, len(rows)),
    }
    return pa.table({**added, **dict(zip(rows.column_names, rows.columns, strict=True))})


def exploded_batches(file: Path) -> Iterator[Batch]:
    for rows in pq.ParquetFile(file).iter_batches(BATCH_SIZE):
        yield {
            name: column.flatten().to_numpy().reshape(len(rows), -1)
            if pa.types.is_list(column.type)
            else column.to_numpy(zero_copy_only=False)
            for name, column in zip(rows.column_names, rows.columns, strict=True)
        }


def require_same_batches(home: Path, day: date, exploded: Path) -> None:
    pairs = zip_longest(batches(home, days=day, batch_size=BATCH_SIZE), exploded_batches(exploded), fillvalue={})
    for ours, theirs in pairs:
        if ours.keys() != theirs.keys() or not all(np.array_equal(ours[name], theirs[name]) for name in ours):
            raise Failure("the loader's batches differ from the exploded rows")


def require_same_actions_in_both(home: Path, day: date) -> None:
    """`batches` repeats a history for each item, so its first items' are those of `ranking_batches`."""
    padded, flat = hashlib.md5(), hashlib.md5()
    for batch in batches(home, days=day):
        is_first = batch["position"] == 1
        padded.update(batch["actions"][is_first][batch["action_types"][is_first] != 0])
    for batch in ranking_batches(home, days=day):
        flat.update(batch["actions"])
    if padded.digest() != flat.digest():
        raise Failure("ranking_batches gives other actions than batches")


def main(way: str, source: str, *days: str) -> None:
    start = time.perf_counter()
    if way == "exploded":
        stream = exploded_batches(Path(source))
    else:
        stream = READERS[way](source, days=days, batch_size=BATCH_SIZE)
    examples = sum(len(batch["item_id"]) for batch in stream)
    print(f"reading: {examples} examples in {time.perf_counter() - start:.4f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
