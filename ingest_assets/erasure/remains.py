"""Naming what the product leaves as it is, though it holds rows that were erased, expired or purged."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

from ingest_assets.core.paths import table_day
from ingest_assets.core.phrases import listed
from ingest_assets.core.settings import Settings
from ingest_assets.errors import IngestError
from ingest_assets.history.lookback import lookback_start
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import FileRecord
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import OLD_PREVIEWS, Home
from ingest_assets.storage.snapshots import Snapshot, read_snapshot_manifest, snapshot_names


def sources_with_erased_rows(ledger: Ledger) -> list[str]:
    """The files that are still in the inbox, and the warehouse tables."""
    holding = [
        file.path
        for file in ledger.files.values()
        if file.in_inbox and any(v.landed.removed.erased or v.landed.removed.blanked for v in file.versions[-1:])
    ]
    return list(dict.fromkeys(f"[tables.{day[0]}]" if (day := table_day(path)) else path for path in sorted(holding)))


def unsearched(plan: Plan) -> list[str]:
    """A line for each kind of place where a customer may still be."""
    files, lines = plan.ledger.files.values(), []
    if unread := [f.path for f in files if f.in_inbox and (f.status in ("refused", "waiting") or not f.versions)]:
        lines.append(f"these inbox files have not loaded, and so were not searched: {listed(unread, 50)}")
    if tables := [name for name, own in plan.loaded.tables.items() if not own[-1].typed.customer_column]:
        lines.append(f"these README tables set no `customer_column`, and so were not searched: {listed(tables, 50)}")
    if (marker := plan.home.state / OLD_PREVIEWS).exists():
        lines.append(
            "an earlier release stored previews with customer ids in Dagster; "
            f"stop the UI and delete {marker.parent}, which holds only the history of runs"
        )
    return lines


def snapshots_reaching_before(home: Home, day: date) -> list[str]:
    def first_reached(snapshot: Snapshot) -> date:
        start, length = snapshot.settings.get("actions_start_date"), snapshot.settings["actions_lookback_days"]
        then = Settings.model_construct(
            actions_start_date=start and date.fromisoformat(start), actions_lookback_days=length
        )
        return min((min(dt, lookback_start(then, dt)) for dt in snapshot.days), default=day)

    return [name for name, snapshot in _snapshots(home) if first_reached(snapshot) < day]


def other_holders(ledger: Ledger, purged: Sequence[FileRecord]) -> list[str]:
    """A line for the duplicates of these files, and one for the snapshots that were made from them."""
    contents, paths = {version.md5 for file in purged for version in file.versions}, {file.path for file in purged}
    twins = [p for p, f in ledger.files.items() if p not in paths and any(v.md5 in contents for v in f.versions)]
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
    for name in snapshot_names(home):
        with suppress(IngestError):
            yield name, read_snapshot_manifest(home, name)
