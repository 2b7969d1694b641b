"""The cases with `history_fields = ["action_time"]` and `cutoff = "ranking"`. They share a prepared home."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.equality import day_files, require_same_rankings
from benchmarks.feature_cases import over_http, through_changes
from benchmarks.homes import Home, emptied, kept
from benchmarks.measuring import Measurement, disk_bytes, measure_module
from benchmarks.peers import Task, with_duckdb, with_duckdb_timed
from benchmarks.release import serving_in_release
from benchmarks.results import OURS, RELEASE, Results, Sides
from benchmarks.serving import require_same_as_events
from benchmarks.workload import LAST_DAY, Workload
from ingest_assets.engines.engine import connect

SETTINGS = 'history_fields = ["action_time"]\ncutoff = "ranking"\n'
SAMPLED_RANKINGS = 500


@dataclass
class TimedBench:
    workload: Workload
    work: Path
    scratch: Path
    results: Results

    def backfill(self, with_peer: bool) -> Sides:
        workload, days = self.workload, self.workload.ranking_days
        home = self._prepared().clone(self.scratch / "home")
        home.run()
        workload.actions(workload.days)
        home.deliver("impressions", workload.timed_impressions(days))
        ours, files, output = home.run(), day_files(home.enriched, days), emptied(self.scratch / "peer")
        sides = {OURS: replace(ours, disk_bytes=sum(file.stat().st_size for file in files))}
        if not with_peer:
            customers = f"customer_id % {max(1, workload.size.daily_rankings // SAMPLED_RANKINGS)} = 0"
            with connect({"temp_directory": str(output / "spill")}) as connection:
                task = Task.of(workload.folder, output, LAST_DAY, timed=True)
                with_duckdb.enrich(connection, task, customers, with_duckdb_timed.QUERY)
            require_same_rankings(day_files(home.enriched, [LAST_DAY]), day_files(output), customers, timed=True)
            return sides
        theirs = measure_module("peers.with_duckdb_timed", workload.folder, output, *days)
        shutil.rmtree(output / "spill", ignore_errors=True)
        require_same_rankings(files, day_files(output), timed=True)
        return sides | {"duckdb": replace(theirs, disk_bytes=disk_bytes(output), note="equal to ours")}

    def serving(self, with_release: bool = False) -> Sides:
        """The seconds are the median, after a first answer that opens the year's segments."""
        home, [rankings] = self._prepared(), self.workload.timed_impressions([LAST_DAY])
        require_same_as_events(home.path, rankings, self.workload.events(self.workload.days))
        theirs = {RELEASE: _answers(serving_in_release(self.work, self.workload, rankings))} if with_release else {}
        return {OURS: _answers(measure_module("serving", home.path, rankings)), **theirs}

    def http(self) -> Sides:
        return over_http(self._prepared().clone(self.scratch / "home"), self.workload)

    def http_changes(self) -> Sides:
        return through_changes(self._prepared().clone(self.scratch / "home"), self.workload)

    def _prepared(self) -> Home:
        """With all the days of actions, and no rankings."""
        size, days = self.workload.size, self.workload.days
        mark = self.work / "prepared" / f"{size.name}-timed.done"
        if not mark.exists():
            home = Home.new(mark.with_suffix(""), days[0], SETTINGS)
            home.deliver("events", self.workload.events(days))
            ours = replace(home.run(), actions=len(days) * size.daily_actions)
            self.results.record(
                "timed-first-load", {OURS: replace(ours, disk_bytes=disk_bytes(home.path, [home.inbox]))}
            )
            mark.touch()
        return kept(mark.with_suffix(""))


def _answers(run: Measurement) -> Measurement:
    first, median, p99 = (run.steps[name] for name in ("first", "median", "p99"))
    note = f"median {median * 1e3:.3f} ms, 99th percentile {p99 * 1e3:.3f} ms, first answer {first:.3f} s"
    return Measurement(median, run.peak_bytes, note=note)
