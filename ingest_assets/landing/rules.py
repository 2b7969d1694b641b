"""How an accepted content changes the ledger: replacing, appending, copies, moves and rewritten folders."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from ingest_assets.errors import Refused
from ingest_assets.intake.records import FileRecord, Version
from ingest_assets.intake.routing import dated_folder
from ingest_assets.intake.scanning import folder_of


def check_not_rolling(old: Version, new: Version, first_day: date) -> None:
    """Replacing a rolling export would silently take out the days that have rolled off it."""
    starts = [min((d for d in v.typed.days if d >= first_day), default=None) for v in (old, new) if v.typed]
    if len(starts) == 2 and starts[0] and starts[1] and starts[1] > starts[0]:
        raise Refused(
            f"now starts on {starts[1]}, not {starts[0]}, so it looks like a rolling export; `reload` it to "
            'replace its old rows, or set on_change = "append" in its [datasets.NAME] section to keep them'
        )


def add_version(file: FileRecord, version: Version, append: bool) -> None:
    kept = file.versions if append else file.versions[:-1]
    file.versions = [*(old for old in kept if old.md5 != version.md5 and not old.retracted), version]


def settle_rewrites(files: Iterable[FileRecord]) -> tuple[list[FileRecord], list[FileRecord]]:
    """Finds `dt=` folders that Spark has rewritten. Returns the new parts that it changed, and the old ones."""
    folders: dict[str, list[FileRecord]] = defaultdict(list)
    for file in files:
        if dated := dated_folder(folder_of(file.path)):
            folders[dated[0]].append(file)

    changed: list[FileRecord] = []
    replaced: list[FileRecord] = []
    for parts in folders.values():
        old = [part for part in parts if not part.in_inbox]
        new = [part for part in parts if part.in_inbox]
        if not _is_rewritten(old, new):
            for part, version in ((p, v) for p in new for v in p.versions if v.withheld):
                version.withheld = False
                changed.append(part)
            continue
        # Loading some new parts beside all the old ones would double rows, and without them lose rows.
        whole = all(part.status in ("accepted", "retracted") for part in new)
        for part in new:
            part.found = min(other.found for other in old)
            for version in part.versions:
                # A content that arrived before its path did is an old part under a new name.
                version.withheld, version.found = not whole and version.arrival >= part.since, part.found
        changed += new
        replaced += old if whole else []
    return changed, replaced


def _is_rewritten(old: list[FileRecord], new: list[FileRecord]) -> bool:
    """No new part was ever there beside an old one, and neither was the _SUCCESS."""
    if not (old and new) or min(part.since for part in new) < max(part.since for part in old):
        return False
    return new[0].success_marker not in (None, *(part.success_marker for part in old))
