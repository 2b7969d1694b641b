"""Adding up windows of rows. Within its group each row is older than the last, so a window is a run of them."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.inputs.packing import TIME
from ingest_assets.inputs.row_lists import Columns, Ints, offsets_of
from ingest_assets.inputs.totals import COUNT, LAST, SUM

# Sums keep so many digits, so that the order in which the same values were added doesn't show.
DIGITS = 13


class Windows(NamedTuple):
    """For each question, where its windows start among the rows, and for each window where it stops."""

    starts: Ints
    stops: Ints  # a row of them for each window
    is_counted: NDArray[np.bool_] | None  # None if all rows are

    def counts(self, rows: Columns) -> Ints:
        """A row stands for one action, unless it has a COUNT."""
        if COUNT in rows:
            before = offsets_of(rows[COUNT] if self.is_counted is None else rows[COUNT] * self.is_counted)
            return before.take(self.stops) - before.take(self.starts)
        if self.is_counted is None:
            return self.stops - self.starts
        # Listing the fewer of the two kinds is quicker.
        is_most = 2 * np.count_nonzero(self.is_counted) > len(self.is_counted)
        [places] = (~self.is_counted if is_most else self.is_counted).nonzero()
        listed = places.searchsorted(self.stops) - places.searchsorted(self.starts)
        return self.stops - self.starts - listed if is_most else listed

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.is_counted is not None:
            # Left out and not set to 0, or the rounding would depend on which other rows were read.
            [places] = self.is_counted.nonzero()
            return Windows(places.searchsorted(self.starts), places.searchsorted(self.stops), None).sums(values[places])
        values = np.append(values, 0)
        # In the order of their rows, since what lies between two windows is added up too.
        order, sums = self.starts.argsort(), np.empty(self.stops.shape)
        for of_window, stops in zip(sums, self.stops, strict=True):
            of_window[order] = np.add.reduceat(values, np.column_stack([self.starts, stops])[order].ravel())[::2]
        return np.where(self.starts < self.stops, sums, 0)

    def firsts(self, otherwise: int) -> Ints:
        firsts = self.starts
        if self.is_counted is not None:
            places = np.append(self.is_counted.nonzero()[0], otherwise)
            firsts = places.take(places.searchsorted(firsts))
        return np.where(firsts < self.stops, firsts, otherwise)


def aggregate(how: str, parts: list[Windows], rows: Columns, cutoffs: Ints) -> NDArray[Any]:
    """A row of values for each window. The parts count different rows."""
    if how in ("last", "seconds_since"):
        firsts = reduce(np.minimum, (part.firsts(len(rows[TIME])) for part in parts))
        values = rows[LAST if how == "last" else TIME].take(firsts, mode="clip")
        return np.where(firsts < len(rows[TIME]), values if how == "last" else (cutoffs - values) / 1e6, np.nan)
    counts: Ints = reduce(np.add, (part.counts(rows) for part in parts))
    if how == "count":
        return counts
    sums = _rounded(reduce(np.add, (part.sums(rows[SUM]) for part in parts)))
    return sums if how == "sum" else np.asarray(sums / np.where(counts, counts, np.nan))


def _rounded(sums: NDArray[Any]) -> NDArray[np.float64]:
    digits = np.floor(np.log10(np.abs(sums), where=sums != 0, out=np.zeros(sums.shape)))
    scales = 10.0 ** np.clip(DIGITS - 1 - digits, 0, 22)
    return np.asarray(np.round(sums * scales) / scales)
