"""Removing what no loaded file or setting calls for any more."""

from datetime import date
from pathlib import Path
from typing import Any

from ingest_assets.landing.copies import delete_spare_copies, spare_copies
from ingest_assets.outputs import OUTPUTS
from ingest_assets.planning.output import Key, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import MANIFEST, names_in, withdraw


def discard(plan: Plan, output: Output[Key], key: Key) -> None:
    """Takes a partition out of the warehouse and the plan."""
    if plan[output].published.pop(key, None) and isinstance(key, date) and key not in plan[output].expected:
        plan.removed_days.setdefault(output.name, set()).add(key)
    _remove(plan.home, output.partition(plan.home, key))


def has_leftovers(plan: Plan) -> bool:
    return bool(_unexpected_partitions(plan) or _unused_folders(plan) or spare_copies(plan.ledger))


def remove_leftovers(plan: Plan) -> None:
    for output, key in _unexpected_partitions(plan):
        discard(plan, output, key)
    for folder in _unused_folders(plan):
        _remove(plan.home, folder)
    delete_spare_copies(plan.ledger)


def _unexpected_partitions(plan: Plan) -> list[tuple[Output[Any], Any]]:
    return [(each, key) for each in plan.outputs for key in plan[each].published.keys() - plan[each].expected.keys()]


def _unused_folders(plan: Plan) -> list[Path]:
    home = plan.home
    versions = [version for file in plan.ledger.files.values() for version in file.versions]
    typed = {each.key for version in versions for each in version.all_typed if not version.retracted}
    found = [home.typed / name for name in names_in(home.typed) if name not in typed]
    # Days under an output's former name. The manifest shows that they are ours.
    in_use = {home.typed, home.staging, home.pins, *(output.folder(home) for output in plan.outputs)}
    for folder in {home.warehouse / name for name in names_in(home.warehouse)} - in_use:
        found += [manifest.parent for manifest in folder.glob(f"dt=*/{MANIFEST}")]
    # A cache that the settings no longer call for, such as the keys of text ids.
    for cache in (output for output in OUTPUTS if output.is_cache and output not in plan.outputs):
        found += [cache.folder(home) / name for name in names_in(cache.folder(home))]
    return found


def _remove(home: Home, path: Path) -> None:
    if path.is_file():
        path.unlink()
    elif path.exists():
        withdraw(home, path)
        if not names_in(path.parent):
            path.parent.rmdir()
