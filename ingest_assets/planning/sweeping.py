"""Removing what no loaded file or setting calls for any more."""

from pathlib import Path

from ingest_assets.names import DAILY_ASSETS
from ingest_assets.planning.plan import Plan
from ingest_assets.warehouse.publishing import MANIFEST, names_in, withdraw


def leftovers(plan: Plan) -> list[Path]:
    home = plan.home
    versions = [version for file in plan.ledger.files.values() for version in file.versions]
    kept = {
        home.landed: {version.copy_name for version in versions},
        home.typed: {version.typed.key for version in versions if version.typed and not version.retracted},
        home.rollups: set(plan.months),
        home.tables: set(plan.tables),
    }
    found = [folder / name for folder, names in kept.items() for name in names_in(folder) if name not in names]
    for asset in DAILY_ASSETS:
        found += [home.partition(asset, day) for day in plan.published(asset) if day not in plan.expected[asset]]
    # Days under an output's former name. The manifest shows that they are ours.
    in_use = {folder.name for folder in (*kept, home.staging, *map(home.output, DAILY_ASSETS))}
    for name in set(names_in(home.warehouse)) - in_use:
        found += [manifest.parent for manifest in (home.warehouse / name).glob(f"dt=*/{MANIFEST}")]
    return found


def sweep(plan: Plan) -> None:
    for path in leftovers(plan):
        if path.is_dir():
            withdraw(plan.home, path)
        else:
            path.unlink()
        if path.parent.parent == plan.home.warehouse and not names_in(path.parent):
            path.parent.rmdir()
