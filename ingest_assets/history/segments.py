"""Building a segment of the store: each day is sorted by itself, which bounds memory, and the days are then merged."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import reduce
from itertools import chain, pairwise
from operator import or_
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ingest_assets.attributes.output import Changes
from ingest_assets.core import sql
from ingest_assets.core.clock import ONE_DAY, day_start, microseconds
from ingest_assets.core.fields import StoredField, Totalled
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import actions_of, events_with, with_tie_order
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE, Extent
from ingest_assets.inputs.row_lists import Ints, RowLists, by_key
from ingest_assets.inputs.segment import write_segment
from ingest_assets.inputs.store import Store, all_time
from ingest_assets.inputs.totals import COUNT, SUM, total_types, totals_of
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged

ROWS_AT_ONCE, ROWS_IN_A_SORT, SAMPLED_KEYS = 1 << 20, 8_000_000, 24


Pieces = Iterator[tuple[Ints, RowLists]]


@dataclass(frozen=True)
class SegmentSource:
    """What a segment is made from."""

    home: Home
    days: Mapping[date, list[Path]]  # the files of each one's clean events
    changes: Changes
    fields: Sequence[StoredField]

    def actions(self, day: date | None = None) -> str:
        """A query for those of one day, or of all."""
        settings, files = self.home.settings, self.days[day] if day else chain(*self.days.values())
        events = events_with(files, settings, self.changes, self.fields)
        return actions_of(events, settings, set(settings.actions.values()), self.fields)

    def in_order(self, connection: Connection, actions: str, rows: int = 0) -> Pieces:
        """By `customer_id`, which may stand for any key. Many `rows` are sorted by ranges of it, to bound memory."""
        edges = []
        if parts := rows // ROWS_IN_A_SORT:
            shares = [number / (parts + 1) for number in range(1, parts + 1)]
            sample = f"select customer_id from ({actions}) where hash(customer_id, action_time) % {parts * 64} = 0"
            [(edges,)] = sql.rows(connection, f"select quantile_disc(customer_id, {shares}) from ({sample})")
        for low, high in pairwise([None, *sorted(set(edges or ())), None]):
            bounds = [f"customer_id {sign} {edge}" for sign, edge in ((">=", low), ("<", high)) if edge is not None]
            yield from self._sorted(connection, f"from ({actions}) where {' and '.join(bounds) or 'true'}")

    def rows_on(self, day: date) -> int:
        return sum(pq.read_metadata(file).num_rows for file in self.days[day])

    def _sorted(self, connection: Connection, actions: str) -> Pieces:
        sql.define(connection, day_actions=actions)
        values = "".join(f", coalesce(_field_{index}, {field.missing})" for index, field in enumerate(self.fields))
        step = with_tie_order(sql.statement("history/sort_actions"), self.fields)
        query = (
            f"select customer_id, epoch_us(action_time), action_type, item_id, _is_date::tinyint{values} from ({step})"
        )
        names = TIME, TYPE, ITEM, IS_DATE, *(field.name for field in self.fields)
        for batch in filter(len, connection.sql(query).to_arrow_reader(ROWS_AT_ONCE)):
            keys, *columns = map(np.from_dlpack, batch.columns)
            yield by_key(keys, dict(zip(names, columns, strict=True)))


def build_segment(source: SegmentSource, connection: Connection) -> Staged:
    types = {field.name: field.dtype for field in source.fields}
    staged, keys, written = _write(
        source, types, lambda day: source.in_order(connection, source.actions(day), source.rows_on(day))
    )
    expected = [lists for _, lists in source.in_order(connection, f"from ({source.actions()}) where {_among(keys)}")]
    # Rows that tie in all else may differ in whether they have only a date.
    is_right = not staged.rows or all(
        np.array_equal(written[name], np.concatenate([lists[name] for lists in expected]), equal_nan=True)
        for name in written.columns.keys() - {IS_DATE}
    )
    return replace(staged, violation="" if is_right else "the actions of sampled customers differ from clean_events")


def build_totals(source: SegmentSource, totalled: Totalled, connection: Connection) -> Staged:
    stored = {field.name: f"_field_{index}" for index, field in enumerate(source.fields)}
    keys_by_name = {"item": "item_id"} | {field.name: field.as_key(stored[field.name]) for field in source.fields}
    key, value = keys_by_name[totalled.key], stored[totalled.column] if totalled.column else "0"

    def actions(day: date | None = None) -> str:
        counted = f"{key} is not null and {value} is not null"
        return f"select * replace ({key} as customer_id) from ({source.actions(day)}) where {counted}"

    def of_day(day: date) -> Pieces:
        for keys, lists in source.in_order(connection, actions(day), source.rows_on(day)):
            yield by_key(*totals_of(keys.repeat(lists.lengths), 0, lists.columns, totalled.column))

    staged, keys, written = _write(source, total_types(totalled), of_day)
    plain = f"select count(*), sum({value})::double from ({actions()}) where {_among(keys)} group by customer_id"
    expected, owners = sql.rows(connection, f"{plain} order by customer_id"), written.owners
    sums = [np.bincount(owners, written.columns.get(name, owners * 0)) for name in (COUNT, SUM)]
    is_right = len(expected) == len(keys) and np.allclose(np.reshape(expected, (-1, 2)), np.transpose(sums), 1e-9, 1e-6)
    return replace(staged, violation="" if is_right else "the totals of sampled keys differ from clean_events")


def _write(
    source: SegmentSource, types: dict[str, str], of_day: Callable[[date], Pieces]
) -> tuple[Staged, Ints, RowLists]:
    """Also returns a sample of the keys, and their rows as they are read back."""
    home, scratch, extents = source.home, source.home.stage(), list[Extent]()

    def noted(piece: tuple[Ints, RowLists]) -> tuple[Ints, RowLists]:
        extents.append(Extent.of(piece[1].columns))
        return piece

    for day in source.days:
        (scratch / str(day)).mkdir()
        # A day wider on each side, in case DuckDB's time zones are not Python's.
        first, last = (microseconds(day_start(home.settings, day + n * ONE_DAY)) for n in (-1, 2))
        write_segment(scratch / str(day), Extent(first, last), types, map(noted, of_day(day)))
    folder, extent = home.stage(), reduce(or_, extents) if extents else Extent(0, 0)
    rows = write_segment(folder, extent, types, Store(scratch.iterdir(), types).everything(ROWS_AT_ONCE))
    shutil.rmtree(scratch)
    store, keys = Store([folder], types), np.empty(0, np.int64)
    if rows:
        keys = np.unique(np.random.default_rng(rows).choice(store.segments[0].keys, SAMPLED_KEYS))
    return Staged(folder, rows), keys, store.read(keys, *all_time(len(keys)), store.dtypes)


def _among(keys: Ints) -> str:
    return f"customer_id in {keys.tolist()}" if len(keys) else "false"
