"""A list of rows for each of several keys, end to end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ingest_assets.core import arrays

Ints = NDArray[np.int64]
Columns = dict[str, NDArray[Any]]

# Few searches are made quick by fewer steps, and many by fewer probes.
_PROBES_IN_A_STEP, _MOST_PROBES = 3000, 64
_COUNTING = np.arange(1 << 17)


def offsets_of(lengths: NDArray[Any]) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: NDArray[Any], lengths: NDArray[Any]) -> Ints:
    """The numbers from each start on, as many as its length, end to end."""
    offsets = offsets_of(lengths)
    numbers: Ints = (starts - offsets[:-1]).repeat(lengths)
    for start in range(0, len(numbers), len(_COUNTING)):
        block = numbers[start : start + len(_COUNTING)]
        block += _COUNTING[: len(block)] + start if start else _COUNTING[: len(block)]
    return numbers


def first_below(values: NDArray[Any], starts: Ints, stops: Ints, limits: NDArray[Any]) -> Ints:
    """In each run of falling values, the place of the first below its limit. `limits` may have several rows of them."""
    ways = min(max(_PROBES_IN_A_STEP // limits.size, 2), _MOST_PROBES)
    step, longest, found = 1, int((stops - starts).max()), starts + np.zeros(limits.shape, np.int64)
    while step * ways <= longest:
        step *= ways
    probes = np.arange(1, min(ways, longest + 1)).reshape(-1, *[1] * limits.ndim)
    while step and longest:
        places = found + (probes * step - 1)
        is_above = values.take(places, mode="clip") >= limits
        is_above &= places < stops
        found += (np.add.reduce(is_above) if ways > 2 else is_above[0]) * step
        step //= ways
    return found


@dataclass(frozen=True)
class RowLists:
    offsets: Ints  # list n is the rows from offsets[n] up to offsets[n + 1]
    columns: Columns

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Ints:
        """The list that each row is in."""
        return np.arange(len(self.offsets) - 1).repeat(self.lengths)

    @classmethod
    def joined(cls, pieces: Sequence["RowLists"]) -> "RowLists":
        if len(pieces) == 1:
            return pieces[0]
        columns = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0].columns}
        return cls(offsets_of(np.concatenate([piece.lengths for piece in pieces])), columns)

    def take(self, lists: Ints) -> "RowLists":
        """Copies of these lists. As Arrow's binary values each is copied whole, where NumPy would index every row."""
        offsets, columns = offsets_of(self.offsets.take(lists + 1) - self.offsets.take(lists)), {}
        which = arrays.integers(lists)
        for name, values in self.columns.items():
            buffers = [None, pa.py_buffer(self.offsets * values.itemsize), pa.py_buffer(values)]
            taken = pc.take(pa.Array.from_buffers(pa.large_binary(), len(self.offsets) - 1, buffers), which)
            columns[name] = np.frombuffer(taken.buffers()[2], values.dtype, offsets[-1])
        return RowLists(offsets, columns)

    def where(self, is_kept: NDArray[np.bool_]) -> "RowLists":
        kept = np.flatnonzero(is_kept)
        return RowLists(kept.searchsorted(self.offsets), {name: each.take(kept) for name, each in self.columns.items()})

    def followed_by(self, others: "RowLists") -> "RowLists":
        """Each list with the other's rows after its own. It has the other's columns."""
        own, more = self.lengths, others.lengths
        offsets = offsets_of(own + more)
        places = ranges(offsets[:-1], own), ranges(offsets[:-1] + own, more)
        columns = {name: np.empty(offsets[-1], values.dtype) for name, values in others.columns.items()}
        for name, values in columns.items():
            values[places[0]], values[places[1]] = self[name], others[name]
        return RowLists(offsets, columns)

    def head(self, most: Ints | int) -> "RowLists":
        if ((lengths := self.lengths) <= most).all():
            return self
        lengths = np.minimum(lengths, most)
        kept = ranges(self.offsets[:-1], lengths)
        return RowLists(offsets_of(lengths), {name: values.take(kept) for name, values in self.columns.items()})

    def padded(self, length: int, names: Iterable[str] | None = None) -> Columns:
        """A matrix for each column, with a row a list and zeros on the right. No list may be longer."""
        is_filled, matrices = np.arange(length, dtype=np.int32) < self.lengths.astype(np.int32)[:, None], {}
        for name in self.columns if names is None else names:
            matrices[name] = np.zeros(is_filled.shape, self[name].dtype)
            matrices[name][is_filled] = self[name]
        return matrices


def is_first(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Of its run of equal ones."""
    flags = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    return flags


def by_key(keys: NDArray[Any], rows: Columns) -> tuple[Ints, RowLists]:
    """The distinct keys and a list for each, of rows that are in the order of their keys."""
    starts = np.flatnonzero(is_first(keys))
    return np.asarray(keys[starts], np.int64), RowLists(np.append(starts, len(keys)), rows)
