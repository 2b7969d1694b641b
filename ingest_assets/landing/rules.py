"""How an accepted content changes the ledger: replacing, appending, copies, moves and rewritten folders."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from ingest_assets.core.paths import dated_folder, folder_of
from ingest_assets.landing.loaded import content_key
from ingest_assets.landing.records import FileRecord, Version


def add_version(file: FileRecord, version: Version, append: bool) -> None:
    kept = file.versions if append else file.versions[:-1]
    file.versions = [*(old for old in kept if old.md5 != version.md5 and not old.retracted), version]


def hand_over(files: Collection[FileRecord]) -> list[tuple[FileRecord, FileRecord]]:
    """Pairs each deleted path with one that still holds its content. Copying and then deleting is a move.

    Were the deleted path remembered, an edit to the other would leave both contents loaded.
    """
    heirs: dict[tuple[object, ...], FileRecord] = {}
    accepted = [file for file in files if file.status == "accepted" and file.versions[-1].is_in]
    for file in sorted((file for file in accepted if file.in_inbox), key=lambda f: f.precedence(f.versions[-1])):
        heirs.setdefault(content_key(file.path, file.versions[-1]), file)
    pairs = []
    for gone in (file for file in accepted if not file.in_inbox and len(file.versions) == 1):
        if heir := heirs.get(content_key(gone.path, gone.versions[0])):
            old, new = gone.versions[0], heir.versions[-1]
            if gone.precedence(old) < heir.precedence(new):
                heir.found, heir.message = min(gone.found, heir.found), f"moved from {gone.path}"
                new.arrival, new.found = old.arrival, old.found
            pairs.append((gone, heir))
    return pairs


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
