"""Measuring the days that changed. Later ones are measured again only if other items are now new on them."""

from collections.abc import Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays, sql
from ingest_assets.core.settings import FIELDS, Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import LocalEngine
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.inputs.store import distinct
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged

FIRST_SEEN, ROWS_AT_ONCE = "first_seen.parquet", 1 << 20
Figures = dict[str, tuple[float, int]]


def profile_days(
    home: Home,
    days: Mapping[date, tuple[str, list[Path]]],
    former: tuple[Path, dict[str, Any]] | None,
    at_once: int,
    connection: Connection,
) -> Staged:
    """`days` has each day's fingerprint and files, and `former` is the folder and the facts of the last version."""
    facts, items, firsts = dict(former[1]) if former else {}, np.empty(0, np.int64), np.empty(0, np.int64)
    if former:
        items, firsts = connection.sql(f"from {sql.parquet([former[0] / FIRST_SEEN])}").fetchnumpy().values()
    wanted = dict.fromkeys(map(date.fromisoformat, facts), ("", list[Path]())) | dict(days)
    changed = {
        day: files
        for day, (content, files) in sorted(wanted.items())
        if facts.get(str(day), {}).get("content") != content
    }
    measured = LocalEngine(connection).map(
        [partial(_measure, home.settings, files) for files in changed.values()], at_once
    )
    is_behind = False
    for day, (content, files) in sorted(wanted.items()):
        if not (is_behind or day in changed):
            continue
        figures, seen = next(measured) if day in changed else _measure(home.settings, files, connection)
        places, number = items.searchsorted(seen), day.toordinal()
        is_new = np.ones(len(seen), np.bool_)
        if len(items):
            is_new = (items.take(places, mode="clip") != seen) | (firsts.take(places, mode="clip") >= number)
        if not is_behind and not np.array_equal(seen[is_new], items[firsts == number]):
            is_behind, items, firsts = True, items[firsts < number], firsts[firsts < number]
            places = items.searchsorted(seen)
        if is_behind:
            items, firsts = np.insert(items, places[is_new], seen[is_new]), np.insert(firsts, places[is_new], number)
        figures |= {"share_new_items": (float(is_new.mean()), len(seen))} if len(seen) else {}
        facts[str(day)] = {"content": content, "figures": figures}
    folder = home.stage()
    table = pa.Table.from_arrays([arrays.integers(items), arrays.integers(firsts)], ["item_id", "first_day"])
    pq.write_table(
        table, folder / FIRST_SEEN, compression="zstd", use_dictionary=False, column_encoding="DELTA_BINARY_PACKED"
    )
    return Staged(folder, len(items), {str(day): facts[str(day)] for day in sorted(days)})


def _measure(settings: Settings, files: list[Path], connection: Connection) -> tuple[Figures, Ints]:
    """A day's figures, and its distinct items."""
    if not files:
        return {}, np.empty(0, np.int64)
    words = {
        name: [word for word, each in settings.actions.items() if each == code]
        for code, name in settings.action_names.items()
    }
    fields = [*FIELDS.keys() - {"action_time"}, *(column.name for column in settings.kept_columns(of_rankings=False))]
    actions = f"""
        from {sql.parquet(files)} where user_id is not null and product_id is not null
        and event_type in ({", ".join(map(sql.literal, settings.actions))})"""
    counts = ", ".join(f"count({sql.identifier(field)})" for field in fields)
    by_type = sql.rows(connection, f"select event_type, count(*), {counts} {actions} group by 1")
    total, filled = (
        sum(row[1] for row in by_type),
        {name: sum(row[at] for row in by_type) for at, name in enumerate(fields, 2)},
    )
    # In pieces, which bounds memory. Sorting is several times quicker than hashing here.
    pieces = [[np.empty(0, np.int64)] * 2]
    for rows in filter(len, connection.sql(f"select user_id, product_id {actions}").to_arrow_reader(ROWS_AT_ONCE)):
        pieces.append([distinct(np.sort(np.from_dlpack(column))) for column in rows.columns])
    customers, items = (distinct(np.concatenate(each)) for each in zip(*pieces, strict=True))
    figures: Figures = {
        f"actions_{name}": (sum(row[1] for row in by_type if row[0] in each), total) for name, each in words.items()
    }
    figures["customers"] = len(customers), total
    figures |= {f"share_null_{name}": (1 - count / total, total) for name, count in sorted(filled.items()) if total}
    if filled["price"]:
        figures["median_price"] = sql.rows(connection, f"select median(price) {actions}")[0][0], filled["price"]
    return figures, items
