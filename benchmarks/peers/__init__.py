"""What we are compared with. Each module is a program, and imports only its own engine."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

PEERS = ("duckdb", "polars", "pyspark")
LOOKBACK_DAYS = 365
HISTORY_LENGTH = 1000
NEWEST_FIRST = ("action_time", "action_type", "item_id")


@dataclass(frozen=True)
class Task:
    """One day's enrichment."""

    actions: list[Path]
    impressions: Path
    target: Path

    @classmethod
    def of(cls, workload: Path, output: Path, day: date, timed: bool = False) -> "Task":
        """A `timed` one has rankings with a shown_at, and so needs the actions of their own day too."""
        files, ages = sorted((workload / "actions").glob("*.parquet")), range(0 if timed else 1, LOOKBACK_DAYS + 1)
        actions = [file for file in files if (day - date.fromisoformat(file.stem)).days in ages]
        target = output / f"dt={day}"
        target.mkdir(parents=True)
        return cls(actions, workload / ("timed_impressions" if timed else "impressions") / f"{day}.parquet", target)


def tasks(timed: bool = False) -> Iterator[Task]:
    """From the command line: WORKLOAD OUTPUT DAY..."""
    workload, output, *days = sys.argv[1:]
    return (Task.of(Path(workload), Path(output), date.fromisoformat(day), timed) for day in days)


def spill_folder() -> str:
    return str(Path(sys.argv[2]) / "spill")
