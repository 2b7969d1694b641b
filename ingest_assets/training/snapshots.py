"""Freezing enriched days as a snapshot, and reading them back."""

import errno
import os
import shutil
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from ingest_assets.core.phrases import counted, spans
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.lookback import lookback
from ingest_assets.landing.ledger import Ledger
from ingest_assets.outputs import plan_of
from ingest_assets.planning.guards import require_typed
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import flush, link
from ingest_assets.storage.snapshots import (
    SNAPSHOT_FORMAT,
    SNAPSHOT_MANIFEST,
    FrozenDay,
    Input,
    Snapshot,
    read_snapshot_manifest,
    require_sizes,
    snapshot_folder,
)
from ingest_assets.training.days import Day, current_days

# Any address may hold a password or a token.
ADDRESSES: dict[str, Any] = {
    **dict.fromkeys(("audit_url", "datahub_url", "spark_master"), True),
    "tables": {"__all__": {"url"}},
}


def make_snapshot(home: Home, name: str, first: date, last: date) -> str:
    """Freezes the enriched days from `first` to `last`, and says what it did."""
    target = snapshot_folder(home, name)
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
    snapshot, folder = read_snapshot_manifest(home, name), snapshot_folder(home, name)
    if snapshot.erased_under != Ledger(home).erasures.customers_digest:
        raise StaleDayError(f"snapshot {name}: may hold erased customers; `ingest-assets run` takes them out")
    item_ids = snapshot.settings.get("item_ids", "integer")
    return {
        dt: Day(dt, folder / f"dt={dt}", day.files, snapshot.history_length, day.complete, item_ids)
        for dt, day in snapshot.days.items()
    }


def require_whole(day: Day) -> Day:
    require_sizes(day.folder, day.files)
    return day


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
        erased_under=plan.ledger.erasures.customers_digest,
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
