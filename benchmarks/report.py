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
from benchmarks.results import EXPLODED, FLOOR, IMPORT, PADDED, SHUFFLED, Results


@dataclass(frozen=True)
class Target:
    name: str
    value: float | None
    must: float | None = None
    aim: float | None = None
    at_least: bool = False
    # The size that the bounds are set for. At another, the value is shown without a verdict.
    size: str | None = None

    def verdict(self, bound: float | None, size: str) -> str:
        if bound is None or self.value is None:
            return ""
        text = f"{'at least' if self.at_least else 'at most'} {bound:g}"
        if size == "tiny" or self.size not in (None, size):
            return f"{text}, at `{self.size or 'small'}`"
        met = self.value >= bound if self.at_least else self.value <= bound
        return f"{text}: {'met' if met else '**missed**'}"


def report(results: Results, small: Results, large: Results) -> str:
    measured = (
        [case if case in results.fresh else f"{case} (earlier run)", side, *_cells(measurement)]
        for case, sides in results.cases.items()
        for side, measurement in sides.items()
    )
    judged = (
        [each.name, f"{each.value:.2f}", *(each.verdict(at, results.size) for at in (each.must, each.aim))]
        for each in _targets(results, small, large)
        if each.value is not None
    )
    return "\n\n".join(
        [
            f"## Size `{results.size}`",
            _hardware(),
            _table(["Case", "Who", "Seconds", "Steps' own seconds", "Peak GB", "Disk MB", "Notes"], measured),
            _table(["Target", "Measured", "Must reach", "Aim"], judged),
        ]
    )


def _targets(results: Results, small: Results, large: Results) -> Iterator[Target]:
    def faster(case: str, peer: str) -> float | None:
        return _ratio(results.get(case, peer).seconds, results.get(case).seconds)

    def slower(case: str, side: str) -> float | None:
        return _ratio(1, faster(case, side))

    yield Target("Backfill: times faster than DuckDB", faster("backfill", "duckdb"), 4, 10, True, "small")
    yield Target("Backfill: times faster than PySpark", faster("backfill", "pyspark"), 12, None, True, "small")
    yield Target("Backfill: times faster than Polars", faster("backfill", "polars"))
    yield Target("Backfill: times the floor", slower("backfill", FLOOR), aim=2, size="small")
    yield Target("Daily: times faster than DuckDB", faster("daily", "duckdb"), 2.5, 10, True, "large")
    for columns in (4, 9):
        yield Target(f"Load, {columns} columns: times the floor", slower(f"load-{columns}-columns", FLOOR), 4, 2)
    yield Target("Nothing new: times the import of Dagster", slower("idle", IMPORT), 2, 1, size="small")
    disk = results.get("disk")
    yield Target("Disk: bytes an action", _ratio(disk.disk_bytes, disk.actions), 50, 20, size="small")
    yield Target("Loader: times faster than exploded rows", faster("loader", EXPLODED), 3, None, True, "large")
    shuffled = _ratio(results.get("loader", EXPLODED).seconds, results.get("loader", SHUFFLED).seconds)
    yield Target("Loader, shuffled: times faster than exploded rows in order", shuffled)
    held = [run.peak_bytes or 0 for side, run in results.cases.get("loader", {}).items() if side != EXPLODED]
    yield Target("Loader: peak GB", _ratio(max(held, default=0), 1e9), 1, size="large")
    yield Target("ranking_batches: times the time of batches", slower("ranking-loader", PADDED), 1)
    timed = faster("timed-backfill", "duckdb")
    yield Target("Backfill with times and the ranking cut-off: times faster than DuckDB", timed, 5, 10, True, "small")
    yield Target("Serving: ms at the 99th percentile", _ratio(results.get("serving").seconds, 1e-3), 5, 1, size="large")
    peaks = [(results.get(case).peak_bytes or 0, case) for case in results.cases]
    peak, case = max(peaks, default=(0, ""))
    yield Target(f"Peak memory: GB, in {case}", _ratio(peak, 1e9), 4, 2)
    for case in ("first-load", "backfill", "daily") if results.size in (small.size, large.size) else ():
        growth = _ratio(large.get(case).seconds, small.get(case).seconds)
        yield Target(f"`large` against `small`: {case}", growth, 12, 10)


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def _cells(measurement: Measurement) -> list[str]:
    rate = _ratio(measurement.actions, measurement.seconds)
    notes = [f"{rate / 1e6:.2f}M actions a second" if rate else "", measurement.note]
    return [
        _number(measurement.seconds),
        ", ".join(f"{step} {seconds:.2f}" for step, seconds in measurement.steps.items()),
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
