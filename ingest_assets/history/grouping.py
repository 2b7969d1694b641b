"""Any number of actions, in pieces that fit in memory and each have all the rows of their keys."""

import shutil
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, islice, pairwise
from operator import or_

import numpy as np

from ingest_assets.core import arrays
from ingest_assets.core.arrays import tables_of
from ingest_assets.core.fields import StoredField
from ingest_assets.core.ordering import order_of
from ingest_assets.core.sql import Connection
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE, Extent
from ingest_assets.inputs.row_lists import Columns, Ints, by_key
from ingest_assets.inputs.segment import Segment, write_segment
from ingest_assets.storage.home import Home

ROWS_AT_ONCE, SAMPLES_IN_A_PIECE = 1 << 20, 256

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
        if len(self._held) > 1:
            batches, self._held = chain(iter(self._held), batches), []
            self._aside = [_put_aside(home, *batch) for batch in batches]
        self.rows = sum(len(keys) for keys, _ in self._held) + sum(each.rows for each in self._aside)

    @property
    def extent(self) -> Extent:
        extents = [*(Extent.of(rows) for _, rows in self._held), *(each.extent for each in self._aside)]
        return reduce(or_, extents) if extents else Extent(0, 0)

    def pieces(self) -> Iterator[Piece]:
        """Each has greater keys than the last, in no order."""
        yield from self._held
        edges = self._edges()
        spans = [pairwise([0, *each.keys.searchsorted(edges).tolist(), len(each.keys)]) for each in self._aside]
        for of_piece in zip(*spans, strict=True):
            lists = [each.lists(slice(*span)) for each, span in zip(self._aside, of_piece, strict=True)]
            keys = np.concatenate([keys.repeat(rows.lengths) for keys, rows in lists])
            columns = {name: np.concatenate([rows[name] for _, rows in lists]) for name in lists[0][1].columns}
            del lists
            for each in self._aside:
                each.release()
            yield from [(keys, columns)] if len(keys) else ()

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
