"""Naming what the product leaves as it is, though it holds rows that were erased, expired or purged."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

from ingest_assets.core.clock import lookback_start
from ingest_assets.core.paths import table_day
from ingest_assets.core.phrases import listed
from ingest_assets.core.settings import Settings
from ingest_assets.errors import IngestError
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.loaded import content_key
from ingest_assets.landing.records import FileRecord
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.snapshots import Snapshot, read_snapshot_manifest, snapshot_names


def sources_with_erased_rows(ledger: Ledger) -> list[str]:
    """The files that are still in the inbox, and the warehouse tables."""
    holding = [
        file.path
        for file in ledger.files.values()
        if file.in_inbox and any(v.landed.removed.erased or v.landed.removed.blanked for v in file.versions[-1:])
    ]
    return list(dict.fromkeys(f"[tables.{day[0]}]" if (day := table_day(path)) else path for path in sorted(holding)))


def left_to_the_user(plan: Plan) -> list[str]:
    """A line for each kind of place where an erased customer may still be."""
    files, lines = plan.ledger.files.values(), []
    if sources := sources_with_erased_rows(plan.ledger):
        lines.append(
            f"the inbox and databases are never changed, and these still hold their rows: {listed(sources, 50)}"
        )
    if unread := [f.path for f in files if f.in_inbox and (f.status in ("refused", "waiting") or not f.versions)]:
        lines.append(f"these inbox files have not loaded, and so were not searched: {listed(unread, 50)}")
    if tables := [name for name, own in plan.loaded.tables.items() if not own[-1].typed.customer_column]:
        lines.append(f"these README tables name no `customer_column`, and so were not searched: {listed(tables, 50)}")
    if os.environ.get("DAGSTER_HOME"):
        lines.append(
            "the Dagster instance in DAGSTER_HOME, if `previews` was ever on or an earlier release wrote to it"
        )
    return [*lines, "backups, exports and trained models that you made"]


def snapshots_reaching_before(home: Home, day: date) -> list[str]:
    def first_reached(snapshot: Snapshot) -> date:
        start, length = snapshot.settings.get("actions_start_date"), snapshot.settings["actions_lookback_days"]
        then = Settings.model_construct(
            actions_start_date=start and date.fromisoformat(start), actions_lookback_days=length
        )
        return min((min(dt, lookback_start(then, dt)) for dt in snapshot.days), default=day)

    return [name for name, snapshot in _snapshots(home) if first_reached(snapshot) < day]


def other_holders(ledger: Ledger, retracted: Sequence[FileRecord], is_purge: bool) -> list[str]:
    """A line for the duplicates that keep these files' rows, and for a purge one for the snapshots made from them."""
    contents, paths = {version.md5 for file in retracted for version in file.versions}, {f.path for f in retracted}
    keys = {content_key(file.path, version) for file in retracted for version in file.versions}
    others = [(path, v) for path, file in ledger.files.items() for v in file.versions if path not in paths]
    if not is_purge:
        twins = [path for path, version in others if version.is_in and content_key(path, version) in keys]
        return [f"the same rows stay loaded from its duplicate {listed(twins)}; retract that too"] if twins else []
    twins = [path for path, version in others if version.md5 in contents]
    frozen = [
        name
        for name, snapshot in _snapshots(ledger.home)
        if any(each.md5 in contents or each.path in paths for each in snapshot.inputs)
    ]
    return [
        *([f"the same rows are still landed for {listed(twins)}; purge those too"] if twins else []),
        *([f"these snapshots were made from the purged rows, and are left: {listed(frozen, 50)}"] if frozen else []),
    ]


def _snapshots(home: Home) -> Iterator[tuple[str, Snapshot]]:
    for name in snapshot_names(home.root):
        with suppress(IngestError):
            yield name, read_snapshot_manifest(home.root, name)
