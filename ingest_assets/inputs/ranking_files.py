"""Reading rankings from Parquet by their place in the day."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays
from ingest_assets.core.fields import MISSING
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.row_lists import offsets_of

CELLS_IN_A_ROW_GROUP = 1_000_000  # rankings times history length


class RowGroups:
    """The rows of some files, end to end."""

    def __init__(self, files: Sequence[pq.ParquetFile]) -> None:
        self.schema = files[0].schema_arrow
        self.groups = [(file, number) for file in files for number in range(file.num_row_groups)]
        self._edges = offsets_of(np.array([file.metadata.row_group(n).num_rows for file, n in self.groups], np.int64))

    def rows(self, start: int, stop: int, columns: list[str] | None = None) -> pa.Table:
        if start == stop:
            return self.schema.empty_table().select(columns or self.schema.names)
        first, last = self._edges.searchsorted([start, stop - 1], "right") - 1
        tables = [file.read_row_group(n, columns, use_threads=False) for file, n in self.groups[first : last + 1]]
        return pa.concat_tables(tables).slice(start - self._edges[first], stop - start)


def rankings_in(settings: Settings, day: date, table: pa.Table) -> Rankings:
    shown_at = arrays.filled(table["shown_at"], "int64", MISSING)
    return Rankings.of_day(settings, day, arrays.filled(table["customer_id"], "int64", 0), shown_at)
