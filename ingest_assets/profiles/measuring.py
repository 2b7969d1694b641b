"""Measuring the days that changed. Later ones are measured again only if other items are now new on them."""

from collections.abc import Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import arrays, sql
from ingest_assets.core.settings import FIELDS, Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import LocalEngine
from ingest_assets.history.action_rows import actions_of
from ingest_assets.inputs.row_lists import Ints, is_first
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged

FIRST_SEEN, ROWS_AT_ONCE, SLOTS = "first_seen.parquet", 1 << 20, 1 << 20

Figures = dict[str, tuple[float, int]]


def profile_days(
    home: Home,
    days: Mapping[date, tuple[str, list[Path]]],
    former: tuple[Path, dict[str, Any]] | None,
    at_once: int,
    connection: Connection,
) -> Staged:
    """`days` has each day's fingerprint and files, and `former` is the folder and the facts of the last version."""
    facts, items, firsts = dict(former[1]) if former else {}, np.empty(0, np.int64), np.empty(0, np.int32)
    if former:
        query = f"select item_id, first_day::integer from {sql.parquet([former[0] / FIRST_SEEN])}"
        items, firsts = connection.sql(query).fetchnumpy().values()
    wanted = dict.fromkeys(map(date.fromisoformat, facts), ("", list[Path]())) | dict(days)
    changed = {
        day: files
        for day, (content, files) in sorted(wanted.items())
        if facts.get(str(day), {}).get("content") != content
    }
    measured = LocalEngine(connection).map(
        [partial(_measure, home.settings, files) for files in changed.values()], at_once
    )
    # Once a day has other new items than it had, every later day's are found again.
    known: _Known | None = None
    for day, (content, files) in sorted(wanted.items()):
        if not (known or day in changed):
            continue
        figures, seen = next(measured) if day in changed else _measure(home.settings, files, connection)
        is_earlier = firsts < (number := day.toordinal())
        new = (before := known or _Known(items[is_earlier], firsts[is_earlier])).unknown(seen)
        if known or not np.array_equal(new, items[firsts == number]):
            known, items, firsts = before, items[:0], firsts[:0]
            known.add(new, number)
        figures |= {"share_new_items": (len(new) / len(seen), len(seen))} if len(seen) else {}
        facts[str(day)] = {"content": content, "figures": figures}
    folder, (items, firsts) = home.stage(), known.merged() if known else (items, firsts)
    table = pa.Table.from_arrays([arrays.integers(items), arrays.numbers(firsts)], ["item_id", "first_day"])
    pq.write_table(
        table, folder / FIRST_SEEN, compression="zstd", use_dictionary=False, column_encoding="DELTA_BINARY_PACKED"
    )
    return Staged(folder, len(items), {str(day): facts[str(day)] for day in sorted(days)})


class _Known:
    """Ascending items with their first days. The newest few are kept apart, so that a day doesn't copy them all."""

    def __init__(self, items: Ints, firsts: NDArray[np.int32]) -> None:
        self._most, self._newest = (items, firsts), (items[:0], firsts[:0])
        # The last item seen with these lowest bits, which spares most their search. At first none is in its own slot.
        self._latest = np.arange(1, SLOTS + 1)

    def unknown(self, seen: Ints) -> Ints:
        """Those that it returns must be added before it is asked again."""
        seen = seen.compress(self._latest.take(seen & (SLOTS - 1)) != seen)
        self._latest[seen & (SLOTS - 1)] = seen
        for items, _ in (self._most, self._newest):
            seen = seen[items.take(items.searchsorted(seen), mode="clip") != seen] if len(items) else seen
        return seen

    def add(self, items: Ints, day: int) -> None:
        self._newest = _merged(self._newest, (items, np.full(len(items), day, np.int32)))
        if 8 * len(self._newest[0]) > len(self._most[0]):
            self._most, self._newest = self.merged(), (items[:0], self._most[1][:0])

    def merged(self) -> tuple[Ints, NDArray[np.int32]]:
        return _merged(self._most, self._newest)


def _merged(*both: tuple[Ints, NDArray[np.int32]]) -> tuple[Ints, NDArray[np.int32]]:
    (items, firsts), (more, their_firsts) = both
    places = items.searchsorted(more)
    return np.insert(items, places, more), np.insert(firsts, places, their_firsts)


def _measure(settings: Settings, files: list[Path], connection: Connection) -> tuple[Figures, Ints]:
    """A day's figures, and its distinct items."""
    if not files:
        return {}, np.empty(0, np.int64)
    fields = sorted({*FIELDS, *(column.name for column in settings.kept_columns(of_rankings=False))} - {"action_time"})
    flags = [f"{sql.identifier(field)} is null as _lacks_{index}" for index, field in enumerate(fields)]
    actions = actions_of(sql.parquet(files), settings, also=[*flags, "price"])
    by_type, lacking = np.zeros(128, np.int64), dict.fromkeys(fields, 0)
    customers, items = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    query = f"select customer_id, item_id, action_type, columns('^_lacks_') from ({actions})"
    for table in arrays.tables_of(connection, query, ROWS_AT_ONCE):
        customers.append(_distinct(*map(np.from_dlpack, table["customer_id"].chunks)))
        items.append(_distinct(*map(np.from_dlpack, table["item_id"].chunks)))
        by_type += np.bincount(arrays.as_numpy(table["action_type"]), minlength=len(by_type))
        for field, column in zip(fields, table.columns[3:], strict=True):
            lacking[field] += sum(chunk.true_count for chunk in column.chunks)
    total = int(by_type.sum())
    figures: Figures = {f"actions_{name}": (int(by_type[code]), total) for code, name in settings.action_names.items()}
    figures["customers"] = len(_distinct(*customers)), total
    figures |= {f"share_null_{name}": (count / total, total) for name, count in lacking.items() if total}
    if priced := total - lacking["price"]:
        figures["median_price"] = _median_price(connection, actions, priced), priced
    return figures, _distinct(*items)


def _median_price(connection: Connection, actions: str, priced: int) -> float:
    """From the distinct prices, since DuckDB's `median` holds every row and can't spill."""
    counts = f"select price, count(*) as rows from ({actions}) where price is not null group by price"
    ranked = f"select price, sum(rows) over (order by price) as place from ({counts})"
    middle = f"select min(price) filter (place >= $low) / 2 + min(price) filter (place >= $high) / 2 from ({ranked})"
    return float(sql.rows(connection, middle, low=(priced + 1) // 2, high=priced // 2 + 1)[0][0])


def _distinct(*pieces: NDArray[Any]) -> Ints:
    """Ascending. Sorting is several times quicker than the hashing of `np.unique`."""
    values = np.concatenate(pieces)
    if (values[1:] < values[:-1]).any():
        # Half the width takes half the time.
        values = values.astype(np.uint32) if values.min() >= 0 and values.max() < 2**32 else values
        values.sort()
    return values.compress(is_first(values)).astype(np.int64, copy=False)
