"""Writing a day of an extract: the actions of some types, less each customer's oldest past the cap.

A first pass counts the actions by a hash of their customer. Only those who may pass the cap are brought together.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import arrays, sql
from ingest_assets.core.ordering import order_of
from ingest_assets.core.sql import Connection
from ingest_assets.core.threads import in_order
from ingest_assets.history.action_rows import actions_of
from ingest_assets.history.grouping import Grouped, Piece, actions_among, batches_of, threads_for
from ingest_assets.inputs.packing import ITEM, TIME, TYPE
from ingest_assets.inputs.row_lists import Columns, Ints, is_first
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE, Staged

ROWS_IN_A_GROUP, ROWS_HELD, BUCKET_BITS = 1 << 18, 1 << 22, 18
_SCHEMA = pa.schema({"customer_id": "int64", "action_time": "timestamp[us]", "action_type": "int8", "item_id": "int64"})
_OPTIONS = {
    "compression": "zstd",
    "use_dictionary": ["action_type"],
    "column_encoding": dict.fromkeys(("customer_id", "action_time", "item_id"), "DELTA_BINARY_PACKED"),
    "store_schema": False,
}


def extract_day(home: Home, codes: Collection[int], files: list[Path], events: int, connection: Connection) -> Staged:
    """`events` is how many of these types the files have."""
    folder, settings, most, excess = home.stage(), home.settings, home.settings.past_actions_count, 0
    if not files:
        return Staged(folder, 0, {"over_cap": 0})
    actions = actions_of(sql.parquet(files), settings, codes)
    counts, pieces = _counted(partial(batches_of, connection, actions, ()))
    with (folder / DAY_FILE).open("wb") as file, pq.ParquetWriter(file, _SCHEMA, **_OPTIONS) as writer:

        def of_busy_customers() -> Iterator[Piece]:
            """Writes the others. Each piece is capped too, or a robot's rows would not fit in memory together."""
            nonlocal excess
            for others, busy, over_cap in in_order(partial(_split, most, counts > most), pieces, threads_for(settings)):
                if len(others):
                    writer.write_table(others, ROWS_IN_A_GROUP)
                excess += over_cap
                yield from [busy] if busy else ()

        for piece, over_cap in Grouped(home, of_busy_customers()).map(partial(_capped, most), cuts_keys=False):
            writer.write_table(_as_table(*piece), ROWS_IN_A_GROUP)
            excess += over_cap
    written = pq.read_metadata(folder / DAY_FILE).num_rows
    expected = actions_among(connection, actions, events, int(counts.sum())) - excess
    miscount = f"{written:,} rows, but clean_events has {expected:,} after the cap"
    return Staged(folder, written, {"over_cap": excess}, "" if written == expected else miscount)


def _counted(read: Callable[[], Iterator[Piece]]) -> tuple[Ints, Iterable[Piece]]:
    """The rows of each bucket; and the pieces, which are read again if they were too many to hold."""
    counts, held, rows = np.zeros(1 << BUCKET_BITS, np.int64), list[Piece](), 0
    for piece in read():
        np.add.at(counts, _buckets(piece[0]), 1)
        rows += len(piece[0])
        held = [*held, piece] if rows <= ROWS_HELD else []
    return counts, held or read()


def _buckets(customers: Ints) -> Ints:
    hashes = customers.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes >>= 64 - BUCKET_BITS
    return hashes.view(np.int64)


def _split(most: int, is_full: NDArray[np.bool_], piece: Piece) -> tuple[pa.Table, Piece | None, int]:
    """The rows outside the full buckets; and any within them, as `_capped` gives them."""
    if not (is_full.any() and (is_busy := is_full.take(_buckets(piece[0]))).any()):
        return _as_table(*piece), None, 0
    return _as_table(*_only(~is_busy, *piece)), *_capped(most, *_only(is_busy, *piece))


def _as_table(customers: Ints, rows: Columns) -> pa.Table:
    """In order of time, in which a row takes two bytes less."""
    columns = [customers, times := rows[TIME], rows[TYPE], rows[ITEM]]
    if (times[1:] < times[:-1]).any():
        order = order_of([times])
        columns = [each.take(order) for each in columns]
    typed = [arrays.numbers(column).view(type) for column, type in zip(columns, _SCHEMA.types, strict=True)]
    return pa.Table.from_arrays(typed, schema=_SCHEMA)


def _capped(most: int, customers: Ints, rows: Columns) -> tuple[Piece, int]:
    """Also returns how many rows should be gone."""
    order, is_kept = order_of([customers, rows[TYPE], ~rows[TIME], ~rows[ITEM]]), np.ones(len(customers), np.bool_)
    runs = (is_first(customers[order]) | is_first(rows[TYPE][order])).cumsum()
    is_kept[order[most:][runs[most:] == runs[:-most]]] = False
    return _only(is_kept, customers, rows), int(np.maximum(np.bincount(runs) - most, 0).sum())


def _only(is_chosen: NDArray[np.bool_], customers: Ints, rows: Columns) -> Piece:
    return customers[is_chosen], {name: values[is_chosen] for name, values in rows.items()}
