"""The cases. Each sets a home up untimed, times one run, and checks its output."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import feature_cases
from benchmarks.equality import day_files, require_same_actions, require_same_rankings
from benchmarks.forgetting import forgetting
from benchmarks.growth_cases import GrowthBench
from benchmarks.homes import Home, emptied, kept
from benchmarks.loader import explode, require_same_actions_in_both, require_same_batches
from benchmarks.loading_cases import LoadingBench, copy_floor
from benchmarks.log_cases import FIVE_GB, LogBench
from benchmarks.measuring import Failure, Measurement, disk_bytes, measure, measure_module, median
from benchmarks.peers import Task, with_duckdb
from benchmarks.results import EXPLODED, FLOOR, IMPORT, OURS, PADDED, SHUFFLED, Results, Sides
from benchmarks.store_cases import StoreBench
from benchmarks.timed_cases import TimedBench
from benchmarks.workload import (
    FULL_RATE,
    HEAVY,
    HEAVY_CUSTOMER,
    ITEMS_PER_RANKING,
    LAST_DAY,
    ONE_DAY,
    TINY,
    TINY_HEAVY,
    Size,
    Workload,
)
from ingest_assets.engines.engine import connect

SAMPLED_RANKINGS = 500


@dataclass
class Bench:
    size: Size
    peers: Sequence[str]
    work: Path
    results: Results

    def first_load(self) -> Sides:
        """Builds the prepared home anew: all days of actions but the last."""
        self._prepared_mark.unlink(missing_ok=True)
        days = self._workload.days[:-1]
        home = Home.new(self._prepared_mark.with_suffix(""), days[0])
        home.deliver("events", self._workload.events(days))
        ours = replace(home.run(), actions=len(days) * self.size.daily_actions)
        require_same_actions(day_files(home.actions, days[-1:]), *self._workload.actions(days[-1:]))
        self._prepared_mark.touch()
        floor = copy_floor(home, self._scratch, ours.actions)
        return {OURS: replace(ours, disk_bytes=disk_bytes(home.path, [home.inbox])), FLOOR: floor}

    def backfill(self) -> Sides:
        return self._enrich(self._with_all_actions(), self._workload.ranking_days, self.peers)

    def features(self, days: Sequence[date] = ()) -> Sides:
        days = days or self._workload.ranking_days
        return feature_cases.features(
            self._with_all_actions(), self._workload, days, self._scratch, "duckdb" in self.peers
        )

    def on_read(self) -> Sides:
        return feature_cases.on_read(self._with_all_actions(), self._complete, self._workload)

    def _with_all_actions(self) -> Home:
        home = self._prepared("home")
        home.deliver("events", self._workload.events([LAST_DAY]))
        home.run()
        return home

    def daily(self) -> Sides:
        home = self._prepared("home")
        home.deliver("impressions", self._workload.impressions([LAST_DAY]))
        home.run()
        home.deliver("events", self._workload.events([LAST_DAY]))
        return self._enrich(home, [LAST_DAY + ONE_DAY], [peer for peer in self.peers if peer == "duckdb"])

    def idle(self) -> Sides:
        home = self._complete
        home.run()
        pairs = [(home.run(), measure([sys.executable, "-c", "import dagster"])) for _ in range(5)]
        return {OURS: median(ours for ours, _ in pairs), IMPORT: median(bare for _, bare in pairs)}

    def disk(self) -> Sides:
        home = self._complete
        used = disk_bytes(home.path, [home.inbox, home.enriched, home.every_enriched_version])
        return {OURS: Measurement(disk_bytes=used, actions=self.size.days * self.size.daily_actions)}

    def forget(self) -> Sides:
        return forgetting(self._workload, self._scratch)

    def loader(self) -> Sides:
        """The seconds are the reading alone. Only the last day is exploded, since that takes long to write."""
        home, exploded = self._complete, emptied(self._scratch / "peer") / "exploded.parquet"
        explode(day_files(home.enriched, [LAST_DAY]), LAST_DAY, exploded)
        require_same_batches(home.path, LAST_DAY, exploded)

        def reading(way: str, source: Path, days: Sequence[date]) -> Measurement:
            run = measure_module("loader", way, source, *days)
            examples = len(days) * self.size.daily_rankings * ITEMS_PER_RANKING
            seconds = run.steps.pop("reading")
            return replace(run, seconds=seconds, note=f"{examples / seconds:,.0f} examples a second")

        return {
            OURS: reading("ordered", home.path, [LAST_DAY]),
            SHUFFLED: reading("shuffled", home.path, [LAST_DAY]),
            f"{SHUFFLED}, all days": reading("shuffled", home.path, self._workload.ranking_days),
            EXPLODED: replace(reading("exploded", exploded, [LAST_DAY]), disk_bytes=exploded.stat().st_size),
        }

    def ranking_loader(self) -> Sides:
        """Both loaders read the same days, and so the same actions. The seconds are the reading alone."""
        home = self._complete
        require_same_actions_in_both(home.path, LAST_DAY)
        ways = {OURS: "rankings", SHUFFLED: "shuffled-rankings", PADDED: "ordered", f"{PADDED}, shuffled": "shuffled"}
        days = self._workload.ranking_days
        runs = {side: measure_module("loader", way, home.path, *days) for side, way in ways.items()}
        return {side: replace(run, seconds=run.steps.pop("reading")) for side, run in runs.items()}

    @property
    def timed(self) -> TimedBench:
        return TimedBench(self._workload, self.work, self._scratch, self.results)

    @property
    def loading(self) -> LoadingBench:
        return LoadingBench(self._workload.root, self._scratch, self.size == TINY)

    @property
    def logs(self) -> LogBench:
        return LogBench(self._workload.root, self._scratch, self.size == TINY)

    @property
    def growth(self) -> GrowthBench:
        return GrowthBench(self._workload.root, self._scratch, self.size == TINY)

    @property
    def store(self) -> StoreBench:
        return StoreBench(self._workload, self._scratch)

    def publish(self) -> Sides:
        home = self._prepared("home")
        home.deliver("events", self._workload.events([LAST_DAY]))
        return self.store.publish(home)

    def from_nothing(self, size: Size, tiny: Size) -> Sides:
        workload = self._unless_tiny(size, tiny)
        home = Home.new(self._scratch / "home", workload.days[0])
        home.deliver("events", workload.events(workload.days))
        home.deliver("impressions", workload.impressions(workload.ranking_days))
        ours = home.run()
        self._check_sample(home, workload, workload.ranking_days)
        rows = workload.size.days * workload.size.daily_actions + workload.size.heavy_actions
        return {OURS: replace(ours, actions=rows, disk_bytes=disk_bytes(home.path, [home.inbox]))}

    @cached_property
    def _workload(self) -> Workload:
        return Workload(self.size, self.work / "workload")

    @cached_property
    def _scratch(self) -> Path:
        """Kept after the run, to profile the last home."""
        return emptied(self.work / "scratch")

    @property
    def _prepared_mark(self) -> Path:
        return self.work / "prepared" / f"{self.size.name}.done"

    @cached_property
    def _complete(self) -> Home:
        home = self._prepared("complete")
        home.deliver("events", self._workload.events([LAST_DAY]))
        home.deliver("impressions", self._workload.impressions(self._workload.ranking_days))
        home.run(commit_retention_hours="0")
        return home

    def _unless_tiny(self, size: Size, tiny: Size) -> Workload:
        return Workload(tiny if self.size == TINY else size, self._workload.root)

    def _prepared(self, name: str) -> Home:
        if not self._prepared_mark.exists():
            self.results.record("first-load", self.first_load())
        return kept(self._prepared_mark.with_suffix("")).clone(self._scratch / name)

    def _enrich(self, home: Home, days: Sequence[date], peers: Sequence[str]) -> Sides:
        self._workload.actions(self._workload.days)
        home.deliver("impressions", self._workload.impressions(days))
        ours = home.run()
        files = day_files(home.enriched, days)
        sides = {OURS: replace(ours, disk_bytes=sum(file.stat().st_size for file in files))}
        sides |= {peer: self._peer(peer, days, files) for peer in peers}
        if not any(sides[peer].seconds for peer in peers):
            self._check_sample(home, self._workload, days[-1:])
        if not peers:
            return sides
        floor = measure_module("peers.write_floor", emptied(self._scratch / "peer"), *files)
        return sides | {FLOOR: Measurement(floor.steps["writing"], note="the writing alone")}

    def _peer(self, peer: str, days: Sequence[date], ours: list[Path]) -> Measurement:
        print(f"  {peer}", file=sys.stderr)
        output = emptied(self._scratch / "peer")
        try:
            theirs = measure_module(f"peers.with_{peer}", self._workload.folder, output, *days)
        except Failure as failure:
            return Measurement(note=str(failure))
        finally:
            shutil.rmtree(output / "spill", ignore_errors=True)
        require_same_rankings(ours, day_files(output))
        return replace(theirs, disk_bytes=disk_bytes(output), note="equal to ours")

    def _check_sample(self, home: Home, workload: Workload, days: Sequence[date]) -> None:
        workload.actions(workload.days)
        every = max(1, workload.size.daily_rankings // SAMPLED_RANKINGS)
        customers = f"(customer_id - {HEAVY_CUSTOMER}) % {every} = 0"
        output = emptied(self._scratch / "peer")
        with connect({"temp_directory": str(output / "spill")}) as connection:
            for day in days:
                with_duckdb.enrich(connection, Task.of(workload.folder, output, day), customers)
        files = day_files(home.enriched, days)
        require_same_rankings(files, day_files(output), customers)
        if sum(pq.read_metadata(file).num_rows for file in files) != len(days) * workload.size.daily_rankings:
            raise Failure("the output doesn't have one row for each ranking")


CASES: dict[str, Callable[[Bench], Sides]] = {
    "first-load": Bench.first_load,
    "backfill": Bench.backfill,
    "daily": Bench.daily,
    "features": Bench.features,
    "features-daily": lambda bench: bench.features([LAST_DAY]),
    "on-read": Bench.on_read,
    "idle": Bench.idle,
    "disk": Bench.disk,
    "loader": Bench.loader,
    "ranking-loader": Bench.ranking_loader,
    "timed-backfill": lambda bench: bench.timed.backfill(with_peer="duckdb" in bench.peers),
    "serving": lambda bench: bench.timed.serving(),
    "serving-release": lambda bench: bench.timed.serving(with_release=True),
    "http": lambda bench: bench.timed.http(),
    "http-changes": lambda bench: bench.timed.http_changes(),
    "dlt": lambda bench: bench.loading.against_dlt(),
    "reshaped": lambda bench: bench.loading.reshaped(),
    "wide": lambda bench: bench.loading.wide(),
    "load-4-columns": lambda bench: bench.loading.load(4),
    "load-9-columns": lambda bench: bench.loading.load(9),
    "bad-row": lambda bench: bench.loading.load(4, "bad-row"),
    "line-breaks": lambda bench: bench.loading.load(9, "line-breaks"),
    "load-json": lambda bench: bench.logs.json(),
    "load-text-ids": lambda bench: bench.logs.text_load(),
    "text-backfill": lambda bench: bench.logs.text_backfill(),
    "big-json": lambda bench: bench.logs.json(FIVE_GB),
    "small-files": lambda bench: bench.loading.small_files(),
    "sparse-days": lambda bench: bench.loading.sparse_days(),
    "forget": Bench.forget,
    "big-csv": lambda bench: bench.loading.load(9, memory_limit="1GB"),
    "full-rate": lambda bench: bench.from_nothing(FULL_RATE, TINY),
    "heavy-customer": lambda bench: bench.from_nothing(HEAVY, TINY_HEAVY),
    "tick": lambda bench: bench.loading.tick(),
    "more-files": lambda bench: bench.growth.files(),
    "more-days": lambda bench: bench.growth.days(),
    "more-columns": lambda bench: bench.growth.columns(),
    "more-features": lambda bench: bench.growth.features(),
    "more-attribute-rows": lambda bench: bench.growth.attribute_rows(),
    "s3-load": lambda bench: bench.store.load(),
    "s3-small-files": lambda bench: bench.store.small_files(),
    "s3-tick": lambda bench: bench.store.tick(),
    "publish": Bench.publish,
}
# These repeat within themselves, or give the same figure every time.
ONE_ROUND = ("s3-tick", "big-json", "idle", "disk", "serving", "http", "http-changes")
