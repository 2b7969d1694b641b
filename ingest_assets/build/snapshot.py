"""Making a snapshot: a commit that is kept, cut to some days."""

import errno
import os
import shutil
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from ingest_assets.core.kinds import ATTRIBUTE_KINDS
from ingest_assets.core.phrases import counted, spans
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.examples.features import EXAMPLE_FEATURES
from ingest_assets.examples.labels import EXAMPLE_LABELS, closed_until
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.lookback import lookback
from ingest_assets.outputs import plan_of
from ingest_assets.planning.guards import require_current, require_typed
from ingest_assets.planning.output import Needs, Output, stale_among
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.selection import needs_message
from ingest_assets.storage.commits import Part
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Manifest, flush, link
from ingest_assets.storage.snapshots import (
    SNAPSHOT_FORMAT,
    SNAPSHOT_MANIFEST,
    FrozenDay,
    Input,
    Snapshot,
    snapshot_folder,
)


def make_snapshot(home: Home, name: str, first: date, last: date) -> str:
    """Freezes the enriched days from `first` to `last`, and says what it did."""
    target = snapshot_folder(home.root, name)
    with home.writing():
        if os.path.lexists(target):
            raise UsageError(f"snapshot {name} exists already; choose another name, or delete {target}")
        plan = plan_of(home)
        require_typed(plan)
        enriched = plan[ENRICHED_IMPRESSIONS]
        days = require_current(plan, ENRICHED_IMPRESSIONS, [day for day in enriched.expected if first <= day <= last])
        if not days:
            remedy = (
                f"choose from {spans(enriched.expected)}" if enriched.expected else "load some with `ingest-assets run`"
            )
            raise UsageError(f"no enriched days to freeze; {remedy}")
        snapshot, staged = _describe(plan, days), home.stage()
        for day in days:
            for file in enriched.files(day):
                link(file, staged / f"dt={day}" / file.name)
        for output, keys in _other_partitions(plan, list(days)).items():
            snapshot.parts[output.name] = {str(key): _linked(plan, output, key, staged) for key in keys}
        (staged / SNAPSHOT_MANIFEST).write_text(snapshot.model_dump_json(indent=1), encoding="utf-8")
        _put_in_place(staged, target)
    rankings = counted(sum(day.rankings for day in snapshot.days.values()), "ranking")
    line = f"Froze {counted(len(days), 'day')} ({spans(snapshot.days)}) with {rankings} in {target}"
    incomplete = spans(day for day, frozen in snapshot.days.items() if not frozen.complete)
    return f"{line}; incomplete: {incomplete}" if incomplete else line


def _other_partitions(plan: Plan, days: list[date]) -> Needs:
    """The labels and the features, and the caches from which histories on read and negatives' features come."""
    beside = [output for output in (EXAMPLE_LABELS, EXAMPLE_FEATURES) if output.exists(plan.settings)]
    needs: Needs = dict.fromkeys(beside, days)
    for output in beside + [ENRICHED_IMPRESSIONS] * (plan.settings.histories == "on_read"):
        for cache, keys in (item for day in days for item in output.cache_needs(plan, day).items()):
            needs[cache] = list(dict.fromkeys([*needs.get(cache, ()), *keys]))
    if stale := stale_among(plan, needs):
        raise StaleDayError(f"a snapshot {needs_message(stale)}, with `ingest-assets run`")
    return needs


def _linked(plan: Plan, output: Output[Any], key: object, staged: Path) -> Part:
    manifest = plan[output].current(key)
    assert manifest
    folder = f"{output.name}/dt={key}" if isinstance(key, date) else f"_{output.name}/{manifest.folder}"
    for name in manifest.files:
        link(plan[output].folder(key) / name, staged / folder / name)
    return Part(folder=folder, rows=manifest.rows, files=manifest.files)


def _describe(plan: Plan, days: dict[date, Manifest]) -> Snapshot:
    reached = {earlier for day in days for earlier in lookback(plan, day)}
    if plan.settings.labels:
        reached |= {later for day in days for later in EXAMPLE_LABELS.needs(plan, day)[CLEAN_EVENTS]}
    files = [file for day in reached for file in plan.loaded.events[day]]
    files += [file for file in plan.loaded.files if file.typed.kind in ATTRIBUTE_KINDS]
    files += [file for day in days for file in IMPRESSIONS.files(plan, day)]
    return Snapshot(
        format_version=SNAPSHOT_FORMAT,
        created_at=datetime.now(UTC),
        history_length=plan.settings.past_actions_count,
        days={
            day: FrozenDay(rankings=manifest.rows, complete=not plan.loaded.datasets_behind(day), files=manifest.files)
            for day, manifest in days.items()
        },
        inputs=[Input(path=path, md5=md5) for path, md5 in sorted({(f.path, f.version.md5) for f in files})],
        settings=plan.settings.without_addresses(),
        closed_until=closed_until(plan),
        has_is_order=plan.loaded.has_is_order,
        erased_under=plan.ledger.erasures.customers_digest,
    )


def _put_in_place(staged: Path, target: Path) -> None:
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
