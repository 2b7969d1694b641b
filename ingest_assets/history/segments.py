"""Building a segment of the store: each day is sorted by itself, which bounds memory, and the days are then merged."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import reduce
from itertools import chain
from operator import or_
from pathlib import Path

import numpy as np

from ingest_assets.core import sql
from ingest_assets.core.clock import ONE_DAY, day_start, microseconds
from ingest_assets.core.fields import StoredField, stored_fields
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import actions_of, with_tie_order
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE, Extent
from ingest_assets.inputs.row_lists import Ints, RowLists
from ingest_assets.inputs.segment import write_segment
from ingest_assets.inputs.store import Store, all_time
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged

ROWS_AT_ONCE, SAMPLED_CUSTOMERS = 1 << 20, 24


def build_segment(home: Home, days: Mapping[date, list[Path]], connection: Connection) -> Staged:
    """`days` has the files of each day's clean events."""
    settings, fields, scratch = home.settings, stored_fields(home.settings), home.stage()
    types = {field.name: field.dtype for field in fields}
    codes = set(settings.actions.values())
    extents = list[Extent]()

    def sorted_rows(files: Iterable[Path], condition: str = "true") -> Iterator[tuple[Ints, RowLists]]:
        sql.define(
            connection,
            day_actions=f"from ({actions_of(sql.parquet(files), settings, codes, fields)}) where {condition}",
        )
        return _pieces(connection, with_tie_order(sql.statement("history/sort_actions"), fields), fields)

    def noted(piece: tuple[Ints, RowLists]) -> tuple[Ints, RowLists]:
        extents.append(Extent.of(piece[1].columns))
        return piece

    for day, files in days.items():
        (scratch / str(day)).mkdir()
        # A day wider on each side, in case DuckDB's time zones are not Python's.
        first, last = (microseconds(day_start(settings, day + n * ONE_DAY)) for n in (-1, 2))
        write_segment(scratch / str(day), Extent(first, last), types, map(noted, sorted_rows(files)))
    folder, extent = home.stage(), reduce(or_, extents) if extents else Extent(0, 0)
    rows = write_segment(folder, extent, types, Store(scratch.iterdir(), types).everything(ROWS_AT_ONCE))
    shutil.rmtree(scratch)
    if not rows:
        return Staged(folder, 0)
    store = Store([folder], types)
    keys = np.unique(np.random.default_rng(rows).choice(store.segments[0].keys, SAMPLED_CUSTOMERS))
    written = store.read(keys, *all_time(len(keys)), store.dtypes)
    expected = [lists for _, lists in sorted_rows(chain(*days.values()), f"customer_id in {keys.tolist()}")]
    # Rows that tie in all else may differ in whether they have only a date.
    is_right = all(
        np.array_equal(written[name], np.concatenate([lists[name] for lists in expected]), equal_nan=True)
        for name in store.dtypes.keys() - {IS_DATE}
    )
    return Staged(folder, rows, {}, "" if is_right else "the actions of sampled customers differ from clean_events")


def _pieces(connection: Connection, query: str, fields: Sequence[StoredField]) -> Iterator[tuple[Ints, RowLists]]:
    values = "".join(f", coalesce(_field_{index}, {field.missing})" for index, field in enumerate(fields))
    query = f"select customer_id, epoch_us(action_time), action_type, item_id, _is_date::tinyint{values} from ({query})"
    for batch in filter(len, connection.sql(query).to_arrow_reader(ROWS_AT_ONCE)):
        customers, *columns = map(np.from_dlpack, batch.columns)
        starts = np.flatnonzero(np.append(True, customers[1:] != customers[:-1]))
        names = TIME, TYPE, ITEM, IS_DATE, *(field.name for field in fields)
        rows = RowLists(np.append(starts, len(customers)), dict(zip(names, columns, strict=True)))
        yield np.asarray(customers[starts], np.int64), rows
