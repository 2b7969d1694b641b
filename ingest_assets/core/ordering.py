"""Ordering rows by several columns. NumPy sorts one array of integers many times faster than it finds an order, so the
columns' leading bits and the row's number are packed into one integer. Only rows that tie in those are looked at again.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEW_ROWS = 512  # are sooner sorted than packed


def order_of(columns: Iterable[NDArray[Any]]) -> NDArray[np.int64]:
    """Ascending by columns of integers, the first of which counts most. Rows that tie keep their order."""
    remaining = iter(columns)
    if (count := len(first := next(remaining))) < _FEW_ROWS:
        return np.lexsort([first, *remaining][::-1])
    number_bits = (count - 1).bit_length()
    packed, unused = _leading_bits(chain([first], remaining), count, 64 - number_bits)
    packed <<= number_bits
    packed |= np.arange(count, dtype=np.uint64)
    packed.sort()
    order = (packed & ((1 << number_bits) - 1)).view(np.int64)
    if unused is None:
        return order
    packed >>= number_bits
    if (is_tied := packed[1:] == packed[:-1]).any():
        places = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
        rows, is_first = order[places], np.append(True, ~is_tied[places[:-1]])
        # A column that is equal within each tie, such as the rest of a wide id, would only take up room.
        of_ties = (column[rows] for column in unused)
        telling = (column for column in of_ties if ((column[1:] != column[:-1]) & ~is_first[1:]).any())
        order[places] = rows[order_of(chain([is_first.cumsum()], telling))]
    return order


def falling(values: NDArray[Any]) -> NDArray[Any]:
    """Integers that rise as the values fall, with NaN last."""
    if values.dtype.kind != "f":
        return ~values
    bits = (values + 0.0).view(np.int64)
    return np.where(np.isnan(values), 2**63 - 1, np.where(bits < 0, bits & (2**63 - 1), ~bits))


def _leading_bits(
    columns: Iterator[NDArray[Any]], count: int, room: int
) -> tuple[NDArray[np.uint64], Iterator[NDArray[Any]] | None]:
    """Also returns what there was no room for."""
    packed = np.zeros(count, np.uint64)
    for column in columns:
        least = column.min()
        bits = (int(column.max()) - int(least)).bit_length()
        values, spare = np.subtract(column, least, dtype=np.int64).view(np.uint64), max(bits - room, 0)
        packed <<= bits - spare
        packed |= values >> spare if spare else values
        if spare:
            return packed, chain([(values & ((1 << spare) - 1)).view(np.int64) if room else column], columns)
        room -= bits
    return packed, None
