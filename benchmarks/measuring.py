"""Wall time and peak memory of a process tree, and bytes on disk."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event, Thread

import psutil

QUIET = {"DAGSTER_DISABLE_TELEMETRY": "1", "DATAHUB_TELEMETRY_ENABLED": "false"}
# An installed package has its bytecode, so no side should compile its source on every run.
NOT_INHERITED = ("INGEST_ASSETS_", "DAGSTER_HOME", "AWS_", "PYTHONDONTWRITEBYTECODE")
STEP_TIME = re.compile(r"^([\w-]+): .*\bin ([\d.]+) s\b", re.MULTILINE)
OUT_OF_MEMORY = re.compile(r"out of memory|MemoryError|memory allocation of", re.IGNORECASE)


class Failure(Exception):
    """A process failed or gave other rows than expected, so its time doesn't count."""


@dataclass
class Measurement:
    seconds: float | None = None
    peak_bytes: int | None = None
    disk_bytes: int | None = None
    actions: int | None = None
    steps: dict[str, float] = field(default_factory=dict)
    note: str = ""
    cpu_seconds: float | None = None
    runs: int = 1  # of which this is the median


class _MemoryWatch(Thread):
    """Follows a tree's memory, and ends the tree before the machine runs out."""

    def __init__(self, pid: int, is_a_client: bool) -> None:
        super().__init__(daemon=True)
        self.root, self.is_a_client = psutil.Process(pid), is_a_client
        self.done = Event()
        self.peak = 0
        self.exhausted = False

    def run(self) -> None:
        ceiling = 0.95 * psutil.virtual_memory().available
        tree, listed = [self.root], time.monotonic()
        while not self.done.wait(0.05):
            with suppress(psutil.Error, OSError):
                # Listing the tree is dear enough to slow what is measured, so it is done seldom.
                if time.monotonic() > listed + 0.5:
                    tree, listed = [self.root, *self.root.children(recursive=True)], time.monotonic()
                self.peak = max(self.peak, sum(map(_peak_resident, tree[self.is_a_client :])))
                if self.peak > ceiling:
                    self.exhausted = True
                    for process in tree:
                        process.kill()


def _peak_resident(process: psutil.Process) -> int:
    # Linux keeps the high-water mark, so a spike between two samples isn't missed.
    status = Path(f"/proc/{process.pid}/status").read_text() if psutil.LINUX else ""
    mark = re.search(r"VmHWM:\s*(\d+) kB", status)
    return int(mark[1]) * 1024 if mark else int(process.memory_info().rss)


def measure(
    command: Sequence[object], settings: Mapping[str, str] | None = None, is_a_client: bool = False
) -> Measurement:
    """Runs a command. Lines like `step: ... in 1.5 s` in its output give the steps' own times.

    The peak of a client is that of the servers that it starts.
    """
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    environment = {**inherited, **QUIET, **(settings or {})}
    with TemporaryFile("w+", errors="replace") as log:
        start, cpu_before = time.perf_counter(), _cpu_of_children()
        with subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment) as process:
            watch = _MemoryWatch(process.pid, is_a_client)
            watch.start()
            process.wait()
        seconds = time.perf_counter() - start
        watch.done.set()
        watch.join()
        log.seek(0)
        output = log.read()
    if process.returncode:
        print(output[-4000:], file=sys.stderr)
        if watch.exhausted or OUT_OF_MEMORY.search(output):
            raise Failure(f"out of memory at {watch.peak / 1e9:.1f} GB, after {seconds:.0f} s")
        raise Failure(f"exit status {process.returncode}")
    steps: dict[str, float] = {}
    for step, taken in STEP_TIME.findall(output):
        steps[step] = steps.get(step, 0) + float(taken)
    return Measurement(seconds, watch.peak, steps=steps, cpu_seconds=_cpu_of_children() - cpu_before)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure_module(
    module: str, *arguments: object, settings: Mapping[str, str] | None = None, is_a_client: bool = False
) -> Measurement:
    return measure([sys.executable, "-m", f"benchmarks.{module}", *arguments], settings, is_a_client)


def warm(file: Path) -> None:
    """Or the side that goes first would read the file from disk, and the second wait for the first one's writes."""
    os.sync()
    with file.open("rb") as stream:
        while stream.read(1 << 24):
            pass


def median(runs: Iterable[Measurement]) -> Measurement:
    """The middle run by time, with the highest peak of memory of them all."""
    ordered = sorted(runs, key=lambda run: run.seconds or 0)
    peak = max(run.peak_bytes or 0 for run in ordered) or None
    return replace(ordered[len(ordered) // 2], peak_bytes=peak, runs=sum(run.runs for run in ordered))


def disk_bytes(folder: Path, without: Sequence[Path] = ()) -> int:
    """The size of a folder's files, counting hard links once."""
    stats = {path: path.lstat() for path in folder.rglob("*") if path.is_file()}
    left_out = {stat.st_ino for path, stat in stats.items() if any(map(path.is_relative_to, without))}
    return sum({stat.st_ino: stat.st_size for stat in stats.values() if stat.st_ino not in left_out}.values())
