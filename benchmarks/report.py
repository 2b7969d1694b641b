"""The measurements and the targets, as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.measuring import Measurement
from benchmarks.peers import PEERS
from benchmarks.release import COMMIT
from benchmarks.results import (
    A_TENTH,
    BESIDE_BUSY,
    CLEAN_BUILD,
    EXPLODED,
    FIRST_ANSWERS,
    FLOOR,
    FOUR_CLIENTS,
    IMPORT,
    IN_A_ROW,
    IN_GROUPS,
    INTEGER_IDS,
    NARROWER,
    ON_DISK,
    ONE_CUSTOMER,
    OURS,
    PADDED,
    POST_TO_ANSWER,
    RELEASE,
    SHUFFLED,
    STORED,
    Results,
)


@dataclass(frozen=True)
class Target:
    name: str
    value: float | None
    must: float | None = None
    aim: float | None = None
    at_least: bool = False
    # The size that the bounds are set for. At another, the value is shown without a verdict.
    size: str | None = None

    def figure(self, size: str) -> str:
        if self.value is None:
            return ""
        is_judged = size != "tiny" and self.size in (None, size)
        is_short = self.must and (self.value < self.must if self.at_least else self.value > self.must)
        return f"{self.value:,.{2 if self.value < 100 else 0}f}{', **missed**' if is_judged and is_short else ''}"

    def bound(self, at: float | None) -> str:
        return f"{'≥' if self.at_least else '≤'} {at:g}{f' at `{self.size}`' if self.size else ''}" if at else ""


def figures(sizes: Sequence[Results], small: Results) -> str:
    """The hardware, and a row for each figure that was measured at any of `sizes`."""
    rows = (
        [
            targets[0].name,
            *(target.figure(each.size) for target, each in zip(targets, sizes, strict=True)),
            ", ".join(dict.fromkeys(target.bound(target.must) for target in targets)),
            ", ".join(dict.fromkeys(target.bound(target.aim) for target in targets)),
        ]
        for targets in zip(*([*_targets(each, small), *_times(each)] for each in sizes), strict=True)
        if any(target.value for target in targets)
    )
    header = ["Figure", *(f"`{each.size}`" for each in sizes), "Must reach", "Aim"]
    return f"## Figures\n\n{_hardware()}\n\n{_table(header, rows)}\n\n"


def measurements(results: Results) -> str:
    rows = (
        [f"`{case}`" if side == next(iter(sides)) else "", side, *_cells(measurement)]
        for case, sides in results.cases.items()
        for side, measurement in sides.items()
    )
    header = ["Case", "Who", "Runs", "Seconds", "CPU seconds", "Peak GB", "Disk MB", "Notes"]
    return f"## Measurements at `{results.size}`\n\n{_table(header, rows)}"


def replace_figures(page: Path, section: str) -> None:
    before, _, rest = page.read_text().partition("## Figures\n")
    page.write_text(before + section + "".join(rest.partition("## ")[1:]))


def _targets(results: Results, small: Results) -> Iterator[Target]:
    def faster(case: str, peer: str) -> float | None:
        return _ratio(results.get(case, peer).seconds, results.get(case).seconds)

    def slower(case: str, side: str) -> float | None:
        return _ratio(1, faster(case, side))

    def than_clean(case: str, columns: int) -> float | None:
        return _ratio(results.get(case).seconds, results.get(f"load-{columns}-columns").seconds)

    fastest = min(filter(None, (faster("backfill", peer) for peer in PEERS)), default=None)
    yield Target("Backfill: times faster than the fastest peer", fastest, 12, None, True, "small")
    yield Target("Backfill: times the floor", slower("backfill", FLOOR), aim=1.5, size="small")
    timed = faster("timed-backfill", "duckdb")
    yield Target("Backfill with times and the ranking cut-off: times faster than DuckDB", timed, 16, 25, True, "small")
    yield Target(
        "Features, histories on read: times faster than DuckDB", faster("features", "duckdb"), 1.3, 3, True, "small"
    )
    step = _ratio(results.get("features", "duckdb").seconds, results.get("features").steps.get("example_features"))
    yield Target("The features step alone: times faster than DuckDB", step, 2, None, True, "small")
    size, must, aim = ("large", 10, 20) if results.size == "large" else ("small", 2, 4)
    yield Target("Daily: times faster than DuckDB", faster("daily", "duckdb"), must, aim, True, size)
    for columns in (4, 9):
        yield Target(f"Load, {columns} columns: times the floor", slower(f"load-{columns}-columns", FLOOR), 3, 2)
    yield Target("Load of 6M rows: times dlt, which only converts them", slower("dlt", "dlt"), aim=1)
    yield Target("Load with a bad row: times the clean file", than_clean("bad-row", 4), 2)
    yield Target("Load with line breaks in values: times the clean file", than_clean("line-breaks", 9), 2)
    yield Target("Load of JSON lines: times the floor", slower("load-json", FLOOR), 5)
    yield Target("`where` and `computed` on one row group: times the floor", slower("reshaped", FLOOR), 4, 2)
    in_groups = _ratio(results.get("reshaped", IN_GROUPS).seconds, results.get("reshaped", FLOOR).seconds)
    yield Target("The same on ordinary row groups", in_groups, 4, 2)
    yield Target("1,000 columns: times 200", slower("wide", NARROWER), 5, 1.5)
    yield Target("Load of 5 GB of JSON lines: times the floor", slower("big-json", FLOOR), 5)
    yield Target("Load of 5 GB of JSON lines: peak GB", _ratio(results.get("big-json").peak_bytes, 1e9), 2)
    yield Target("Load with text ids: times integer ids", slower("load-text-ids", INTEGER_IDS), 1.5)
    yield Target("Enrichment with text ids: times integer ids", slower("text-backfill", INTEGER_IDS), 1.1, 1)
    yield Target("Load of a large CSV from MinIO: times from disk", slower("s3-load", ON_DISK), 1.5)
    yield Target("Load of 1,000 small files from MinIO: times from disk", slower("s3-small-files", ON_DISK), 2)
    yield Target("A tick over a backlog of 10,000 objects: seconds", results.get("s3-tick").seconds, 10)
    yield Target("First load: times the floor", slower("first-load", FLOOR), 4, 2, size="small")
    yield Target("1,000 files of ten rows: times the floor", slower("small-files", FLOOR), 4, 1)
    yield Target("100 days, nine apart: times 100 in a row", slower("sparse-days", IN_A_ROW), 1.3)
    yield Target("Nothing new: times the import of Dagster", slower("idle", IMPORT), 1, 0.5, size="small")
    yield Target(
        "Forgetting 1,000 customers: times one busy customer", slower("forget", ONE_CUSTOMER), 1.5, size="small"
    )
    yield Target(
        "Forgetting 1,000 customers: times a clean build", slower("forget", CLEAN_BUILD), 1.3, 0.3, size="small"
    )
    disk = results.get("disk")
    yield Target("Disk: bytes an action", _ratio(disk.disk_bytes, disk.actions), 26, 20, size="small")
    timed_load = results.get("timed-first-load")
    yield Target(
        "Disk with times: bytes an action", _ratio(timed_load.disk_bytes, timed_load.actions), 30, size="small"
    )
    smaller = _ratio(results.get("on-read", STORED).disk_bytes, results.get("on-read").disk_bytes)
    yield Target("Disk for rankings: times smaller on read than stored", smaller, 20, None, True)
    yield Target("A shuffled epoch: times faster on read than stored", faster("on-read", STORED), 1, 2, True)
    yield Target("Loader: times faster than exploded rows", faster("loader", EXPLODED), 3, None, True, "large")
    shuffled = _ratio(results.get("loader", EXPLODED).seconds, results.get("loader", SHUFFLED).seconds)
    yield Target("Loader, shuffled: times faster than exploded rows in order", shuffled)
    held = [run.peak_bytes or 0 for side, run in results.cases.get("loader", {}).items() if side != EXPLODED]
    yield Target("Loader: peak GB", _ratio(max(held, default=0), 1e9), 1, size="large")
    yield Target("ranking_batches: times the time of batches", slower("ranking-loader", PADDED), 1)
    than_release = faster("serving-release", RELEASE)
    yield Target(f"`Histories.get`: times faster than `{COMMIT}`", than_release, 2, 7, True, "large")
    yield Target("`POST /v1/ranking`: times the floor at the median", slower("http", FLOOR), 5, 2, size="large")
    tails = (results.get("http", side).steps.get("p99") for side in (OURS, FLOOR))
    yield Target("The same at the 99th percentile", _ratio(*tails), 12, 4, size="large")
    peak = max((results.get(case).peak_bytes or 0 for case in results.cases), default=0)
    yield Target("Peak memory of any case: GB", _ratio(peak, 1e9), 2, 1)
    for what in ("files", "columns", "features", "attribute rows"):
        yield Target(f"Ten times the {what}: times the time", slower(f"more-{what.replace(' ', '-')}", A_TENTH), 10)
    yield Target("A daily run after ten times the days: times the time", slower("more-days", A_TENTH), 1)
    for case in ("first-load", "backfill", "daily", "features"):
        growth = _ratio(results.get(case).seconds, small.get(case).seconds) if results.size == "large" else None
        yield Target(f"`large` against `small`: {case}", growth, 10)


def _times(results: Results) -> Iterator[Target]:
    for name, case in (
        ("First load", "first-load"),
        ("Backfill", "backfill"),
        ("Backfill with times and the ranking cut-off", "timed-backfill"),
        ("Features, histories on read", "features"),
        ("Daily", "daily"),
    ):
        yield Target(f"{name}: seconds", results.get(case).seconds)
    yield Target("Stored histories of the 14 days: GB", _ratio(results.get("backfill").disk_bytes, 1e9))
    for name, seconds in (
        ("`Histories.get`: ms at the median", results.get("serving").seconds),
        ("`POST /v1/ranking`: ms at the median", results.get("http").seconds),
        ("The same at the 99th percentile", results.get("http").steps.get("p99")),
        ("Its median in a worker's first 200 answers", results.get("http", FIRST_ANSWERS).seconds),
        ("Its median through a run, an erasure and an edit, with none failed", results.get("http-changes").seconds),
        ("Its median beside a customer with a million actions", results.get("http-changes", BESIDE_BUSY).seconds),
        ("From a post to the first answer that holds it: ms", results.get("http", POST_TO_ANSWER).seconds),
    ):
        yield Target(name, _ratio(seconds, 1e-3))
    yield Target(f"Requests a second, with {FOUR_CLIENTS}", _ratio(1, results.get("http", FOUR_CLIENTS).seconds))


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def _cells(measurement: Measurement) -> list[str]:
    rate = _ratio(measurement.actions, measurement.seconds)
    steps = ", ".join(f"`{step}` {seconds:.1f} s" for step, seconds in measurement.steps.items() if seconds >= 0.5)
    notes = [f"{rate / 1e6:.2f}M actions a second" if rate else "", measurement.note, steps]
    return [
        str(measurement.runs),
        _number(measurement.seconds),
        _number(measurement.cpu_seconds),
        _number(_ratio(measurement.peak_bytes, 1e9)),
        _number(_ratio(measurement.disk_bytes, 1e6)),
        "; ".join(filter(None, notes)),
    ]


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _hardware() -> str:
    details = Path("/proc/cpuinfo").read_text() if psutil.LINUX else ""
    model = re.search(r"model name\s*: (.*)", details)
    engines = ("dagster", "duckdb", "polars", "pyarrow", "pyspark")
    versions = ", ".join(f"{name} {found.version}" for name in engines for found in distributions(name=name))
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB of memory, {platform.system()}. "
        f"Python {platform.python_version()}, {versions}."
    )
