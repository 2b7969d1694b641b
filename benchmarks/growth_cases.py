"""The cases that do a job at its usual size, and at ten times that in one respect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.equality import day_files
from benchmarks.homes import Home
from benchmarks.loading_cases import load_small_files, require_rows
from benchmarks.measuring import Failure, Measurement
from benchmarks.results import A_TENTH, OURS, Sides
from benchmarks.workload import ITEMS_PER_RANKING, LAST_DAY, ONE_DAY, SMALL, TINY, Workload
from ingest_assets.core import sql
from ingest_assets.engines.engine import connect

CATALOGUE = """
[datasets.products]
kind = "items"
keep = { category = "text", price = "numeric" }
"""


@dataclass
class GrowthBench:
    workloads: Path
    scratch: Path
    is_tiny: bool

    def files(self) -> Sides:
        return self._both(lambda files: load_small_files(self.scratch / "home", files)[1], 1_000, tiny=10)

    def days(self) -> Sides:
        """A daily run of so few rows that its time is all fixed cost."""

        def daily_run(count: int) -> Measurement:
            workload = Workload(replace(TINY, days=count), self.workloads / "spread")
            home, [*earlier, last] = Home.new(self.scratch / "home", workload.days[0]), workload.days
            home.deliver("events", workload.events(earlier))
            home.deliver("impressions", workload.impressions([last]))
            first_load = home.run()
            home.deliver("events", workload.events([last]))
            home.deliver("impressions", workload.impressions([last + ONE_DAY]))
            daily = home.run()
            require_rows(home.enriched, 2 * TINY.daily_rankings)
            return replace(daily, note=f"{count:,} days, whose first load took {first_load.seconds:.0f} s")

        return self._both(daily_run, 100, tiny=2)

    def columns(self) -> Sides:
        """A CSV of events whose further columns are all kept."""
        rows = 100 if self.is_tiny else SMALL.daily_actions

        def load(count: int) -> Measurement:
            names = [f"property_{number}" for number in range(count)]
            kept = ", ".join(f'{name} = "{"text" if at % 2 else "bigint"}"' for at, name in enumerate(names))
            home = Home.new(self.scratch / "home", LAST_DAY, f"[datasets.events]\nkeep = {{ {kept} }}\n")
            events = f"timestamp '{LAST_DAY}' + to_seconds(n % 86400) as event_time, 'view' as event_type"
            more = ", ".join(f"hash(n, {at}) % 1000 as {name}" for at, name in enumerate(names))
            query = f"select {events}, n + 1 as product_id, n // 3 + 1 as user_id, {more} from range({rows}) as _ (n)"
            (home.inbox / "events").mkdir(parents=True)
            with connect() as connection:
                connection.execute(f"copy ({query}) to {sql.literal(home.inbox / 'events' / 'wide.csv')}")
            loading = home.run()
            require_rows(home.actions, rows)
            return replace(loading, note=f"{count} kept columns")

        return self._both(load, 20, tiny=2)

    def features(self) -> Sides:
        """A day of rankings after a month of actions. Each group of four features has windows of its own."""
        workload = Workload(TINY if self.is_tiny else SMALL, self.workloads)
        loaded = Home.new(self.scratch / "month", workload.days[-30], 'histories = "on_read"\n')
        loaded.deliver("events", workload.events(workload.days[-30:]))
        loaded.deliver("impressions", workload.impressions([LAST_DAY]))
        loaded.run()

        def build(groups: int) -> Measurement:
            home = loaded.clone(self.scratch / "home")
            with (home.path / "ingest.toml").open("a") as settings:
                settings.write("[features]\n" + "".join(map(_four_features, range(1, groups + 1))))
            building, features = home.run(), home.path / "warehouse" / "example_features"
            require_rows(features, workload.size.daily_rankings * ITEMS_PER_RANKING)
            return replace(building, note=f"{7 * groups} columns")

        return self._both(build, 1, tiny=1)

    def attribute_rows(self) -> Sides:
        """A catalogue of items, and a day of rankings that gets their attributes."""
        workload = Workload(TINY if self.is_tiny else SMALL, self.workloads)

        def load(count: int) -> Measurement:
            home, ids = Home.new(self.scratch / "home", LAST_DAY - 2 * ONE_DAY, CATALOGUE), np.arange(1, count + 1)
            categories = pa.array([f"category {number}" for number in range(1000)]).take(ids * 7919 % 1000)
            (home.inbox / "products").mkdir(parents=True)
            pq.write_table(
                pa.table({"item_id": ids, "category": categories, "price": ids * 31 % 10_000 / 100}),
                home.inbox / "products" / f"{LAST_DAY - 2 * ONE_DAY}.parquet",
            )
            home.deliver("events", workload.events([LAST_DAY - ONE_DAY]))
            home.deliver("impressions", workload.impressions([LAST_DAY]))
            loading = home.run()
            examples = pq.read_table(day_files(home.path / "warehouse" / "example_features"))
            if examples["item_category"].null_count != (examples["item_id"].to_numpy() > count).sum():
                raise Failure("other items than the catalogue's have a category")
            return replace(loading, note=f"{count:,} items")

        return self._both(load, 1_000_000, tiny=1_000)

    def _both(self, measure: Callable[[int], Measurement], usual: int, tiny: int) -> Sides:
        count = tiny if self.is_tiny else usual
        return {OURS: measure(10 * count), A_TENTH: measure(count)}


def _four_features(group: int) -> str:
    windows = f'windows = ["{group}d", "{group + 15}d"]'
    return f"""
seen_{group} = {{ by = ["customer", "item"], {windows} }}
since_seen_{group} = {{ by = ["customer", "item"], aggregate = "seconds_since", windows = ["{group + 15}d"] }}
clicks_{group} = {{ by = "customer", of = "click", {windows} }}
item_clicks_{group} = {{ by = "item", of = "click", {windows} }}
"""
