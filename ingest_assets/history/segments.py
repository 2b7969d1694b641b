"""Reading stored actions for a set of customers: a day of `actions`, or a month's roll-up."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ingest_assets.history.kernel import Ints, Runs, runs_of
from ingest_assets.storage.publishing import DAY_FILE

# How much of a segment is in memory at once.
GROUPS_AT_ONCE = 32
MAPPED_ROWS = 16_000_000


def bounds(metadata: pq.FileMetaData, column: str) -> tuple[Ints, Ints]:
    """The least and the greatest value of an integer column in each row group."""
    index = metadata.schema.names.index(column)
    groups = [metadata.row_group(group).column(index).statistics for group in range(metadata.num_row_groups)]
    return np.array([g.min for g in groups], np.int64), np.array([g.max for g in groups], np.int64)


@dataclass(frozen=True)
class DaySegment:
    folder: Path

    def metadata(self) -> pq.FileMetaData:
        return pq.read_metadata(self.folder / DAY_FILE)

    def runs_between(self, lowest: Ints, highest: Ints) -> Iterator[Runs]:
        """Covers the ascending, inclusive ranges of customers. A run may go on in the next stretch."""
        with pq.ParquetFile(self.folder / DAY_FILE) as file:
            firsts, lasts = bounds(file.metadata, "customer_id")
            needed = np.flatnonzero(np.searchsorted(highest, firsts) < np.searchsorted(lowest, lasts, "right"))
            for start in range(0, len(needed), GROUPS_AT_ONCE):
                groups = needed[start : start + GROUPS_AT_ONCE].tolist()
                table = file.read_row_groups(groups, ["customer_id", "item_id", "action_type"], use_threads=False)
                yield runs_of(*(column.to_numpy() for column in table.columns))

    def runs(self, customers: Ints) -> Iterator[Runs]:
        return self.runs_between(customers, customers)


@dataclass(frozen=True)
class MonthSegment:
    """The fields of `Runs` as uncompressed arrays, so that only the rows wanted are ever touched."""

    folder: Path

    def runs(self, customers: Ints) -> Iterator[Runs]:
        position = 0
        while position < len(customers):
            # Mapped anew for each stretch, since pages count as this process's memory until unmapped.
            whole = Runs(*(np.asarray(np.load(self.folder / f"{name}.npy", "r")) for name in Runs._fields))
            first = int(np.searchsorted(whole.customers, customers[position]))
            if first == len(whole.customers):
                return
            stop = max(first + 1, int(np.searchsorted(whole.offsets, whole.offsets[first] + MAPPED_ROWS)) - 1)
            yield whole._replace(customers=whole.customers[first:stop], offsets=whole.offsets[first : stop + 1])
            position = int(np.searchsorted(customers, whole.customers[stop - 1], "right"))


Segment = DaySegment | MonthSegment
