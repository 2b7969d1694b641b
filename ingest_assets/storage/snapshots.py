"""What a snapshot is on disk: snapshots/NAME holds snapshot.json, dt=DAY/*.parquet and the other outputs' parts.

This is stored state, so a change that an older release would misread needs a new SNAPSHOT_FORMAT.
"""

import json
import re
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ingest_assets.core.names import ENRICHED
from ingest_assets.core.phrases import listed
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.storage.commits import Commit, Part
from ingest_assets.storage.home import SNAPSHOTS
from ingest_assets.storage.partitions import names_in

SNAPSHOT_FORMAT = 2
SNAPSHOT_MANIFEST = "snapshot.json"


class FrozenDay(BaseModel):
    rankings: int
    complete: bool
    files: dict[str, int]  # sizes, by name


class Input(BaseModel):
    path: str
    md5: str


class Snapshot(BaseModel):
    format_version: int
    created_at: datetime
    history_length: int
    days: dict[date, FrozenDay]
    inputs: list[Input]
    settings: dict[str, Any]
    parts: dict[str, dict[str, Part]] = {}  # as in a commit: the labels, the features and what those are read from
    closed_until: dict[str, datetime] = {}
    has_is_order: bool = True
    rankings_erased: int = 0
    erased_under: str = ""  # fingerprint of the erased customers that it is known to lack

    def as_commit(self, folder: Path) -> Commit:
        days = {str(dt): Part(folder=f"dt={dt}", rows=day.rankings, files=day.files) for dt, day in self.days.items()}
        return Commit(
            settings=self.settings,
            parts={ENRICHED: days, **self.parts},
            closed_until=self.closed_until,
            has_is_order=self.has_is_order,
            incomplete_days=[dt for dt, day in self.days.items() if not day.complete],
            erased_under=self.erased_under,
            base=folder,
        )


def snapshot_names(root: Path) -> list[str]:
    return sorted(
        name for name in names_in(root / SNAPSHOTS) if ((root / SNAPSHOTS) / name).is_dir() and name[0] != "."
    )


def read_snapshot_manifest(root: Path, name: str) -> Snapshot:
    folder = snapshot_folder(root, name)
    if not folder.is_dir():
        others = listed(snapshot_names(root))
        remedy = f"choose from {others}" if others else "make one with `ingest-assets snapshot`"
        raise UsageError(f"{folder}: no such snapshot; {remedy}")
    try:
        stored = json.loads((folder / SNAPSHOT_MANIFEST).read_bytes())
        if stored["format_version"] > SNAPSHOT_FORMAT:
            raise UsageError(f"{folder}: has a newer format than this release reads; upgrade ingest-assets")
        return Snapshot.model_validate(stored)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise IngestError(_damaged(folder / SNAPSHOT_MANIFEST)) from None


def require_sizes(folder: Path, files: Mapping[str, int]) -> None:
    for name, size in files.items():
        if not (file := folder / name).is_file() or file.stat().st_size != size:
            raise IngestError(_damaged(file))


def _damaged(file: Path) -> str:
    return f"{file}: is missing or damaged; restore the snapshot from a backup"


def snapshot_folder(root: Path, name: str) -> Path:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w.-]*", name) or len(name.encode()) > 200:
        raise UsageError(
            f"{name!r} can't name a snapshot; start with a letter or digit, and use up to 200 of those, _, - and ."
        )
    return (root / SNAPSHOTS) / name
