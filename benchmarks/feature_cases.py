"""The cases with the benchmark's features: building them, reading histories on read, and serving over HTTP."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from benchmarks.equality import day_files, require_same_features
from benchmarks.homes import Home, emptied
from benchmarks.measuring import Measurement, disk_bytes, measure_module
from benchmarks.results import BESIDE_BUSY, FIRST_ANSWERS, FLOOR, FOUR_CLIENTS, OURS, POST_TO_ANSWER, STORED, Sides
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
    run = _http_client("speed", home, workload)
    each = run.steps["each_request"]
    return {
        OURS: replace(_times(run, "ranking"), peak_bytes=run.peak_bytes),
        FLOOR: _times(run, "floor"),
        FIRST_ANSWERS: _times(run, "first"),
        POST_TO_ANSWER: _times(run, "live"),
        FOUR_CLIENTS: Measurement(each, note=f"{1 / each:,.0f} requests a second"),
    }


def through_changes(home: Home, workload: Workload) -> Sides:
    run = _http_client("changes", home, workload)
    during = _times(run, "during")
    return {
        OURS: replace(during, note=f"through a run, an erasure and an edit: {during.note}; none failed"),
        BESIDE_BUSY: _times(run, "beside"),
    }


def _http_client(way: str, home: Home, workload: Workload) -> Measurement:
    arguments = way, with_settings(home, FEATURES).path, *workload.timed_impressions([LAST_DAY])
    return measure_module("http_client", *arguments, is_a_client=True)


def _times(run: Measurement, name: str) -> Measurement:
    median, p99 = run.steps[f"{name}_median"], run.steps[f"{name}_p99"]
    note = f"median {median * 1e3:.2f} ms, 99th percentile {p99 * 1e3:.2f} ms"
    return Measurement(median, steps={"p99": p99}, note=note)
