"""A day of `example_labels` or `example_features`, whose rows are in the order of the rankings' items."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from ingest_assets.core import arrays
from ingest_assets.inputs.ranking_files import RowGroups
from ingest_assets.inputs.row_lists import Ints, ranges
from ingest_assets.training.arrays import list_lengths
from ingest_assets.training.sources import HeldFiles

KEYS = ["customer_id", "ranking_id"]


class ExampleFiles:
    def __init__(self, files: HeldFiles, columns: list[str]) -> None:
        self._files, self._columns = files, columns

    @cached_property
    def _opened(self) -> tuple[RowGroups, Ints]:
        groups = self._files.open()
        return groups, arrays.filled(groups.rows(0, len(groups), KEYS[:1])[0], "int64", 0)

    def rows_of(self, rankings: pa.Table) -> dict[str, pa.Array]:
        """For each item of these rankings, which lie close together."""
        (groups, customers), counts = self._opened, list_lengths(rankings["impressions"])
        wanted = arrays.filled(rankings["customer_id"], "int64", 0)
        span = (
            (customers.searchsorted(wanted[0]), customers.searchsorted(wanted[-1], "right")) if len(wanted) else (0, 0)
        )
        rows = groups.rows(int(span[0]), int(span[1]), [*KEYS, "position", *self._columns])
        self._files.release()
        # These files also have the rankings that are open, or that have no history.
        if len(rows) != counts.sum():
            firsts = np.flatnonzero(arrays.filled(rows["position"], "int32", 0) == 1)
            starts = dict(zip(_keys(rows.select(KEYS).take(arrays.integers(firsts))), firsts.tolist(), strict=True))
            own = np.array([starts.get(key, 0) for key in _keys(rankings)], np.int64)
            rows = rows.take(arrays.integers(ranges(own, counts)))
        return {name: arrays.whole(rows[name]) for name in self._columns}

    def close(self) -> None:
        vars(self).pop("_opened", None)


def _keys(table: pa.Table) -> list[tuple[object, ...]]:
    return list(zip(*(table[name].to_pylist() for name in KEYS), strict=True))
