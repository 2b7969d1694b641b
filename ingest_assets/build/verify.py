"""`verify`: checking every stored byte against its checksum, and marking what is damaged as stale."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ingest_assets.build.leftovers import discard
from ingest_assets.build.update import Update
from ingest_assets.core.phrases import listed
from ingest_assets.core.progress import Progress
from ingest_assets.landing.copies import check_copies
from ingest_assets.planning.output import Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.pins import keep_only_pins
from ingest_assets.storage.publishing import is_intact, names_in, read_manifest, withdraw


@dataclass
class Verdict:
    checked: int = 0  # landed copies and published folders
    damaged: list[str] = field(default_factory=list)  # a line for each
    unchecked: int = 0  # folders without checksums, which are marked stale so that they get them
    dependants: int = 0  # partitions that were built from a damaged one


def verify(update: Update) -> Verdict:
    """Damaged copies are set aside, and damaged folders removed with all that was built from them."""
    home, plan, verdict = update.home, update.plan, Verdict()
    held = [name for name, copy in update.ledger.copies.items() if copy.state == "held"]
    typed = [home.typed / name for name in sorted(names_in(home.typed))]
    partitions = {out.partition(home, key): (out, key) for out in plan.outputs for key in plan[out].published}
    bad: set[Path] = set()
    verdict.checked = len(held) + len(typed) + len(partitions)
    for name in check_copies(update.ledger, held, update.engine.connection):
        paths = [path for path, file in update.ledger.files.items() for v in file.versions if v.copy_name == name]
        verdict.damaged.append(f"the landed copy of {listed(paths)}")
    with Progress("checksums", len(typed) + len(partitions), "folders") as progress:
        for folder in (*typed, *partitions):
            manifest = read_manifest(folder)
            if manifest and manifest.files and not manifest.checksums:
                verdict.unchecked += 1
                bad.add(folder)
            elif not is_intact(folder):
                verdict.damaged.append(str(folder.relative_to(home.warehouse)))
                bad.add(folder)
            progress.advance()

    # Parents come first, so one pass reaches all that was built from a bad folder.
    for folder, (output, key) in partitions.items():
        if folder not in bad and not bad.isdisjoint(_read_for(plan, output, key)):
            verdict.dependants += 1
            bad.add(folder)
    for folder in bad:
        discard(plan, *partitions[folder]) if folder in partitions else withdraw(home, folder)
    # A pin that is a copy, where the file system has no links, has no checksum of its own.
    if any(pin.stat().st_nlink == 1 for pin in home.pins.glob("*")):
        keep_only_pins(home, ())
    return verdict


def _read_for(plan: Plan, output: Output[Any], key: object) -> Iterator[Path]:
    """The folders that may have been read to build a partition."""
    if key not in plan[output].expected:
        return
    needs = output.needs(plan, key)
    if not needs:
        yield from (plan.home.typed / file.typed.key for file in output.files(plan, key))
    for parent, keys in needs.items():
        yield from (parent.partition(plan.home, each) for each in keys)
    for cache in output.caches(plan.settings):
        for each in plan[cache].expected:
            if all(set(keys) <= set(needs.get(parent, ())) for parent, keys in cache.needs(plan, each).items()):
                yield cache.partition(plan.home, each)
