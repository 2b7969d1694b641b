"""Writing a day of an extract: the actions of some types, less each customer's oldest past the cap."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays, sql
from ingest_assets.core.ordering import order_of
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import actions_of
from ingest_assets.history.grouping import Grouped, batches_of
from ingest_assets.inputs.packing import ITEM, TIME, TYPE
from ingest_assets.inputs.row_lists import Columns, Ints, is_first
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE, Staged

ROWS_IN_A_GROUP = 1 << 18
_SCHEMA = pa.schema({"customer_id": "int64", "action_time": "timestamp[us]", "action_type": "int8", "item_id": "int64"})
_PACKED = dict.fromkeys(("customer_id", "action_time", "item_id"), "DELTA_BINARY_PACKED")


def extract_day(home: Home, codes: Collection[int], events: list[Path], connection: Connection) -> Staged:
    folder, most, excess = home.stage(), home.settings.past_actions_count, 0
    if not events:
        return Staged(folder, 0, {"over_cap": 0})
    grouped = Grouped(home, batches_of(connection, actions_of(sql.parquet(events), home.settings, codes), ()))
    options = {"compression": "zstd", "use_dictionary": ["action_type"], "column_encoding": _PACKED}
    with (
        (folder / DAY_FILE).open("wb") as file,
        pq.ParquetWriter(file, _SCHEMA, store_schema=False, **options) as writer,
    ):
        for table, over_cap in grouped.map(partial(_capped, most)):
            writer.write_table(table, ROWS_IN_A_GROUP)
            excess += over_cap
    written, expected = pq.read_metadata(folder / DAY_FILE).num_rows, grouped.rows - excess
    miscount = f"{written:,} rows, but clean_events has {expected:,} after the cap"
    return Staged(folder, written, {"over_cap": excess}, "" if written == expected else miscount)


def _capped(most: int, customers: Ints, rows: Columns) -> tuple[pa.Table, int]:
    """In order of time, in which a row takes two bytes less. Also returns how many rows should be gone."""
    order, (past_the_cap, count) = order_of([rows[TIME]]), _past_the_cap(customers, rows, most)
    order = order[~np.isin(order, past_the_cap)] if count else order
    columns = (arrays.numbers(each.take(order)) for each in (customers, rows[TIME], rows[TYPE], rows[ITEM]))
    typed = [column.view(type) for column, type in zip(columns, _SCHEMA.types, strict=True)]
    return pa.Table.from_arrays(typed, schema=_SCHEMA), count


def _past_the_cap(customers: Ints, rows: Columns, most: int) -> tuple[Ints, int]:
    """Their places, and how many there should be. Counting by bucket first spares a sort of all who are not busy."""
    buckets = ((customers * 0x2545F4914F6CDD1D) >> 48) & 0xFFFF
    if (counts := np.bincount(buckets)).max() <= most:
        return buckets[:0], 0
    places = np.flatnonzero(counts[buckets] > most)
    places = places[order_of([customers[places], rows[TYPE][places], ~rows[TIME][places], ~rows[ITEM][places]])]
    runs = (is_first(customers[places]) | is_first(rows[TYPE][places])).cumsum()
    return places[most:][runs[most:] == runs[:-most]], int(np.maximum(np.bincount(runs) - most, 0).sum())
