"""Keeping what a replaced commit reads for commit_retention_hours, and then deleting it.

A folder's or copy's own time says when it was last needed: it is touched as it leaves the newest commit.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from ingest_assets.landing.copies import delete_spare_copies
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.commits import COMMITS
from ingest_assets.storage.partitions import names_in, withdraw, write_durably


def retire_all_but_current(plan: Plan) -> set[str]:
    """Returns the paths that are in use, relative to the warehouse or the state."""
    home, versions = plan.home, [version for file in plan.ledger.files.values() for version in file.versions]
    in_use = {f"{home.typed.name}/{each.key}" for v in versions for each in v.all_typed if not v.retracted}
    in_use |= {f"{home.landed.name}/{version.copy_name}" for version in versions}
    for output in plan.planned:
        in_use |= {f"{home.data.name}/{output.name}/{each.folder}" for each in plan[output].all_current.values()}
    listing = home.warehouse / COMMITS / "in_use.txt"
    before = set(listing.read_text(encoding="utf-8", errors="replace").splitlines()) if listing.exists() else set()
    for path in before - in_use:
        with suppress(FileNotFoundError):
            os.utime((home.state if path.startswith(f"{home.landed.name}/") else home.warehouse) / path)
    if before != in_use:
        listing.parent.mkdir(parents=True, exist_ok=True)
        write_durably(listing, "\n".join(sorted(in_use)))
    return in_use


def delete_retired(plan: Plan, in_use: set[str], newest: str, hours: float) -> None:
    home, oldest = plan.home, time.time() - hours * 3600

    def is_kept(path: Path) -> bool:
        return bool(hours) and path.stat().st_mtime > oldest

    # The commits go first, so that none is found whose files are gone.
    for file in (home.warehouse / COMMITS).glob("*.json"):
        if file.stem != newest and not is_kept(file):
            file.unlink()
    for parent in (home.typed.name, *(f"{home.data.name}/{name}" for name in names_in(home.data))):
        for path in {f"{parent}/{name}" for name in names_in(home.warehouse / parent)} - in_use:
            if not is_kept(home.warehouse / path):
                withdraw(home, home.warehouse / path)
    delete_spare_copies(plan.ledger, is_kept)
