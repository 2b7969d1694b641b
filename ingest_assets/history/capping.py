"""Writing a day of the extracts: each has the actions of some types, less each customer's oldest past the cap.

A first pass counts the actions by a hash of their customer. Only those who may pass the cap are brought together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from operator import or_
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import arrays, sql
from ingest_assets.core.arrow_writer import VALUES_AT_ONCE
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
TYPES = 128  # a code is from 1 to 127
_SCHEMA = pa.schema({"customer_id": "int64", "action_time": "timestamp[us]", "action_type": "int8", "item_id": "int64"})
_OPTIONS = {
    "compression": "zstd",
    "use_dictionary": ["action_type"],
    "column_encoding": dict.fromkeys(("customer_id", "action_time", "item_id"), "DELTA_BINARY_PACKED"),
    "write_batch_size": VALUES_AT_ONCE,
    "max_rows_per_page": ROWS_IN_A_GROUP,
    "store_schema": False,
}


class Wanted(NamedTuple):
    """What goes into one extract."""

    fingerprint: str
    codes: Sequence[int]
    events: int  # how many of these types the files have


def extract_day(home: Home, files: list[Path], extracts: Sequence[Wanted], connection: Connection) -> Staged:
    """The first of the extracts, with the others along."""
    if not files:
        return Staged(home.stage(), 0, {"over_cap": 0})
    settings, most, codes = home.settings, home.settings.past_actions_count, [each.codes for each in extracts]
    folders, excess = [home.stage() for _ in extracts], np.zeros(TYPES, np.int64)
    actions = partial(actions_of, sql.parquet(files), settings)
    counts, read, pieces = _counted(partial(batches_of, connection, actions([*chain(*codes)]), ()))
    with ExitStack() as stack:
        targets = (stack.enter_context((folder / DAY_FILE).open("wb")) for folder in folders)
        writers = [stack.enter_context(pq.ParquetWriter(file, _SCHEMA, **_OPTIONS)) for file in targets]

        def write(tables: list[pa.Table], over_cap: Ints) -> None:
            excess[:] += over_cap
            for writer, table in zip(writers, tables, strict=True):
                if len(table):
                    writer.write_table(table, ROWS_IN_A_GROUP)

        def of_busy_customers() -> Iterator[Piece]:
            """Writes the others. Each piece is capped too, or a robot's rows would not fit in memory together."""
            split = partial(_split, codes, most, counts > most)
            for others, busy, over_cap in in_order(split, pieces, threads_for(settings)):
                write(others, over_cap)
                yield from [busy] if busy else ()

        for piece, over_cap in Grouped(home, of_busy_customers()).map(partial(_capped, most), cuts_keys=False):
            write(_as_tables(codes, *piece), over_cap)

    def checked(folder: Path, extract: Wanted) -> Staged:
        written, over_cap = pq.read_metadata(folder / DAY_FILE).num_rows, int(excess.take(extract.codes).sum())
        uncapped = actions_among(
            connection, actions(extract.codes), extract.events, int(read.take(extract.codes).sum())
        )
        miscount = f"{written:,} rows, but clean_events has {uncapped - over_cap:,} after the cap"
        return Staged(folder, written, {"over_cap": over_cap}, "" if written == uncapped - over_cap else miscount)

    first, *others = map(checked, folders, extracts)
    return replace(first, along={each.fingerprint: staged for each, staged in zip(extracts[1:], others, strict=True)})


def _counted(read: Callable[[], Iterator[Piece]]) -> tuple[Ints, Ints, Iterable[Piece]]:
    """The rows of each bucket and of each type; and the pieces, which are read again if they were too many to hold."""
    counts, by_type, held = np.zeros(1 << BUCKET_BITS, np.int64), np.zeros(TYPES, np.int64), list[Piece]()
    for customers, rows in read():
        np.add.at(counts, _buckets(customers), 1)
        by_type += np.bincount(rows[TYPE], minlength=TYPES)
        held = [*held, (customers, rows)] if by_type.sum() <= ROWS_HELD else []
    return counts, by_type, held or read()


def _buckets(customers: Ints) -> Ints:
    hashes = customers.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes >>= 64 - BUCKET_BITS
    return hashes.view(np.int64)


def _split(
    codes: Sequence[Sequence[int]], most: int, is_full: NDArray[np.bool_], piece: Piece
) -> tuple[list[pa.Table], Piece | None, Ints]:
    """The rows outside the full buckets; and any within them, as `_capped` gives them."""
    if not (is_full.any() and (is_busy := is_full.take(_buckets(piece[0]))).any()):
        return _as_tables(codes, *piece), None, np.zeros(TYPES, np.int64)
    return _as_tables(codes, *piece, ~is_busy), *_capped(most, *_only(is_busy, *piece))


def _as_tables(
    codes: Sequence[Sequence[int]], customers: Ints, rows: Columns, is_wanted: NDArray[np.bool_] | None = None
) -> list[pa.Table]:
    """One for each extract, in order of time, in which a row takes two bytes less."""
    tables, types = [], rows[TYPE] if is_wanted is None else rows[TYPE] * is_wanted
    for of_extract in codes:
        places = np.flatnonzero(reduce(or_, (types == code for code in of_extract)))
        if ((times := rows[TIME].take(places))[1:] < times[:-1]).any():
            order = order_of([times])
            places, times = places.take(order), times.take(order)
        columns = customers.take(places), times, types.take(places), rows[ITEM].take(places)
        typed = [arrays.numbers(column).view(type) for column, type in zip(columns, _SCHEMA.types, strict=True)]
        tables.append(pa.Table.from_arrays(typed, schema=_SCHEMA))
    return tables


def _capped(most: int, customers: Ints, rows: Columns) -> tuple[Piece, Ints]:
    """Also returns how many rows of each type should be gone."""
    order, is_kept = order_of([customers, rows[TYPE], ~rows[TIME], ~rows[ITEM]]), np.ones(len(customers), np.bool_)
    starts_a_run = is_first(customers[order]) | is_first(types := rows[TYPE][order])
    runs = starts_a_run.cumsum()
    is_kept[order[most:][runs[most:] == runs[:-most]]] = False
    excess = np.bincount(types[starts_a_run], np.maximum(np.bincount(runs)[1:] - most, 0), TYPES)
    return _only(is_kept, customers, rows), excess.astype(np.int64)


def _only(is_chosen: NDArray[np.bool_], customers: Ints, rows: Columns) -> Piece:
    return customers[is_chosen], {name: values[is_chosen] for name, values in rows.items()}
