"""Reading stored actions for a set of customers: all or part of a day of `actions`, or a month's roll-up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core.arrays import as_numpy
from ingest_assets.history.extracts import BUSY_FILE
from ingest_assets.history.fields import MISSING, HistoryField
from ingest_assets.history.kernel import Ints, Runs, runs_of
from ingest_assets.storage.publishing import DAY_FILE

# How much of a segment is in memory at once.
GROUPS_AT_ONCE = 32
MAPPED_ROWS = 16_000_000


def column_chunks(metadata: pq.FileMetaData, column: str) -> list[pq.ColumnChunkMetaData]:
    """The first leaf column of that name, in each row group."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    if not groups:
        return []
    # Not `metadata.schema`, which ties the whole footer into a cycle that stays until the garbage collector runs.
    names = [groups[0].column(number).path_in_schema.split(".")[-1] for number in range(metadata.num_columns)]
    index = names.index(column)
    return [group.column(index) for group in groups]


def bounds(metadata: pq.FileMetaData, column: str) -> tuple[Ints, Ints]:
    """The least and the greatest value of an integer column in each row group."""
    groups = [chunk.statistics for chunk in column_chunks(metadata, column)]
    return np.array([g.min for g in groups], np.int64), np.array([g.max for g in groups], np.int64)


@dataclass(frozen=True)
class DaySegment:
    """A whole day of `actions`."""

    folder: Path
    fields: Sequence[HistoryField] = ()

    def metadata(self) -> pq.FileMetaData:
        return pq.read_metadata(self.folder / DAY_FILE)

    def runs_between(self, lowest: Ints, highest: Ints) -> Iterator[Runs]:
        """Covers the ascending, inclusive ranges of customers. A run may go on in the next stretch."""
        for table in _stretches(self.folder / DAY_FILE, _columns(self.fields), lowest, highest):
            yield _runs(table, self.fields)

    def runs(self, customers: Ints) -> Iterator[Runs]:
        return self.runs_between(customers, customers)


@dataclass(frozen=True)
class PartialDaySegment:
    """The day in which a cut-off falls: all its actions that have a time, also those past the cap."""

    folder: Path
    fields: Sequence[HistoryField] = ()

    def runs_between(self, lowest: Ints, highest: Ints) -> Iterator[Runs]:
        columns, busy = _columns(self.fields, "action_time", "_is_date"), []
        if (self.folder / BUSY_FILE).exists():
            for table in _stretches(self.folder / BUSY_FILE, columns, lowest, highest):
                busy.append(runs := _runs(table, self.fields, timed=True))
                yield runs
        for table in _stretches(self.folder / DAY_FILE, columns, lowest, highest):
            left_out = table["_is_date"].to_numpy()
            for runs in busy:
                left_out = left_out | np.isin(table["customer_id"].to_numpy(), runs.customers)
            if not left_out.all():
                yield _runs(table.filter(~left_out) if left_out.any() else table, self.fields, timed=True)

    def runs(self, customers: Ints) -> Iterator[Runs]:
        return self.runs_between(customers, customers)


@dataclass(frozen=True)
class MonthSegment:
    """The arrays of `Runs`, uncompressed, so that only the rows wanted are ever touched."""

    folder: Path
    fields: Sequence[HistoryField] = ()

    @property
    def files(self) -> list[Path]:
        names = ["customers", "offsets", "items", "types", *(f"field_{index}" for index in range(len(self.fields)))]
        return [self.folder / f"{name}.npy" for name in names]

    def runs(self, customers: Ints) -> Iterator[Runs]:
        position = 0
        while position < len(customers):
            # Mapped anew for each stretch, since pages count as this process's memory until unmapped.
            stored, offsets, items, types, *fields = (np.asarray(np.load(file, "r")) for file in self.files)
            first = int(np.searchsorted(stored, customers[position]))
            if first == len(stored):
                return
            rows = MAPPED_ROWS // (1 + 2 * len(fields))
            stop = max(first + 1, int(np.searchsorted(offsets, offsets[first] + rows)) - 1)
            yield Runs(stored[first:stop], offsets[first : stop + 1], items, types, fields)
            position = int(np.searchsorted(customers, stored[stop - 1], "right"))


Segment = DaySegment | PartialDaySegment | MonthSegment


def _columns(fields: Sequence[HistoryField], *more: str) -> list[str]:
    return list(dict.fromkeys(["customer_id", "item_id", "action_type", *(field.stored for field in fields), *more]))


def _stretches(path: Path, columns: list[str], lowest: Ints, highest: Ints) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        firsts, lasts = bounds(file.metadata, "customer_id")
        needed = np.flatnonzero(np.searchsorted(highest, firsts) < np.searchsorted(lowest, lasts, "right"))
        for start in range(0, len(needed), GROUPS_AT_ONCE):
            yield file.read_row_groups(needed[start : start + GROUPS_AT_ONCE].tolist(), columns, use_threads=False)


def _runs(table: pa.Table, fields: Sequence[HistoryField], timed: bool = False) -> Runs:
    def numbers(name: str, dtype: str) -> NDArray[Any]:
        column = table[name].cast(dtype)
        return as_numpy(column.fill_null(MISSING if dtype == "int64" else np.nan) if column.null_count else column)

    values = [numbers(field.stored, field.dtype) for field in fields]
    times = numbers("action_time", "int64") if timed else None
    return runs_of(
        numbers("customer_id", "int64"), numbers("item_id", "int64"), numbers("action_type", "int8"), values, times
    )
