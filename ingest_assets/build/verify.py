"""`verify`: checking every stored byte against its checksum, and marking what is damaged as stale."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ingest_assets.build.files import retype
from ingest_assets.build.update import Update
from ingest_assets.core.phrases import listed
from ingest_assets.core.progress import Progress
from ingest_assets.landing.copies import check_copies
from ingest_assets.planning.output import Output, outputs_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import is_intact, names_in, withdraw


@dataclass
class Verdict:
    checked: int = 0  # landed copies and sealed folders
    damaged: list[str] = field(default_factory=list)  # a line for each
    dependants: int = 0  # partitions that were built from a damaged one


def verify(update: Update) -> Verdict:
    """Damaged copies are set aside, and damaged folders removed with all that was built from them."""
    retype(update)
    home, plan, verdict = update.home, update.plan, Verdict()
    held = [name for name, copy in update.ledger.copies.items() if copy.state == "held"]
    typed = [home.typed / name for name in sorted(names_in(home.typed))]
    partitions = {plan[out].folder(key): (out, key) for out in outputs_of(plan) for key in plan[out].all_current}
    links = {
        folder: home.warehouse / name
        for folder, (output, key) in partitions.items()
        if (name := output.link_folder(home.settings, key))
    }
    bad: set[Path] = set()
    verdict.checked = len(held) + len(typed) + len(partitions)
    for name in check_copies(update.ledger, held):
        paths = [path for path, file in update.ledger.files.items() for v in file.versions if v.copy_name == name]
        verdict.damaged.append(f"the landed copy of {listed(paths)}")
    with Progress("checksums", len(typed) + len(partitions), "folders") as progress:
        for folder in (*typed, *partitions):
            progress.advance()
            shown = links.get(folder)
            if not is_intact(folder):
                bad.add(folder)
            elif not shown or not shown.exists() or _is_linked(folder, shown) or is_intact(shown):
                continue
            verdict.damaged.append(str((shown or folder).relative_to(home.warehouse)))
            if shown:
                withdraw(home, shown)
    # Parents come first, so one pass reaches all that was built from a bad folder.
    for folder, (output, key) in partitions.items():
        if folder not in bad and not bad.isdisjoint(_read_for(plan, output, key)):
            verdict.dependants += 1
            bad.add(folder)
    for folder in bad:
        plan[partitions[folder][0]].discard(partitions[folder][1]) if folder in partitions else withdraw(home, folder)
    return verdict


def _is_linked(folder: Path, shown: Path) -> bool:
    """A copy of the home, or a file system without links, has files of their own there."""
    pairs = ((file, shown / file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    return all(other.exists() and file.samefile(other) for file, other in pairs)


def _read_for(plan: Plan, output: Output[Any], key: object) -> Iterator[Path]:
    """The folders that may have been read to build a partition."""
    if not (needs := output.needs(plan, key)):
        yield from (plan.home.typed / file.typed.key for file in output.files(plan, key))
    for parent, keys in (needs | output.cache_needs(plan, key)).items():
        yield from (plan[parent].folder(each) for each in keys if plan[parent].current(each))
