"""The fast path: copying each customer's newest actions into place, with no sort and no hashing.

Actions are stored by customer, newest first, and are offered newest segment first. So a history is
the runs of its customer, end to end, until it is full.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]


class Runs(NamedTuple):
    """A stretch of a segment. Customers ascend; each has the rows from its offset to the next one."""

    customers: Ints
    offsets: Ints
    items: NDArray[np.integer]
    types: NDArray[np.int8]


def runs_of(customers: Ints, items: Ints, types: NDArray[np.int8]) -> Runs:
    starts = np.flatnonzero(np.concatenate(([True], customers[1:] != customers[:-1])))
    return Runs(customers[starts], np.append(starts, len(customers)), items, types)


class Histories:
    """One slot for each of the ascending `customers`, at `origins` in flat, zeroed arrays."""

    def __init__(self, customers: Ints, origins: Ints, room: Ints, item_type: str = "int64") -> None:
        self.customers, self.origins, self.room = customers, origins, room
        self.filled = np.zeros(len(customers), np.int64)
        self.items = np.zeros(room.sum(), item_type)
        self.types = np.zeros(room.sum(), np.int8)

    def unfilled(self) -> NDArray[np.bool_]:
        return self.filled < self.room

    def extend(self, slots: Ints, runs: Runs) -> None:
        """Appends to each of the ascending `slots` as much of its customer's run as fits."""
        wanted = self.customers[slots]
        found = np.minimum(np.searchsorted(runs.customers, wanted), len(runs.customers) - 1)
        present = runs.customers[found] == wanted
        slots, found = slots[present], found[present]

        starts = runs.offsets[found]
        lengths = np.minimum(runs.offsets[found + 1] - starts, self.room[slots] - self.filled[slots])
        sources = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        sources += np.arange(len(sources))
        targets = np.repeat(self.origins[slots] + self.filled[slots] - starts, lengths)
        targets += sources
        self.items[targets] = runs.items.take(sources)
        self.types[targets] = runs.types.take(sources)
        self.filled[slots] += lengths
