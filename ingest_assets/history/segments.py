"""Building a segment of the store or of the totals, and checking a sample of it against plain SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import chain
from pathlib import Path

import numpy as np

from ingest_assets.attributes.output import Changes
from ingest_assets.core import sql
from ingest_assets.core.clock import microseconds
from ingest_assets.core.fields import StoredField, Totalled
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import actions_of, events_with, with_tie_order
from ingest_assets.history.grouping import Grouped, actions_among, batches_of
from ingest_assets.inputs.packing import IS_DATE, TIME, in_store_order
from ingest_assets.inputs.row_lists import Columns, Ints, RowLists, by_key
from ingest_assets.inputs.segment import write_segment
from ingest_assets.inputs.store import Store
from ingest_assets.inputs.totals import COUNT, SUM, total_types, totals_of
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged

SAMPLED_KEYS, SAMPLED_DAYS = 24, 3


@dataclass(frozen=True)
class SegmentSource:
    """What a segment is made from."""

    home: Home
    days: Mapping[date, list[Path]]  # the files of each one's clean events
    firsts: Sequence[datetime]  # the earliest time of each day, in order
    events: int  # how many are of an action's type
    changes: Changes
    fields: Sequence[StoredField]

    def actions(self, day: date | None = None) -> str:
        """A query for those of one day, or of all."""
        settings, files = self.home.settings, self.days[day] if day else chain(*self.days.values())
        events = events_with(files, settings, self.changes, self.fields)
        return actions_of(events, settings, fields=self.fields)

    def sampled_days(self) -> list[date]:
        days = sorted(self.days)
        return days[:: -(-len(days) // SAMPLED_DAYS)]


def build_segment(source: SegmentSource, connection: Connection) -> Staged:
    folder, types = source.home.stage(), {field.name: field.dtype for field in source.fields}
    grouped = Grouped(source.home, batches_of(connection, source.actions(), source.fields))
    pieces = grouped.map(lambda *piece: by_key(*in_store_order(*piece)), cuts_keys=True)
    rows = write_segment(folder, grouped.extent, types, pieces)
    store, is_right = Store([folder], types), rows == actions_among(connection, source.actions(), source.events, rows)
    for day in source.sampled_days() if rows else ():
        keys = _sampled_keys(store, day)
        sql.define(connection, day_actions=f"from ({source.actions(day)}) where customer_id in {keys.tolist()}")
        in_order = with_tie_order(sql.statement("history/sort_actions"), source.fields)
        if expected := [columns for _, columns in batches_of(connection, in_order, source.fields)]:
            # Rows that tie in all else may differ in whether they have only a date.
            wanted = {
                name: np.concatenate([each[name] for each in expected]) for name in store.dtypes.keys() - {IS_DATE}
            }
            written = _read(store, keys, wanted[TIME].min(), wanted[TIME].max()).columns
            is_right &= all(np.array_equal(written[name], values, equal_nan=True) for name, values in wanted.items())
    return Staged(
        folder, rows, violation="" if is_right else "the actions of sampled customers differ from clean_events"
    )


def build_totals(source: SegmentSource, totalled: Totalled, connection: Connection) -> Staged:
    stored = {field.name: f"_field_{index}" for index, field in enumerate(source.fields)}
    keys_by_name = {"item": "item_id"} | {field.name: field.as_key(stored[field.name]) for field in source.fields}
    key, value = keys_by_name[totalled.key], stored[totalled.column] if totalled.column else "0"
    firsts = np.array([*map(microseconds, source.firsts)])

    def actions(day: date | None = None) -> str:
        counted = f"{key} is not null and {value} is not null"
        return f"select * replace ({key} as customer_id) from ({source.actions(day)}) where {counted}"

    def totals(keys: Ints, rows: Columns) -> tuple[Ints, RowLists]:
        keys, rows = in_store_order(keys, rows)
        return by_key(*totals_of(keys, firsts.searchsorted(rows[TIME], "right"), rows, totalled.column))

    folder, types = source.home.stage(), total_types(totalled)
    grouped = Grouped(source.home, batches_of(connection, actions(), source.fields))
    rows = write_segment(folder, grouped.extent, types, grouped.map(totals, cuts_keys=True))
    store = Store([folder], types)
    counted = sum(int(segment.fields[COUNT].sum()) for segment in store.segments)
    is_right = counted == actions_among(connection, actions(), source.events, counted)
    for day in source.sampled_days() if rows else ():
        plain = f"customer_id, min(epoch_us(action_time)), max(epoch_us(action_time)), count(*), sum({value})::double"
        among = f"customer_id in {_sampled_keys(store, day).tolist()}"
        if expected := sql.rows(connection, f"select {plain} from ({actions(day)}) where {among} group by 1"):
            keys, earliest, latest, *sums = map(np.array, zip(*expected, strict=True))
            written = _read(store, keys, earliest.min(), latest.max())
            owners = written.owners
            ours = [np.bincount(owners, written.columns.get(name, owners * 0), len(keys)) for name in (COUNT, SUM)]
            is_right &= np.allclose(ours, sums, 1e-9, 1e-6)
    return Staged(folder, rows, violation="" if is_right else "the totals of sampled keys differ from clean_events")


def _sampled_keys(store: Store, day: date) -> Ints:
    """Those of random rows, since a key with many is likely to have some on that day."""
    [segment] = store.segments
    return np.unique(segment.keys_at(np.random.default_rng(day.toordinal()).integers(segment.rows, size=SAMPLED_KEYS)))


def _read(store: Store, keys: Ints, first: int, last: int) -> RowLists:
    return store.read(keys, np.full(len(keys), first), np.full(len(keys), last + 1), store.dtypes)
