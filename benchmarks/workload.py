"""The seeded workload. A file is generated when first asked for, and then kept."""

import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ingest_assets.core import sql
from ingest_assets.engines.engine import connect

SEED = 20_250_620
LAST_DAY = date(2025, 6, 20)
ONE_DAY = timedelta(days=1)
ITEMS_PER_RANKING = 10
EVENT_TYPES = pa.array(["view", "cart", "purchase"])
WEEKLY_MILLIONS = np.array([150, 15, 2])
HEAVY_CUSTOMER = 1

CSV_TIME = "strftime(event_time, '%Y-%m-%d %H:%M:%S UTC') as event_time"
CSV_LAYOUTS = {
    4: f"{CSV_TIME}, event_type, product_id, user_id",
    9: f"""{CSV_TIME}, event_type, product_id,
        2053013552226107603 + product_id % 1000 * 8388608 as category_id,
        if(product_id % 3 = 0, null, 'electronics.group_' || product_id % 120) as category_code,
        if(product_id % 7 = 0, null, 'brand' || product_id % 4000) as brand,
        (hash(product_id) % 100000 / 100)::decimal(7, 2) as price,
        user_id,
        md5(user_id || '-' || hour(event_time) // 6)::uuid as user_session""",
}
# One more row in the middle that has too many fields; or a line break in about one row's brand in a thousand.
Flaw = Literal["bad-row", "line-breaks"]
BAD_ROW = b"2025-06-20 12:00:00 UTC,view,1,1,with,more,fields,than,any,layout\n"
BROKEN_BRAND = "if(product_id % 1000 = 500, replace(brand, 'brand', 'brand' || chr(10)), brand) as brand"


@dataclass(frozen=True)
class Size:
    name: str
    customers: int
    daily_actions: int
    days: int
    daily_rankings: int
    ranking_days: int
    # Further actions by one customer, on the first day.
    heavy_actions: int = 0


TINY = Size("tiny", 500, 3_000, 40, 50, 3)
SMALL = Size("small", 100_000, 238_571, 380, 10_000, 14)
LARGE = Size("large", 1_000_000, 2_385_710, 380, 100_000, 14)
FULL_RATE = Size("full-rate", 10_000_000, 23_857_100, 7, 1_000_000, 1)
HEAVY = Size("heavy-customer", 100_000, 238_571, 7, 10_000, 1, heavy_actions=5_000_000)
TINY_HEAVY = Size("tiny-heavy-customer", 500, 3_000, 3, 50, 1, heavy_actions=5_000)
SIZES = {size.name: size for size in (TINY, SMALL, LARGE, FULL_RATE)}


@dataclass(frozen=True)
class Workload:
    size: Size
    root: Path

    @property
    def days(self) -> list[date]:
        return [LAST_DAY - back * ONE_DAY for back in reversed(range(self.size.days))]

    @property
    def ranking_days(self) -> list[date]:
        return self.days[-self.size.ranking_days :]

    @property
    def folder(self) -> Path:
        return self.root / self.size.name

    def events(self, days: Sequence[date]) -> list[Path]:
        """Our input: a Parquet file a day in the `events` layout."""
        return self._files("events", days, self._events)

    def actions(self, days: Sequence[date]) -> list[Path]:
        """The peers' input: the same rows, typed as actions and sorted by customer."""
        return self._files("actions", days, self._actions)

    def impressions(self, days: Sequence[date]) -> list[Path]:
        return self._files("impressions", days, self._impressions)

    def timed_impressions(self, days: Sequence[date]) -> list[Path]:
        """The same rankings, each shown at a uniform time of its day."""
        return self._files("timed_impressions", days, self._timed_impressions)

    def csv(self, day: date, columns: int, flaw: Flaw | None = None) -> Path:
        """A day of events as a shop exports them, in time order."""
        target = self.folder / f"{day}-{columns}-columns{f'-{flaw}' if flaw else ''}.csv"
        if target.exists():
            return target
        partial = target.with_suffix(".part")
        if flaw == "bad-row":
            with self.csv(day, columns).open("rb") as clean, partial.open("wb") as flawed:
                flawed.writelines(islice(clean, self.size.daily_actions // 2))
                flawed.write(BAD_ROW)
                shutil.copyfileobj(clean, flawed)
        else:
            query = f"select {CSV_LAYOUTS[columns]} from (from {sql.parquet(self.events([day]))} order by all)"
            query = f"select * replace ({BROKEN_BRAND}) from ({query})" if flaw else query
            with connect({"temp_directory": str(self.folder / "spill")}) as connection:
                connection.execute(f"copy ({query}) to {sql.literal(partial)} (format csv)")
        return partial.rename(target)

    def _files(self, kind: str, days: Sequence[date], draw: Callable[[date], pa.Table]) -> list[Path]:
        def file(day: date) -> Path:
            target = self.folder / kind / f"{day}.parquet"
            if not target.exists():
                _write(draw(day), target)
            return target

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            return list(pool.map(file, days))

    @cached_property
    def _shares(self) -> NDArray[np.float64]:
        activity = np.random.default_rng(SEED).lognormal(sigma=1.5, size=self.size.customers)
        return activity / float(activity.sum())

    def _customers(self, random: np.random.Generator, rows: int) -> NDArray[np.int64]:
        """Drawn as a count for each customer, so they come sorted."""
        return np.repeat(np.arange(1, self.size.customers + 1), random.multinomial(rows, self._shares))

    def _actions(self, day: date) -> pa.Table:
        random = np.random.default_rng([SEED, day.toordinal(), 0])
        customers = self._customers(random, self.size.daily_actions)
        if self.size.heavy_actions and day == self.days[0]:
            customers = np.concatenate([np.full(self.size.heavy_actions, HEAVY_CUSTOMER), customers])
        rows = len(customers)
        types = np.repeat(np.array([1, 2, 3], np.int8), WEEKLY_MILLIONS)
        return pa.table(
            {
                "customer_id": customers,
                "action_time": _times(random, day, rows),
                "action_type": types[random.integers(len(types), size=rows, dtype=np.uint8)],
                "item_id": _items(random, rows),
            }
        )

    def _events(self, day: date) -> pa.Table:
        actions = self._actions(day)
        types = actions["action_type"].to_numpy() - 1
        return pa.table(
            {
                "event_time": actions["action_time"],
                "event_type": pa.DictionaryArray.from_arrays(types, EVENT_TYPES),
                "product_id": actions["item_id"],
                "user_id": actions["customer_id"],
            }
        )

    def _impressions(self, day: date) -> pa.Table:
        random = np.random.default_rng([SEED, day.toordinal(), 1])
        rows = self.size.daily_rankings
        customers = self._customers(random, rows)
        if self.size.heavy_actions:
            customers[0] = HEAVY_CUSTOMER
        shown = rows * ITEMS_PER_RANKING
        items = pa.StructArray.from_arrays(
            [_items(random, shown), random.random(shown) < 0.01], ["item_id", "is_order"]
        )
        return pa.table(
            {
                "dt": pa.repeat(day, rows),
                "ranking_id": [f"{day:%Y%m%d}-{number}" for number in random.permutation(rows).tolist()],
                "customer_id": customers,
                "impressions": pa.ListArray.from_arrays(range(0, shown + 1, ITEMS_PER_RANKING), items),
            }
        )

    def _timed_impressions(self, day: date) -> pa.Table:
        random = np.random.default_rng([SEED, day.toordinal(), 2])
        return self._impressions(day).append_column("shown_at", _times(random, day, self.size.daily_rankings))


def _times(random: np.random.Generator, day: date, count: int) -> pa.Array:
    times = np.datetime64(day, "us").astype(np.int64) + random.integers(86_400, size=count) * 1_000_000
    return pa.array(times).view(pa.timestamp("us"))


def _items(random: np.random.Generator, count: int) -> NDArray[np.int64]:
    uniform = random.random(count)
    return 1 + (1e6 * uniform * uniform * uniform).astype(np.int64)


def _write(table: pa.Table, target: Path) -> None:
    ids = [field.name for field in table.schema if field.type == pa.int64()]
    partial = target.with_suffix(".part")
    target.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(
        table,
        partial,
        compression="zstd",
        use_dictionary=[name for name in table.column_names if name not in (*ids, "ranking_id")],
        column_encoding=dict.fromkeys(ids, "DELTA_BINARY_PACKED"),
        store_schema=False,
    )
    partial.rename(target)
