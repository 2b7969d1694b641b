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
    def of(cls, workload: Path, output: Path, day: date) -> "Task":
        files = sorted((workload / "actions").glob("*.parquet"))
        actions = [file for file in files if 0 < (day - date.fromisoformat(file.stem)).days <= LOOKBACK_DAYS]
        target = output / f"dt={day}"
        target.mkdir(parents=True)
        return cls(actions, workload / "impressions" / f"{day}.parquet", target)


def tasks() -> Iterator[Task]:
    """From the command line: WORKLOAD OUTPUT DAY..."""
    workload, output, *days = sys.argv[1:]
    return (Task.of(Path(workload), Path(output), date.fromisoformat(day)) for day in days)


def spill_folder() -> str:
    return str(Path(sys.argv[2]) / "spill")
