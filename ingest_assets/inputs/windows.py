"""Adding up windows of rows. Within its group each row is older than the last, so a window is a run of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.inputs.packing import TIME
from ingest_assets.inputs.row_lists import Columns, Ints
from ingest_assets.inputs.totals import COUNT

# Sums keep so many digits, so that the order in which the same values were added doesn't show.
DIGITS = 13


class WindowRows(NamedTuple):
    """For each question, the stretch of the rows at `places` that its window holds."""

    places: Ints
    starts: Ints
    stops: Ints

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        edges = np.column_stack([self.starts, self.stops]).ravel()
        sums = np.add.reduceat(np.append(values[self.places], 0), edges)[::2]
        return np.where(self.starts < self.stops, sums, 0)

    def firsts(self, otherwise: int) -> Ints:
        return np.where(self.starts < self.stops, np.append(self.places, 0)[self.starts], otherwise)


class Timeline:
    """Those of some rows that count, for finding where an instant falls in a group."""

    def __init__(self, groups: Ints, times: Ints, is_counted: NDArray[np.bool_]) -> None:
        self.places = np.flatnonzero(is_counted)
        are_all = len(self.places) == len(groups)
        self._order = _in_order(*((groups, times) if are_all else (groups.take(self.places), times.take(self.places))))

    def first_before(self, groups: Ints, instants: Ints) -> Ints:
        return self._order.searchsorted(_in_order(groups, instants), "right")


def _in_order(groups: Ints, times: Ints) -> NDArray[np.complex128]:
    """Complex numbers sort by one part and then the other, and each part holds a time exactly until the year 2255."""
    both = np.empty(len(groups), np.complex128)
    both.real = groups
    np.negative(times, out=both.imag, casting="unsafe")
    return both


def aggregate(how: str, runs: list[WindowRows], rows: Columns, summed: str, last: str, cutoffs: Ints) -> NDArray[Any]:
    """A row stands for one action, unless it has a COUNT. `summed` and `last` name its values."""
    if how in ("last", "seconds_since"):
        none = len(rows[TIME])
        firsts = np.minimum.reduce([run.firsts(none) for run in runs])
        values, has_any = np.full(len(cutoffs), np.nan), firsts < none
        firsts = firsts[has_any]
        values[has_any] = rows[last][firsts] if how == "last" else (cutoffs[has_any] - rows[TIME][firsts]) / 1e6
        return values
    counts = np.add.reduce([run.sums(rows[COUNT]) if COUNT in rows else run.stops - run.starts for run in runs])
    if how == "count":
        return np.asarray(counts, np.int64)
    sums = _rounded(np.add.reduce([run.sums(rows[summed]) for run in runs]))
    return sums if how == "sum" else np.asarray(sums / np.where(counts, counts, np.nan))


def _rounded(sums: NDArray[Any]) -> NDArray[np.float64]:
    digits = np.floor(np.log10(np.abs(sums), where=sums != 0, out=np.zeros(len(sums))))
    scales = 10.0 ** np.clip(DIGITS - 1 - digits, 0, 22)
    return np.asarray(np.round(sums * scales) / scales)
