"""Reading rankings from Parquet by their place in the day."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays
from ingest_assets.core.fields import MISSING
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.rankings import Rankings
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.row_lists import Columns, Ints, offsets_of, ranges

CELLS_IN_A_ROW_GROUP = 1_000_000  # rankings times history length


class RowGroups:
    """The rows of some files, end to end."""

    def __init__(self, files: Sequence[pq.ParquetFile]) -> None:
        self.schema = files[0].schema_arrow
        self.groups = [(file, number) for file in files for number in range(file.num_row_groups)]
        self._edges = offsets_of(np.array([file.metadata.row_group(n).num_rows for file, n in self.groups], np.int64))

    def __len__(self) -> int:
        return int(self._edges[-1])

    def rows(self, start: int, stop: int, columns: list[str] | None = None) -> pa.Table:
        if start == stop:
            return self.schema.empty_table().select(columns or self.schema.names)
        first, last = self._edges.searchsorted([start, stop - 1], "right") - 1
        by_file = groupby(self.groups[first : last + 1], itemgetter(0))
        tables = [file.read_row_groups([n for _, n in groups], columns, use_threads=False) for file, groups in by_file]
        return pa.concat_tables(tables).slice(start - self._edges[first], stop - start)


def rankings_in(settings: Settings, day: date, table: pa.Table) -> Rankings:
    shown_at = arrays.filled(table["shown_at"], "int64", MISSING)
    return Rankings.of_day(settings, day, arrays.filled(table["customer_id"], "int64", 0), shown_at)


def items_in(table: pa.Table) -> tuple[Ints, Ints]:
    """The offsets of the rankings' items, and their ids."""
    shown = arrays.whole(table["impressions"])
    lengths = arrays.filled(shown.value_lengths(), "int64", 0)
    return offsets_of(lengths), arrays.filled(shown.flatten().field("item_id"), "int64", 0)


def example_keys(table: pa.Table, offsets: Ints, items: Ints) -> dict[str, pa.Array]:
    """What tells one item shown from another within a day."""
    lengths = np.diff(offsets)
    rankings = arrays.integers(np.arange(len(table)).repeat(lengths))
    return {
        **{name: table[name].take(rankings) for name in ("ranking_id", "customer_id")},
        "position": arrays.numbers(ranges(np.ones_like(lengths), lengths).astype(np.int32)),
        "item_id": arrays.integers(items),
    }


def feature_arrays(inputs: Inputs, values: Columns) -> dict[str, pa.Array]:
    """What `Inputs.of_items` gives, as `example_features` holds it."""
    typed = {name: array for dataset in inputs.attributes for name, array in dataset.as_arrow(values).items()}
    return {
        name: typed[name] if name in typed else arrays.numbers(values[name], np.isnan(values[name]))
        for name in (column.name for column in inputs.settings.feature_columns)
    }
