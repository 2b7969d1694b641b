"""How a segment holds a row in few bytes: two unsigned integers, a head and a tail.

From its top bit down, the head has the time, the type, whether the time is only a date, and those bits of the item
that the tail has no room for. So rows that are newest first have falling heads, and can be searched as they are.
"""

from dataclasses import astuple, dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.ordering import falling, order_of
from ingest_assets.inputs.row_lists import Columns, Ints

TIME, TYPE, ITEM, IS_DATE = "action_time", "_type", "_item", "_is_date"
DTYPES = {TIME: "int64", TYPE: "int8", ITEM: "int64", IS_DATE: "bool"}
_UNITS = (1_000_000, 1_000, 1)


@dataclass(frozen=True)
class Extent:
    """What a segment's rows lie within."""

    first: int
    last: int
    unit: int = 1  # of which every time is a multiple
    least_item: int = -(2**63)
    greatest_item: int = 2**63 - 1
    greatest_type: int = 127
    has_dates: bool = True

    @classmethod
    def of(cls, rows: Columns) -> "Extent":
        times, items = rows[TIME], rows[ITEM]
        unit = next(unit for unit in _UNITS if unit == 1 or (times // unit * unit == times).all())
        limits = times.min(), times.max(), items.min(), items.max(), rows[TYPE].max()
        first, last, least_item, greatest_item, greatest_type = map(int, limits)
        return cls(first, last, unit, least_item, greatest_item, greatest_type, bool(rows[IS_DATE].any()))

    def __or__(self, other: "Extent") -> "Extent":
        widest = min, max, min, min, max, max, max
        return Extent(*(pick(a, b) for pick, a, b in zip(widest, astuple(self), astuple(other), strict=True)))


class Layout(NamedTuple):
    """All that unpacking needs, unsigned. Each is one number for all rows, or an array of one for each row."""

    first: Any
    unit: Any
    time_shift: Any
    type_shift: Any
    type_mask: Any
    date_mask: Any
    least_item: Any
    high_mask: Any
    tail_bits: Any

    def items(self, head: NDArray[Any], tail: NDArray[Any], into: Ints) -> None:
        items = np.bitwise_and(head, self.high_mask, out=into.view(np.uint64))
        items <<= self.tail_bits
        items |= tail
        items += self.least_item

    def from_head(self, column: str, head: NDArray[Any], into: NDArray[Any]) -> None:
        if column == TYPE:
            into[:] = (head >> self.type_shift) & self.type_mask
        elif column == IS_DATE:
            into[:] = head & self.date_mask
        else:
            times = np.right_shift(head, self.time_shift, out=into.view(np.uint64))
            times *= self.unit
            times += self.first


class Packing:
    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self._span = (extent.last - extent.first) // extent.unit + 1
        type_bits = extent.greatest_type.bit_length()
        item_bits = (extent.greatest_item - extent.least_item).bit_length()
        fixed = self._span.bit_length() + type_bits + extent.has_dates
        fitting = (
            (head, tail) for head in (32, 64) for tail in (8, 16, 32, 64) if fixed + max(item_bits - tail, 0) <= head
        )
        head_bits, self._tail_bits = min(fitting, key=sum)
        self.head_dtype, self.tail_dtype = np.dtype(f"<u{head_bits // 8}"), np.dtype(f"<u{self._tail_bits // 8}")
        self._high_bits = max(item_bits - self._tail_bits, 0)
        self._type_shift = self._high_bits + extent.has_dates
        self._time_shift = self._type_shift + type_bits
        self.layout = Layout(
            first=extent.first % 2**64,
            unit=extent.unit,
            time_shift=self._time_shift,
            type_shift=self._type_shift,
            type_mask=(1 << type_bits) - 1,
            date_mask=extent.has_dates << self._high_bits,
            least_item=extent.least_item % 2**64,
            high_mask=(1 << self._high_bits) - 1,
            tail_bits=self._tail_bits,
        )

    def pack(self, rows: Columns) -> tuple[NDArray[Any], NDArray[Any]]:
        extent, dtype = self.extent, self.head_dtype
        items = (rows[ITEM] - extent.least_item).view(np.uint64)
        head = ((rows[TIME] - extent.first) // extent.unit).astype(dtype) << self._time_shift
        head |= rows[TYPE].astype(dtype) << self._type_shift
        if extent.has_dates:
            head |= rows[IS_DATE].astype(dtype) << self._high_bits
        if self._high_bits:
            head |= (items >> self._tail_bits).astype(dtype)
        return head, items.astype(self.tail_dtype)

    def least_head(self, time: int) -> int:
        """That of a row at or after the time."""
        return -((self.extent.first - time) // self.extent.unit) << self._time_shift

    def least_heads(self, times: Ints) -> NDArray[Any]:
        units = np.minimum(np.maximum(-((self.extent.first - times) // self.extent.unit), 0), self._span)
        return np.asarray(units.astype(self.head_dtype) << self._time_shift)


def in_store_order(keys: Ints, rows: Columns) -> tuple[Ints, Columns]:
    """By key and newest first, and then by falling type, item and each other column, with NULL last."""
    names = [TIME, TYPE, ITEM, *(name for name in rows if name not in DTYPES)]
    order = order_of(chain([keys], (falling(rows[name]) for name in names)))
    return keys.take(order), {name: values.take(order) for name, values in rows.items()}
