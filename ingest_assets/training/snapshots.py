"""Frozen training sets: snapshots/NAME holds snapshot.json and dt=DAY/*.parquet.

This is stored state, so a change that an older release would misread needs a new SNAPSHOT_FORMAT.
"""

import errno
import json
import os
import re
import shutil
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.lookback import lookback
from ingest_assets.outputs import plan_of
from ingest_assets.planning.guards import require_typed
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import flush, link, names_in
from ingest_assets.training.days import Day, current_days

SNAPSHOT_FORMAT = 1
SNAPSHOT_MANIFEST = "snapshot.json"
# Any address may hold a password or a token.
ADDRESSES: dict[str, Any] = {
    **dict.fromkeys(("audit_url", "datahub_url", "spark_master"), True),
    "tables": {"__all__": {"url"}},
}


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


def make_snapshot(home: Home, name: str, first: date, last: date) -> str:
    """Freezes the enriched days from `first` to `last`, and says what it did."""
    target = _folder(home, name)
    with home.writing():
        if os.path.lexists(target):
            raise UsageError(f"snapshot {name} exists already; choose another name, or delete {target}")
        plan = plan_of(home)
        require_typed(plan)
        enriched = plan[ENRICHED_IMPRESSIONS].expected
        days = current_days(plan, (day for day in enriched if first <= day <= last))
        if not days:
            remedy = f"choose from {spans(enriched)}" if enriched else "load some with `ingest-assets run`"
            raise UsageError(f"no enriched days to freeze; {remedy}")
        snapshot, staged = _describe(plan, days), home.stage()
        for day in days:
            for file in day.files:
                link(day.folder / file, staged / f"dt={day.dt}" / file)
        (staged / SNAPSHOT_MANIFEST).write_text(snapshot.model_dump_json(indent=1), encoding="utf-8")
        _publish(staged, target)
    rankings = counted(sum(day.rankings for day in snapshot.days.values()), "ranking")
    line = f"Froze {counted(len(days), 'day')} ({spans(snapshot.days)}) with {rankings} in {target}"
    incomplete = spans(day.dt for day in days if not day.complete)
    return f"{line}; incomplete: {incomplete}" if incomplete else line


def read_snapshot(home: Home, name: str) -> dict[date, Day]:
    folder = _folder(home, name)
    if not folder.is_dir():
        others = listed(sorted(other for other in names_in(home.snapshots) if not other.startswith(".")))
        remedy = f"choose from {others}" if others else "make one with `ingest-assets snapshot`"
        raise UsageError(f"{folder}: no such snapshot; {remedy}")
    try:
        stored = json.loads((folder / SNAPSHOT_MANIFEST).read_bytes())
        if stored["format_version"] > SNAPSHOT_FORMAT:
            raise UsageError(f"{folder}: has a newer format than this release reads; upgrade ingest-assets")
        snapshot = Snapshot.model_validate(stored)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise IngestError(_damaged(folder / SNAPSHOT_MANIFEST)) from None
    item_ids = snapshot.settings.get("item_ids", "integer")
    return {
        dt: Day(dt, folder / f"dt={dt}", day.files, snapshot.history_length, day.complete, item_ids)
        for dt, day in snapshot.days.items()
    }


def require_whole(day: Day) -> Day:
    for name, size in day.files.items():
        if not (file := day.folder / name).is_file() or file.stat().st_size != size:
            raise IngestError(_damaged(file))
    return day


def _damaged(file: Path) -> str:
    return f"{file}: is missing or damaged; restore the snapshot from a backup"


def _folder(home: Home, name: str) -> Path:
    if not isinstance(name, str) or not re.fullmatch(r"[^\W_][\w.-]*", name) or len(name.encode()) > 200:
        raise UsageError(
            f"{name!r} can't name a snapshot; start with a letter or digit, and use up to 200 of those, _, - and ."
        )
    return home.snapshots / name


def _describe(plan: Plan, days: list[Day]) -> Snapshot:
    reached = {earlier for day in days for earlier in lookback(plan, day.dt)}
    files = [file for day in reached for file in plan.loaded.events[day]]
    files += [file for day in days for file in IMPRESSIONS.files(plan, day.dt)]
    rankings = {day: manifest.rows for day, manifest in plan[ENRICHED_IMPRESSIONS].all_current.items()}
    return Snapshot(
        format_version=SNAPSHOT_FORMAT,
        created_at=datetime.now(UTC),
        history_length=plan.settings.past_actions_count,
        days={day.dt: FrozenDay(rankings=rankings[day.dt], complete=day.complete, files=day.files) for day in days},
        inputs=[Input(path=path, md5=md5) for path, md5 in sorted({(f.path, f.version.md5) for f in files})],
        settings=plan.settings.model_dump(mode="json", exclude=ADDRESSES),
    )


def _publish(staged: Path, target: Path) -> None:
    """The next writer clears the warehouse's staging folder after a kill, and the next snapshot a partial copy."""
    target.parent.mkdir(exist_ok=True)
    partial = target.with_name(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        _rename_durably(staged, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        try:
            _rename_durably(shutil.copytree(staged, partial), target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _rename_durably(folder: Path, target: Path) -> None:
    """Unlike the warehouse, a snapshot can't be rebuilt after a power cut."""
    flush(*folder.rglob("*"), folder)
    folder.rename(target)
    flush(target.parent)
