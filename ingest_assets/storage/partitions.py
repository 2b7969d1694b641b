"""Sealing a folder: it gets a manifest and its place, and its files never change again."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ingest_assets.core.fingerprints import checksum
from ingest_assets.errors import Message
from ingest_assets.storage.home import Home

MANIFEST = "_manifest.json"
DAY_FILE = "data_0.parquet"
# Not *.parquet, so that a glob over an output's files never picks it up.
REJECTS = "_rejects.pq"


class Manifest(BaseModel):
    folder: str  # its name, which a folder of links to it repeats
    fingerprint: str
    rows: int
    files: dict[str, int]  # sizes, by path within the folder
    facts: dict[str, Any]  # what was measured while it was built
    checksums: dict[str, str]


@dataclass(frozen=True)
class Staged:
    """What a unit of work hands back: a folder that is ready to seal, unless it failed its check."""

    folder: Path
    rows: int
    facts: dict[str, object] = field(default_factory=dict)
    violation: Message = ""  # what the blocking check found wrong
    along: "dict[str, Staged]" = field(default_factory=dict)  # later partitions from the same reading, by fingerprint


def read_manifest(folder: Path | str) -> Manifest | None:
    """The folder's manifest, or None if it or any file that it lists is missing or cut short."""
    try:
        # Plain strings, since the planner does this for thousands of folders on each sensor tick.
        with open(f"{folder}/{MANIFEST}", "rb") as file:  # noqa: PTH123
            manifest = Manifest.model_validate_json(file.read())
        sizes = {name: os.stat(f"{folder}/{name}").st_size for name in manifest.files}  # noqa: PTH116
    except (OSError, ValidationError):
        return None
    return manifest if sizes == manifest.files else None


def is_intact(folder: Path) -> bool:
    """Whether every file of a sealed folder still has the checksum that its manifest holds."""
    manifest = read_manifest(folder)
    return bool(manifest and manifest.checksums == {name: checksum(folder / name) for name in manifest.files})


def seal(home: Home, staged: Staged, target: Path, fingerprint: str) -> Manifest:
    files = {f.relative_to(staged.folder).as_posix(): f for f in sorted(staged.folder.rglob("*")) if f.is_file()}
    text = Manifest(
        folder=target.name,
        fingerprint=fingerprint,
        rows=staged.rows,
        files={name: file.stat().st_size for name, file in files.items()},
        facts=staged.facts,
        checksums={name: checksum(file) for name, file in files.items()},
    ).model_dump_json()
    (staged.folder / MANIFEST).write_text(text, encoding="utf-8")
    put_in_place(home, staged.folder, target)
    return Manifest.model_validate_json(text)


def put_in_place(home: Home, folder: Path, target: Path) -> None:
    """A kill between the two renames leaves `target` absent, and never half there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if old := target.exists() and home.stage():
        target.rename(old / "old")
    folder.rename(target)
    if old:
        shutil.rmtree(old)


def withdraw(home: Home, target: Path) -> None:
    """Removes a folder in one step."""
    if target.exists():
        old = home.stage()
        target.rename(old / "old")
        shutil.rmtree(old)


def parts(folder: Path) -> list[Path]:
    """The Parquet files in a folder, at any depth."""
    return sorted(folder.rglob("*.parquet"))


def link(source: Path, target: Path) -> None:
    """Sealed files are never edited, so a hard link is as good as a copy."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


def move_durably(source: Path, target: Path) -> None:
    """For what can't be rebuilt: once this returns, the file survives a power cut."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)
    flush(target, target.parent)


def write_durably(target: Path, text: str) -> None:
    """A reader, or a power cut, finds the old text or the new."""
    staged = target.with_name(f"{target.name}.new")
    staged.write_text(text, encoding="utf-8")
    flush(staged)
    move_durably(staged, target)


def flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def names_in(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
