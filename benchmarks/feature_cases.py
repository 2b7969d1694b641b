"""The cases with the benchmark's features: building them, reading histories on read, and serving over HTTP."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from benchmarks.equality import day_files, require_same_features
from benchmarks.homes import Home, emptied
from benchmarks.measuring import Measurement, disk_bytes, measure_module
from benchmarks.results import FLOOR, OURS, STORED, Sides
from benchmarks.workload import LAST_DAY, Workload

FEATURES = """
[features]
seen = { by = ["customer", "item"], windows = ["30d", "all"] }
since_seen = { by = ["customer", "item"], aggregate = "seconds_since" }
clicks = { by = "customer", of = "click", windows = ["7d", "all"] }
item_clicks = { by = "item", of = "click", windows = ["7d", "30d"] }
"""


def with_settings(home: Home, settings: str) -> Home:
    with (home.path / "ingest.toml").open("a") as file:
        file.write(settings)
    home.run()
    return home


def features(home: Home, workload: Workload, days: Sequence[date], scratch: Path, with_peer: bool) -> Sides:
    """`home` has every day of actions."""
    with_settings(home, f'histories = "on_read"\n{FEATURES}')
    home.deliver("impressions", workload.impressions(days))
    sides, files = {OURS: home.run()}, day_files(home.path / "warehouse" / "example_features")
    if with_peer:
        workload.actions(workload.days)
        theirs = measure_module(
            "peers.features_with_duckdb", workload.folder, output := emptied(scratch / "peer"), *days
        )
        require_same_features(files, output / "features.parquet")
        sides["duckdb"] = replace(theirs, note="equal to ours")
    return sides


def on_read(home: Home, stored: Home, workload: Workload) -> Sides:
    """A shuffled epoch of `ranking_batches`, and the disk of its days. The seconds are the reading alone."""
    with_settings(home, 'histories = "on_read"\n').deliver("impressions", workload.impressions(workload.ranking_days))
    home.run()
    sides = {}
    for side, each in ((OURS, home), (STORED, stored)):
        run = measure_module("loader", "shuffled-rankings", each.path, *workload.ranking_days)
        sides[side] = replace(run, seconds=run.steps.pop("reading"), disk_bytes=disk_bytes(each.enriched))
    return sides


def over_http(home: Home, workload: Workload) -> Sides:
    """The seconds are the median answer. `home` has the ranking cut-off."""
    [rankings] = workload.timed_impressions([LAST_DAY])
    steps = (run := measure_module("http_client", with_settings(home, FEATURES).path, rankings)).steps

    def times(name: str) -> Measurement:
        median, p99 = steps[f"{name}_median"], steps[f"{name}_p99"]
        return Measurement(
            median, steps={"p99": p99}, note=f"median {median * 1e3:.2f} ms, 99th percentile {p99 * 1e3:.2f} ms"
        )

    return {
        OURS: replace(times("ranking"), peak_bytes=run.peak_bytes),
        FLOOR: times("floor"),
        "from a post to the first answer that holds it": times("live"),
        "beside a customer with a million actions": times("beside"),
        "two workers and four clients": Measurement(note=f"{1 / steps['each_request']:,.0f} requests a second"),
        "through a run, an erasure and an edit": replace(times("during"), note=f"{times('during').note}; none failed"),
    }
