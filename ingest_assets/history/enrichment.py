"""Enriching several days at once, one range of customers at a time, so each segment is read once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import arrays
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.events.impressions import DETAILS, IMPRESSIONS
from ingest_assets.history.fields import MISSING, HistoryField, history_fields
from ingest_assets.history.kernel import Ints, Slots
from ingest_assets.history.lookback import cutoff_of
from ingest_assets.history.reach import Calendar, Reach, microseconds
from ingest_assets.history.segments import Segment, column_chunks
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE

CELLS_IN_A_RANGE = 14_000_000  # rankings times history length; each range opens every segment anew
CELLS_IN_A_ROW_GROUP = 1_000_000
_CASTS = {"TIMESTAMP": ["timestamp[us]"], "DATE": ["timestamp[us]", "date32"], "BOOLEAN": ["bool"]}


@dataclass(frozen=True)
class CustomerRange:
    home: Home
    rows: dict[date, tuple[int, int]]  # the slice of each day's impressions
    calendar: Calendar
    segments: Sequence[tuple[Segment, frozenset[Reach]]]


@dataclass(frozen=True)
class Part:
    file: Path
    lengths: Ints  # how many rankings have each length of history


def customers_and_cutoffs(home: Home, day: date) -> tuple[Ints, Ints]:
    """Of the day's rankings."""
    with pq.ParquetFile(IMPRESSIONS.partition(home, day) / DAY_FILE) as file:
        table = file.read(["customer_id", "shown_at"])
    return arrays.as_numpy(table["customer_id"]), _cutoffs(home.settings, day, table)


def _cutoffs(settings: Settings, day: date, rankings: pa.Table) -> Ints:
    [otherwise] = microseconds([cutoff_of(settings, day, None)])
    if settings.cutoff == "day":
        return np.full(len(rankings), otherwise)
    delay = settings.cutoff_delay_seconds * 10**6
    return np.asarray(rankings["shown_at"].cast("int64").fill_null(otherwise + delay).to_numpy(), np.int64) - delay


def items_per_ranking(home: Home, day: date) -> int:
    """In the row group that has the longest rankings."""
    footer = pq.read_metadata(IMPRESSIONS.partition(home, day) / DAY_FILE)
    chunks = enumerate(column_chunks(footer, "item_id"))
    return int(max((chunk.num_values // max(footer.row_group(n).num_rows, 1) for n, chunk in chunks), default=0))


def split(customers: dict[date, Ints], history_length: int) -> list[dict[date, tuple[int, int]]]:
    """Cuts the days' rankings, which are sorted by customer, into ranges of equal size."""
    day_of = np.repeat(np.arange(len(customers)), [len(of_day) for of_day in customers.values()])
    day_of = day_of[np.argsort(np.concatenate(list(customers.values())), kind="stable")]
    ranges = max(1, -(-len(day_of) // max(1, CELLS_IN_A_RANGE // history_length)))
    if len(day_of) * history_length > 2 * CELLS_IN_A_ROW_GROUP:
        ranges += ranges % 2  # or one of two cores would idle through the last
    starts, slices = np.zeros(len(customers), np.int64), []
    for chunk in np.array_split(day_of, ranges):
        stops = starts + np.bincount(chunk, minlength=len(customers))
        slices.append({d: (int(a), int(b)) for d, a, b in zip(customers, starts, stops, strict=True) if a < b})
        starts = stops
    return [rows for rows in slices if rows]


def enrich_range(work: CustomerRange, _: Connection) -> dict[date, Part]:
    """Writes one part of each of the days: the rankings of this range, with their histories."""
    home, length = work.home, work.home.settings.past_actions_count
    rankings = {day: _read_rankings(home, day, *rows) for day, rows in work.rows.items()}
    customers = np.concatenate([arrays.as_numpy(table["customer_id"]) for table in rankings.values()])
    row_of_slot = np.argsort(customers, kind="stable")
    cutoffs = {day: _cutoffs(home.settings, day, table) for day, table in rankings.items()}
    reaches, reach_of_row = list[Reach](), []
    for day, of_day in cutoffs.items():
        distinct, which = work.calendar.reaches(day, of_day)
        reach_of_row.append(which + len(reaches))
        reaches += distinct
    reach_of_slot, cutoff_of_slot = (np.concatenate(rows)[row_of_slot] for rows in (reach_of_row, [*cutoffs.values()]))

    fields, room = history_fields(home.settings), np.full(len(customers), length)
    histories = Slots(customers[row_of_slot], row_of_slot * length, room, field_types=[field.dtype for field in fields])
    for segment, covering in work.segments:
        is_reached = np.array([reach in covering for reach in reaches])
        slots = np.flatnonzero(is_reached[reach_of_slot] & histories.unfilled())
        for runs in segment.runs(histories.customers[slots]) if len(slots) else ():
            histories.extend(slots, runs, cutoff_of_slot)

    counts = np.empty(len(customers), np.int32)
    counts[row_of_slot] = histories.filled
    folder, parts, start = home.stage(), {}, 0
    for day, table in rankings.items():
        stop = start + len(table)
        cells = slice(start * length, stop * length)
        columns = {
            **{name: table[name] for name in ("ranking_id", "customer_id", "impressions")},
            "actions": _lists(histories.items[cells], length),
            "action_types": _lists(histories.types[cells], length),
            "action_count": arrays.numbers(counts[start:stop]),
            "shown_at": table["shown_at"],
        }
        for field, values in zip(fields, histories.fields, strict=True):
            columns[field.column.name] = _unpadded_lists(values[cells], counts[start:stop], field)
        enriched = pa.Table.from_arrays([*columns.values(), table[DETAILS]], [*columns, DETAILS])
        if not home.settings.zero_actions_padding:
            enriched = enriched.filter(arrays.flags(counts[start:stop] > 0))
        write_enriched(enriched, folder / f"{day}.parquet", home.settings)
        parts[day] = Part(folder / f"{day}.parquet", np.bincount(counts[start:stop], minlength=length + 1))
        start = stop
    return parts


def write_enriched(table: pa.Table, file: Path, settings: Settings) -> None:
    items = sum(len(chunk.flatten()) for chunk in table["impressions"].chunks) // max(len(table), 1)
    # Text ids have random keys, whose differences are no smaller than they are.
    packed = ["action_types", "history_action_time", *(["actions"] if settings.item_ids != "text" else [])]
    pq.write_table(
        table,
        file,
        row_group_size=max(1, CELLS_IN_A_ROW_GROUP // max(settings.past_actions_count, items)),
        compression="zstd",
        # Level -1 skips the entropy coder, which is slow and gains little on ids.
        compression_level={"actions.list.element": -1},
        write_batch_size=65_536,
        use_dictionary=False,
        column_encoding={
            f"{name}.list.element": "DELTA_BINARY_PACKED" for name in packed if name in table.schema.names
        },
        write_statistics=["customer_id", "action_count"],
    )


def _read_rankings(home: Home, day: date, start: int, stop: int) -> pa.Table:
    with pq.ParquetFile(IMPRESSIONS.partition(home, day) / DAY_FILE) as file:
        edges = np.cumsum([0, *(file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))])
        first, last = np.searchsorted(edges, [start, stop - 1], "right") - 1
        groups = file.read_row_groups(range(first, last + 1), use_threads=False)
        return groups.slice(start - edges[first], stop - start)


def _lists(values: NDArray[np.integer], length: int) -> pa.Array:
    flat, offsets = arrays.numbers(values), arrays.numbers(np.arange(0, len(values) + 1, length, dtype=np.int32))
    element = pa.field("element", flat.type, nullable=False)
    return pa.ListArray.from_arrays(offsets, flat, pa.list_(element))


def _unpadded_lists(padded: NDArray[Any], counts: NDArray[np.int32], field: HistoryField) -> pa.Array:
    rows = padded.reshape(len(counts), -1)
    values = rows[np.arange(rows.shape[1]) < counts[:, None]]
    is_missing = np.isnan(values) if field.is_float else values == MISSING
    flat = pa.array(values, mask=is_missing if is_missing.any() else None)
    for type in _CASTS.get(field.type, ()):
        flat = flat.cast(type)
    # An action always has a time, and a column that can't be NULL is quicker to write.
    element = pa.field("element", flat.type, nullable=field.name != "action_time")
    return pa.ListArray.from_arrays(np.concatenate(([0], np.cumsum(counts))).astype(np.int32), flat, pa.list_(element))
