"""The fast path: copying each customer's newest actions into place, with no sort and no hashing.

Actions are stored by customer, newest first, and are offered newest segment first. So a history is
the runs of its customer, end to end, until it is full.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


class Runs(NamedTuple):
    """A stretch of a segment. Customers ascend; each has the rows from its offset to the next one."""

    customers: Ints
    offsets: Ints
    items: NDArray[np.integer]
    types: NDArray[np.int8]
    fields: Sequence[NDArray[Any]] = ()
    times: Ints | None = None  # only where a cut-off may fall within a run


def runs_of(
    customers: Ints,
    items: Ints,
    types: NDArray[np.int8],
    fields: Sequence[NDArray[Any]] = (),
    times: Ints | None = None,
) -> Runs:
    starts = np.flatnonzero(np.concatenate(([True], customers[1:] != customers[:-1])))
    return Runs(customers[starts], np.append(starts, len(customers)), items, types, fields, times)


class Slots:
    """Room for the history of each of the ascending `customers`, at `origins` in flat, zeroed arrays."""

    def __init__(
        self, customers: Ints, origins: Ints, room: Ints, item_type: str = "int64", field_types: Sequence[str] = ()
    ) -> None:
        self.customers, self.origins, self.room = customers, origins, room
        self.filled = np.zeros(len(customers), np.int64)
        self.items = np.zeros(room.sum(), item_type)
        self.types = np.zeros(room.sum(), np.int8)
        self.fields = [np.zeros(room.sum(), dtype) for dtype in field_types]

    def unfilled(self) -> NDArray[np.bool_]:
        return self.filled < self.room

    def extend(self, slots: Ints, runs: Runs, cutoffs: Ints | None = None) -> None:
        """Appends to each of the ascending `slots` as much of its customer's run as fits, from before its cut-off."""
        wanted = self.customers[slots]
        found = np.minimum(np.searchsorted(runs.customers, wanted), len(runs.customers) - 1)
        present = runs.customers[found] == wanted
        slots, found = slots[present], found[present]

        starts, stops = runs.offsets[found], runs.offsets[found + 1]
        if runs.times is not None and cutoffs is not None:
            starts = _first_before(runs.times, starts, stops, cutoffs[slots])
        lengths = np.minimum(stops - starts, self.room[slots] - self.filled[slots])
        sources = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        sources += np.arange(len(sources))
        targets = np.repeat(self.origins[slots] + self.filled[slots] - starts, lengths)
        targets += sources
        self.items[targets] = runs.items.take(sources)
        self.types[targets] = runs.types.take(sources)
        for target, source in zip(self.fields, runs.fields, strict=True):
            target[targets] = source.take(sources)
        self.filled[slots] += lengths


def _first_before(times: Ints, starts: Ints, stops: Ints, cutoffs: Ints) -> Ints:
    """A binary search in all the runs at once. Times descend within each."""
    while (searching := starts < stops).any():
        middles = (starts + stops) // 2
        is_late = searching & (times.take(middles, mode="clip") >= cutoffs)
        starts, stops = np.where(is_late, middles + 1, starts), np.where(searching & ~is_late, middles, stops)
    return starts
