"""Any number of actions, in pieces that fit in memory and each have all the rows of their keys."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain, islice, pairwise
from operator import or_

import numpy as np

from ingest_assets.core import arrays
from ingest_assets.core.arrays import tables_of
from ingest_assets.core.fields import StoredField
from ingest_assets.core.ordering import order_of
from ingest_assets.core.sql import Connection
from ingest_assets.core.threads import Made, in_order
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE, Extent
from ingest_assets.inputs.row_lists import Columns, Ints, by_key
from ingest_assets.inputs.segment import Segment, write_segment
from ingest_assets.storage.home import Home

ROWS_AT_ONCE, SAMPLES_IN_A_PIECE, MOST_THREADS = 1 << 20, 256, 2

Piece = tuple[Ints, Columns]  # a key for each row, and the rows


def batches_of(connection: Connection, actions: str, fields: Sequence[StoredField]) -> Iterator[Piece]:
    """Of a query by `actions_of`, whose `customer_id` may stand for any key. Missing values are as a store has them."""
    values = "".join(f", coalesce(_field_{index}, {field.missing})" for index, field in enumerate(fields))
    query = f"select customer_id, action_time, action_type, item_id, _is_date{values} from ({actions})"
    names = TIME, TYPE, ITEM, IS_DATE, *(field.name for field in fields)
    for table in tables_of(connection, query, ROWS_AT_ONCE):
        keys, *columns = map(arrays.as_numpy, table.columns)
        yield keys, dict(zip(names, columns, strict=True))


class Grouped:
    """One batch is held as it is. Of more, each is put aside in the order of its keys, and read back by ranges."""

    def __init__(self, home: Home, batches: Iterator[Piece]) -> None:
        self._held, self._aside = [*islice(batches, 2)], list[Segment]()
        self._threads = min(home.settings.threads, MOST_THREADS)
        if len(self._held) > 1:
            batches, self._held = chain(iter(self._held), batches), []
            self._aside = [*in_order(lambda batch: _put_aside(home, *batch), batches, self._threads)]
        self.rows = sum(len(keys) for keys, _ in self._held) + sum(each.rows for each in self._aside)

    @property
    def extent(self) -> Extent:
        extents = [*(Extent.of(rows) for _, rows in self._held), *(each.extent for each in self._aside)]
        return reduce(or_, extents) if extents else Extent(0, 0)

    def map(self, work: Callable[[Ints, Columns], Made]) -> Iterator[Made]:
        """What the work makes of each piece. A piece is in no order, and has greater keys than the last."""
        yield from (work(*piece) for piece in self._held)
        edges = self._edges()
        spans = [pairwise([0, *each.keys.searchsorted(edges).tolist(), len(each.keys)]) for each in self._aside]
        filled = (each for each in zip(*spans, strict=True) if any(start < stop for start, stop in each))
        yield from in_order(lambda each: work(*self._piece(each)), filled, self._threads)

    def _piece(self, spans: Sequence[tuple[int, int]]) -> Piece:
        lists = [each.lists(slice(*span)) for each, span in zip(self._aside, spans, strict=True)]
        keys = np.concatenate([keys.repeat(rows.lengths) for keys, rows in lists])
        for each in self._aside:
            each.release()
        return keys, {name: np.concatenate([rows[name] for _, rows in lists]) for name in lists[0][1].columns}

    def _edges(self) -> Ints:
        samples = [np.empty(0, np.int64)]
        for each in self._aside:
            rows = np.arange(0, each.rows, ROWS_AT_ONCE // SAMPLES_IN_A_PIECE // 2, dtype=each.offsets.dtype)
            samples.append(each.keys[each.offsets.searchsorted(rows, "right") - 1])
            each.release()
        return np.unique(np.sort(np.concatenate(samples))[SAMPLES_IN_A_PIECE::SAMPLES_IN_A_PIECE])


def _put_aside(home: Home, keys: Ints, rows: Columns) -> Segment:
    """Its files are deleted at once, and last as long as they are mapped."""
    folder, order = home.stage(), order_of([keys])
    rows = {name: values.take(order) for name, values in rows.items()}
    types = {name: values.dtype.name for name, values in rows.items() if name not in (TIME, TYPE, ITEM, IS_DATE)}
    write_segment(folder, Extent.of(rows), types, [by_key(keys.take(order), rows)])
    segment = Segment(folder)
    shutil.rmtree(folder, ignore_errors=True)
    return segment
