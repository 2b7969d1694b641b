"""The paths through which the catalog reads, so that a connection sees one state of the outputs or an error.

A pin is a hard link to one version of a published file. It outlives the file's replacement, until the catalog that
reads it is itself replaced. A connection to that older catalog then finds it missing, in a folder whose name says to
reconnect.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import MANIFEST, link, names_in


def pins_of(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """The paths of a published folder's files, by the names of their pins, which keep a `dt=` for `sql.by_day`."""
    manifest = os.stat(f"{folder}/{MANIFEST}")  # noqa: PTH116
    version = f"{manifest.st_ino:x}-{manifest.st_mtime_ns:x}"
    day = f".{folder.name}" if folder.name.startswith("dt=") else ""
    return {f"{version}-{fingerprint(name)[:12]}{day}.pq": f"{folder}/{name}" for name in names}


def add_pins(home: Home, pins: Mapping[str, str]) -> None:
    home.pins.mkdir(parents=True, exist_ok=True)
    for name in pins.keys() - names_in(home.pins):
        link(Path(pins[name]), home.pins / name)


def keep_only_pins(home: Home, pins: Iterable[str]) -> None:
    for name in set(names_in(home.pins)).difference(pins):
        (home.pins / name).unlink()


def through_pins(home: Home, folder: Path) -> Path:
    """For folders whose files are deleted but never replaced. They need no pins, only the advice in their path."""
    return home.pins / os.path.relpath(folder, home.pins)
