"""Writing a day of an extract: the actions of some types, less each customer's oldest past the cap."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays, sql
from ingest_assets.core.ordering import order_of
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import actions_of
from ingest_assets.history.grouping import Grouped, Piece, actions_among, batches_of
from ingest_assets.inputs.packing import ITEM, TIME, TYPE
from ingest_assets.inputs.row_lists import Columns, Ints, is_first
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE, Staged

ROWS_IN_A_GROUP = 1 << 18
_SCHEMA = pa.schema({"customer_id": "int64", "action_time": "timestamp[us]", "action_type": "int8", "item_id": "int64"})
_PACKED = dict.fromkeys(("customer_id", "action_time", "item_id"), "DELTA_BINARY_PACKED")


def extract_day(home: Home, codes: Collection[int], files: list[Path], events: int, connection: Connection) -> Staged:
    """`events` is how many of these types the files have."""
    folder, most, excess, read = home.stage(), home.settings.past_actions_count, 0, 0
    if not files:
        return Staged(folder, 0, {"over_cap": 0})
    actions = actions_of(sql.parquet(files), home.settings, codes)

    def batches() -> Iterator[Piece]:
        """Each is capped too, or a robot's rows would not fit in one piece."""
        nonlocal excess, read
        for batch in batches_of(connection, actions, ()):
            piece, over_cap = _capped(most, *batch)
            excess, read = excess + over_cap, read + len(batch[0])
            yield piece

    grouped = Grouped(home, batches())
    options = {
        "compression": "zstd",
        "use_dictionary": ["action_type"],
        "column_encoding": _PACKED,
        "store_schema": False,
    }
    with (folder / DAY_FILE).open("wb") as file, pq.ParquetWriter(file, _SCHEMA, **options) as writer:
        for table, over_cap in grouped.map(partial(_as_table, most), cuts_keys=False):
            writer.write_table(table, ROWS_IN_A_GROUP)
            excess += over_cap
    written = pq.read_metadata(folder / DAY_FILE).num_rows
    expected = actions_among(connection, actions, events, read) - excess
    miscount = f"{written:,} rows, but clean_events has {expected:,} after the cap"
    return Staged(folder, written, {"over_cap": excess}, "" if written == expected else miscount)


def _as_table(most: int, customers: Ints, rows: Columns) -> tuple[pa.Table, int]:
    """In order of time, in which a row takes two bytes less."""
    (customers, rows), over_cap = _capped(most, customers, rows)
    order = order_of([rows[TIME]])
    columns = (arrays.numbers(each.take(order)) for each in (customers, rows[TIME], rows[TYPE], rows[ITEM]))
    typed = [column.view(type) for column, type in zip(columns, _SCHEMA.types, strict=True)]
    return pa.Table.from_arrays(typed, schema=_SCHEMA), over_cap


def _capped(most: int, customers: Ints, rows: Columns) -> tuple[Piece, int]:
    """Also returns how many rows should be gone. Counting by bucket first spares a sort of all who are not busy."""
    buckets = ((customers * 0x2545F4914F6CDD1D) >> 48) & 0xFFFF
    if (counts := np.bincount(buckets)).max() <= most:
        return (customers, rows), 0
    places, is_kept = np.flatnonzero(counts[buckets] > most), np.ones(len(customers), np.bool_)
    places = places[order_of([customers[places], rows[TYPE][places], ~rows[TIME][places], ~rows[ITEM][places]])]
    runs = (is_first(customers[places]) | is_first(rows[TYPE][places])).cumsum()
    is_kept[places[most:][runs[most:] == runs[:-most]]] = False
    kept = customers[is_kept], {name: values[is_kept] for name, values in rows.items()}
    return kept, int(np.maximum(np.bincount(runs) - most, 0).sum())
