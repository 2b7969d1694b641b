"""What an engine is, and the one that runs units of work on a DuckDB in this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.errors import IngestError, Problem, first_line, problem_of

Result = TypeVar("Result")
# A unit is picklable, reads only published files, and writes only to a new staging folder, which it
# names in its result. So running one twice, or on another machine, is harmless.
Unit = Callable[[Connection], Result]

# DuckDB's limit covers its buffers alone. The rest is for Python, Dagster and what DuckDB doesn't count.
DUCKDB_SHARE = 0.5
# A generous guess at what a query needs for each row that it reads.
BYTES_FOR_A_ROW = 400


def duckdb_config(memory_limit: int, threads: int, spill: Path) -> dict[str, str]:
    return {
        "memory_limit": f"{int(memory_limit * DUCKDB_SHARE)}B",
        "threads": str(threads),
        "temp_directory": str(spill),
        # Lets a grouping by 16 bits use a plain array.
        "perfect_ht_threshold": "17",
        "autoinstall_known_extensions": "false",
    }


def side_by_side(settings: Settings, bytes_each: int) -> int:
    """How many units to run at once. A small query can't keep all cores busy alone."""
    return max(1, min(settings.threads, int(settings.memory_limit * DUCKDB_SHARE // max(bytes_each, 1))))


def prepare(connection: Connection) -> Connection:
    """Makes results the same in every host time zone, and keeps DuckDB off the terminal."""
    connection.execute("set global TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection


def attempt(unit: Unit[Result], connection: Connection) -> Result | Problem:
    """Runs a unit, or says why it failed, so that one day's failure spares the others."""
    import duckdb

    try:
        return unit(connection)
    except duckdb.OutOfMemoryException as error:
        return Problem(f"{first_line(error)}; raise memory_limit, or lower threads")
    except (IngestError, OSError, MemoryError, duckdb.Error) as error:
        return problem_of(error)


def connect(config: dict[str, str] | None = None) -> Connection:
    """A new DuckDB in memory."""
    import duckdb

    return prepare(duckdb.connect(":memory:", config={**(config or {})}))


class Engine(Protocol):
    @property
    def connection(self) -> Connection:
        """For light work in this process."""

    def map(self, units: Sequence[Unit[Result]], at_once: int = 1) -> Iterator[Result]:
        """The units' results, in order. `at_once` is how many fit side by side on one machine."""


@dataclass(frozen=True)
class LocalEngine:
    connection: Connection

    def map(self, units: Sequence[Unit[Result]], at_once: int = 1) -> Iterator[Result]:
        running = set[Connection]()

        def run(unit: Unit[Result]) -> Result:
            # A cursor has its own temporary views, and shares the memory limit.
            with self.connection.cursor() as cursor:
                running.add(cursor)
                try:
                    return unit(prepare(cursor))
                finally:
                    running.discard(cursor)

        # Never in this thread, which hears no signal while DuckDB has it do a task.
        with ThreadPoolExecutor(at_once) as pool:
            try:
                yield from pool.map(run, units) if at_once > 1 else (pool.submit(run, unit).result() for unit in units)
            finally:
                # Or a stop would wait for the queries under way.
                for cursor in list(running):
                    with suppress(Exception):
                        cursor.interrupt()
