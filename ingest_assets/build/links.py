"""`NAME/dt=DAY` and `readme_tables/NAME`, which other tools read: hard links to the newest commit's files."""

import re
from datetime import date
from pathlib import Path

from ingest_assets.planning.output import dailies_of, outputs_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import MANIFEST, link, names_in, put_in_place, read_manifest, withdraw


def link_changes(plan: Plan) -> tuple[dict[Path, Path], set[Path]]:
    """The folders to make anew, each with its partition's own, and those to remove."""
    home, wanted, outdated = plan.home, set[str](), {}
    for output in outputs_of(plan):
        for key, manifest in plan[output].all_current.items():
            if name := output.link_folder(home.settings, key):
                wanted.add(name)
                if not (shown := read_manifest(f"{home.warehouse}/{name}")) or shown.folder != manifest.folder:
                    outdated[home.warehouse / name] = plan[output].folder(key)
    ours = {home.tables, *(home.output(output.name) for output in dailies_of(plan))}
    spare = set()
    for parent in (home.warehouse / name for name in names_in(home.warehouse) if not name.startswith("_")):
        for folder in (parent / name for name in names_in(parent) if f"{parent.name}/{name}" not in wanted):
            # Under an output's former name, the manifest shows that a day is ours.
            is_partition = parent == home.tables or folder.name.startswith("dt=")
            spare |= {folder} if is_partition and (parent in ours or (folder / MANIFEST).exists()) else set()
    return outdated, spare


def update_links(plan: Plan) -> dict[str, set[date]]:
    """Returns the days that each output had, and should have no longer."""
    home, (outdated, spare) = plan.home, link_changes(plan)
    for folder, partition in outdated.items():
        staged = home.stage()
        for file in filter(Path.is_file, partition.rglob("*")):
            link(file, staged / file.relative_to(partition))
        put_in_place(home, staged, folder)
    for folder in spare:
        withdraw(home, folder)
        if not names_in(folder.parent):
            folder.parent.rmdir()
    removed = {}
    for output in dailies_of(plan):
        names = {folder.name.removeprefix("dt=") for folder in spare if folder.parent == home.output(output.name)}
        days = {date.fromisoformat(name) for name in names if re.fullmatch(r"\d{4}-\d\d-\d\d", name)}
        removed[output.name] = days - plan[output].expected.keys()
    return {name: days for name, days in removed.items() if days}
