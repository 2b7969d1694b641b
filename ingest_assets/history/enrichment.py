"""Writing a slice of a day's rankings with their histories."""

import math
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import arrays
from ingest_assets.core.fields import MISSING, StoredField, history_fields
from ingest_assets.core.names import DETAILS
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.inputs.packing import ITEM, TIME, TYPE
from ingest_assets.inputs.ranking_files import CELLS_IN_A_ROW_GROUP, RowGroups, rankings_in
from ingest_assets.inputs.reader import Folders, Inputs
from ingest_assets.inputs.row_lists import Ints, RowLists
from ingest_assets.storage.home import Home

CELLS_IN_A_SLICE = 14_000_000  # rankings times history length
CELLS_WITHOUT_A_HISTORY = 200  # what a ranking counts as under on_read
_CASTS = {"TIMESTAMP": ["timestamp[us]"], "DATE": ["timestamp[us]", "date32"], "BOOLEAN": ["bool"]}


@dataclass(frozen=True)
class RankingsOfDay:
    home: Home
    dt: date
    file: Path  # of `impressions`
    inputs: Inputs

    def slices(self) -> list[range]:
        """Of whole row groups. They are even in size and number, or one of two cores would idle."""
        footer, settings = pq.read_metadata(self.file), self.home.settings
        group = self.group_rows()
        most = 2 * CELLS_IN_A_SLICE // CELLS_IN_A_ROW_GROUP // (2 + len(settings.history_fields))
        groups = math.ceil(footer.num_rows / group)
        count = min(2 * math.ceil(groups / max(most, 1) / 2), groups)
        starts = [groups * number // count * group for number in range(count)]
        return [range(start, stop) for start, stop in pairwise([*starts, footer.num_rows])]

    def group_rows(self) -> int:
        groups = map((footer := pq.read_metadata(self.file)).row_group, range(footer.num_row_groups))
        items = max(
            max(group.column(at).num_values for at in range(group.num_columns)) // group.num_rows for group in groups
        )
        settings = self.home.settings
        length = settings.past_actions_count if settings.histories == "stored" else CELLS_WITHOUT_A_HISTORY
        return int(max(1, CELLS_IN_A_ROW_GROUP // max(length, items)))


class Written(NamedTuple):
    file: Path
    lengths: Ints  # how many rankings have each length of history


def enrich_slice(day: RankingsOfDay, rows: range, _: Connection) -> Written:
    settings, length = day.home.settings, day.home.settings.past_actions_count
    with pq.ParquetFile(day.file) as source:
        table = RowGroups([source]).rows(rows.start, rows.stop)
    inputs, file, counts = day.inputs, day.home.stage() / "slice.parquet", []
    with ExitStack() as stack:
        writer, step = None, day.group_rows()
        # A row group at a time, whose arrays stay in the processor's cache.
        for group in (table.slice(start, step) for start in range(0, len(table), step)):
            rankings = rankings_in(settings, day.dt, group)
            if settings.histories == "stored":
                counts.append((histories := inputs.histories(rankings, length)).lengths)
                enriched = with_histories(group, histories, settings)
            else:
                counts.append(inputs.history_lengths(rankings, length))
                enriched = group.add_column(3, "action_count", arrays.numbers(counts[-1].astype(np.int32)))
            writer = writer or stack.enter_context(pq.ParquetWriter(file, enriched.schema, **_options(settings)))
            writer.write_table(
                enriched if settings.zero_actions_padding else enriched.filter(arrays.flags(counts[-1] > 0))
            )
    return Written(file, np.bincount(np.concatenate(counts), minlength=length + 1))


def with_histories(rankings: pa.Table, histories: RowLists, settings: Settings) -> pa.Table:
    padded = histories.padded(settings.past_actions_count, (ITEM, TYPE))
    columns = {
        **{name: rankings[name] for name in ("ranking_id", "customer_id", "impressions")},
        "actions": _lists(padded[ITEM]),
        "action_types": _lists(padded[TYPE]),
        "action_count": arrays.numbers(histories.lengths.astype(np.int32)),
        "shown_at": rankings["shown_at"],
        **{field.history_name: _unpadded_lists(histories, field) for field in history_fields(settings)},
        DETAILS: rankings[DETAILS],
    }
    return pa.Table.from_arrays([*columns.values()], [*columns])


def filled_in(inputs: Inputs, day: date, rankings: pa.Table) -> pa.Table:
    """Rankings that were stored without their histories, with them."""
    settings = inputs.settings
    return with_histories(
        rankings, inputs.histories(rankings_in(settings, day, rankings), settings.past_actions_count), settings
    )


def fullest_ranking(settings: Settings, day: date, files: list[Path], folders: Folders) -> dict[str, Any] | None:
    """To show: of a day's first rankings, the one with the longest history."""
    for file in files[:1]:
        for batch in pq.ParquetFile(file).iter_batches(200, use_threads=False):
            table = pa.Table.from_batches([batch]).slice(arrays.filled(batch["action_count"], "int32", 0).argmax(), 1)
            table = filled_in(Inputs(settings, folders), day, table) if settings.histories == "on_read" else table
            return dict(table.select(table.column_names[:6]).to_pylist()[0])
    return None


def _options(settings: Settings) -> dict[str, Any]:
    if settings.histories == "on_read":
        return {"compression": "zstd", "use_dictionary": False, "write_statistics": ["customer_id", "action_count"]}
    # Text ids have random keys, whose differences are no smaller than they are.
    by_difference = ["history_action_time", *(["actions"] if settings.item_ids != "text" else [])]
    return {
        "compression": "zstd",
        # Level -1 skips the entropy coder, which is slow and gains little on ids.
        "compression_level": {"actions.list.element": -1},
        "write_batch_size": 65_536,
        "use_dictionary": False,
        "column_encoding": {f"{name}.list.element": "DELTA_BINARY_PACKED" for name in by_difference},
        "write_statistics": ["customer_id", "action_count"],
    }


def _lists(matrix: NDArray[np.integer]) -> pa.Array:
    flat, offsets = arrays.numbers(matrix.ravel()), np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(
        arrays.numbers(offsets), flat, pa.list_(pa.field("element", flat.type, nullable=False))
    )


def _unpadded_lists(histories: RowLists, field: StoredField) -> pa.Array:
    values = histories[field.name]
    flat = arrays.numbers(values, np.isnan(values) if field.is_float else values == MISSING)
    for type in _CASTS.get(field.type, ()):
        flat = flat.cast(type)
    # An action always has a time, and a column that can't be NULL is quicker to write.
    element = pa.field("element", flat.type, nullable=field.name != TIME)
    return pa.ListArray.from_arrays(arrays.numbers(histories.offsets.astype(np.int32)), flat, pa.list_(element))
