"""Any number of actions, in pieces that fit in memory and each have all the rows of a range of keys."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice, pairwise
from operator import or_

import numpy as np

from ingest_assets.core import arrays, sql
from ingest_assets.core.arrays import tables_of
from ingest_assets.core.fields import StoredField
from ingest_assets.core.ordering import order_of
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.core.threads import Made, in_order
from ingest_assets.inputs.packing import DTYPES, IS_DATE, ITEM, TIME, TYPE, Extent
from ingest_assets.inputs.row_lists import Columns, Ints, by_key, is_first
from ingest_assets.inputs.segment import Segment, unpack, write_segment
from ingest_assets.inputs.store import ALL_TIME
from ingest_assets.storage.home import Home

ROWS_AT_ONCE, SAMPLES_IN_A_PIECE, MOST_THREADS = 1 << 20, 256, 2

Piece = tuple[Ints, Columns]  # a key for each row, and the rows


def threads_for(settings: Settings) -> int:
    """Each has a piece in hand."""
    return min(settings.threads, MOST_THREADS)


def batches_of(connection: Connection, actions: str, fields: Sequence[StoredField]) -> Iterator[Piece]:
    """Of a query by `actions_of`, whose `customer_id` may stand for any key. Missing values are as a store has them."""
    values = "".join(f", coalesce(_field_{index}, {field.missing})" for index, field in enumerate(fields))
    query = f"select customer_id, action_time, action_type, item_id, _is_date{values} from ({actions})"
    names = TIME, TYPE, ITEM, IS_DATE, *(field.name for field in fields)
    for table in tables_of(connection, query, ROWS_AT_ONCE):
        keys, *columns = map(arrays.as_numpy, table.columns)
        yield keys, dict(zip(names, columns, strict=True))


def actions_among(connection: Connection, actions: str, events: int, read: int) -> int:
    """How many rows the query has. Cleaning has counted its `events`, so a scan is needed only if fewer were read."""
    return events if events == read else int(sql.rows(connection, f"select count(*) from ({actions})")[0][0])


class Grouped:
    """One batch is held as it is. Of more, each is put aside in the order of its keys, and read back by ranges."""

    def __init__(self, home: Home, batches: Iterator[Piece]) -> None:
        self._held, self._aside = [*islice(batches, 2)], list[Segment]()
        self._threads = threads_for(home.settings)
        if len(self._held) > 1:
            batches, self._held = chain(iter(self._held), batches), []
            self._aside = [*in_order(lambda batch: _put_aside(home, *batch), batches, self._threads)]
        self.rows = sum(len(keys) for keys, _ in self._held) + sum(each.rows for each in self._aside)

    @property
    def extent(self) -> Extent:
        extents = [*(Extent.of(rows) for _, rows in self._held), *(each.extent for each in self._aside)]
        return reduce(or_, extents) if extents else Extent(0, 0)

    def map(self, work: Callable[[Ints, Columns], Made], cuts_keys: bool) -> Iterator[Made]:
        """What the work makes of each piece. A piece is in no order, and has greater keys than the last.

        With `cuts_keys`, a key that would fill a piece by itself goes on in the next, with its older rows.
        """
        yield from (work(*piece) for piece in self._held)
        if self._aside:
            keys, times = self._edges(cuts_keys)
            spans = [pairwise([0, *_rows_before(each, keys, times).tolist(), each.rows]) for each in self._aside]
            pieces = ([*zip(self._aside, each, strict=True)] for each in zip(*spans, strict=True))
            filled = filter(None, ([(each, rows) for each, rows in piece if rows[0] < rows[1]] for piece in pieces))
            yield from in_order(lambda piece: work(*_read(piece)), filled, self._threads)

    def _edges(self, cuts_keys: bool) -> tuple[Ints, Ints]:
        """Each piece but the first starts with that key's rows from before that time."""
        samples = []
        for each in self._aside:
            rows = np.arange(0, each.rows, ROWS_AT_ONCE // SAMPLES_IN_A_PIECE // 2)
            unpack([(each, rows)], {TIME: (times := np.empty(len(rows), np.int64))})
            samples.append([each.keys_at(rows), times])
            each.release()
        keys, times = np.concatenate(samples, axis=1)
        edges = order_of([keys, ~times])[::SAMPLES_IN_A_PIECE]
        return keys[edges], np.where(is_first(keys[edges]) | (not cuts_keys), ALL_TIME[1] * 2, times[edges])


def _rows_before(segment: Segment, keys: Ints, times: Ints) -> Ints:
    starts, stops = (each.astype(np.int64) for each in segment.runs(keys))
    rows = segment.first_before(starts, stops, times)
    segment.release()
    return rows


def _read(spans: Sequence[tuple[Segment, tuple[int, int]]]) -> Piece:
    lists = [segment.lists(*rows) for segment, rows in spans]
    keys = np.concatenate([keys.repeat(rows.lengths) for keys, rows in lists])
    for segment, _ in spans:
        segment.release()
    return keys, {name: np.concatenate([rows[name] for _, rows in lists]) for name in lists[0][1].columns}


def _put_aside(home: Home, keys: Ints, rows: Columns) -> Segment:
    """Its files are deleted at once, and last as long as they are mapped."""
    folder, order = home.stage(), order_of([keys, ~rows[TIME]])
    rows = {name: values.take(order) for name, values in rows.items()}
    types = {name: values.dtype.name for name, values in rows.items() if name not in DTYPES}
    write_segment(folder, Extent.of(rows), types, [by_key(keys.take(order), rows)])
    segment = Segment(folder)
    shutil.rmtree(folder, ignore_errors=True)
    return segment
