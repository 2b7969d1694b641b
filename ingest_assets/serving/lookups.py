"""A segment opened for reading one customer at a time: an index in memory, and the rows in files.

Rows are read with `pread`, not mapped, since mapped pages would pile up as this process's memory.
"""

import os
import weakref
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.history.kernel import Ints
from ingest_assets.history.segments import DaySegment, MonthSegment, PartialDaySegment, Segment

_EVERYONE = np.array([np.iinfo(np.int64).min]), np.array([np.iinfo(np.int64).max])


class Stored(NamedTuple):
    file: IO[bytes]
    start: int  # of the first row, in bytes
    dtype: np.dtype[Any]

    def read(self, first: int, count: int) -> NDArray[Any]:
        size = self.dtype.itemsize
        return np.frombuffer(os.pread(self.file.fileno(), count * size, self.start + first * size), self.dtype)


class Lookup:
    """Its files stay readable after a run has replaced the segment, and are closed with the last reference to it."""

    def __init__(self, segment: Segment) -> None:
        self._stored: list[Stored] = []
        weakref.finalize(self, _close, self._stored)
        self.is_timed = isinstance(segment, PartialDaySegment)
        index = self._open_month(segment) if isinstance(segment, MonthSegment) else self._unpack_day(segment)
        self._customers, self._starts, self._stops = index

    def rows(self, customer: int, most: int) -> list[NDArray[Any]]:
        """The customer's items, types, fields and, if it is timed, times. Empty if they have none here."""
        place = self._customers.searchsorted(customer)
        if place == len(self._customers) or self._customers[place] != customer:
            return []
        first = int(self._starts[place])
        count = min(int(self._stops[place]) - first, most)
        arrays = [stored.read(first, count) for stored in self._stored]
        return [arrays[0][name] for name in names] if (names := arrays[0].dtype.names) else arrays

    def _open_month(self, segment: MonthSegment) -> tuple[Ints, Ints, Ints]:
        customers, offsets, *columns = (np.load(file, "r") for file in segment.files)
        for path, column in zip(segment.files[2:], columns, strict=True):
            self._stored.append(Stored(path.open("rb"), column.offset, column.dtype))
        return np.asarray(customers), np.asarray(offsets[:-1]), np.asarray(offsets[1:])

    def _unpack_day(self, segment: DaySegment | PartialDaySegment) -> tuple[Ints, Ints, Ints]:
        """Into a temporary file, since Parquet can be decoded only a page at a time."""
        dtypes = ["int64", "int8", *(field.dtype for field in segment.fields), *(["int64"] if self.is_timed else [])]
        record, file = np.dtype(",".join(dtypes)), TemporaryFile()  # noqa: SIM115
        self._stored.append(Stored(file, 0, record))
        customers, starts, rows = [np.empty(0, np.int64)], [np.empty(0, np.int64)], 0
        last = None
        for runs in segment.runs_between(*_EVERYONE):
            columns = [runs.items, runs.types, *runs.fields, *([] if runs.times is None else [runs.times])]
            file.write(np.rec.fromarrays(columns, dtype=record).data)
            # A run that goes on from the last stretch is no new one.
            skipped = int(runs.customers[0] == last)
            customers.append(runs.customers[skipped:])
            starts.append(runs.offsets[skipped:-1] + rows)
            rows, last = rows + len(runs.items), runs.customers[-1]
        file.flush()
        everyone = np.concatenate(customers)
        offsets: NDArray[Any] = np.append(np.concatenate(starts), rows).astype("uint32" if rows < 2**32 else "int64")
        if not self.is_timed:
            return everyone, offsets[:-1], offsets[1:]
        # The customers who pass the cap come first.
        order = np.argsort(everyone, kind="stable")
        return everyone[order], offsets[:-1][order], offsets[1:][order]


def _close(stored: list[Stored]) -> None:
    for each in stored:
        each.file.close()
