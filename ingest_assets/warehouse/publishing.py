"""Publishing a folder by rename, together with a fingerprint of what it was made from."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from ingest_assets.warehouse.home import Home

MANIFEST = "_manifest.json"
DAY_FILE = "data_0.parquet"
# Not *.parquet, so that a glob over an output's files never picks it up.
REJECTS = "_rejects.pq"


class Manifest(BaseModel):
    fingerprint: str
    rows: int
    files: dict[str, int]  # sizes, by path within the folder
    facts: dict[str, Any]


def fingerprint(*inputs: object) -> str:
    return hashlib.blake2b(to_json(inputs), digest_size=16).hexdigest()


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


def publish(home: Home, staged: Path, target: Path, inputs: str, rows: int, **facts: object) -> Manifest:
    """Swaps `staged` in for `target`. A crash between the two renames leaves it absent, and so stale."""
    sizes = {f.relative_to(staged).as_posix(): f.stat().st_size for f in staged.rglob("*") if f.is_file()}
    manifest = Manifest(fingerprint=inputs, rows=rows, files=dict(sorted(sizes.items())), facts=facts)
    (staged / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")
    target.parent.mkdir(parents=True, exist_ok=True)
    old = home.stage()
    if target.exists():
        target.rename(old / "old")
    staged.rename(target)
    shutil.rmtree(old)
    return manifest


def withdraw(home: Home, target: Path) -> None:
    """Removes a published folder in one step."""
    if target.exists():
        old = home.stage()
        target.rename(old / "old")
        shutil.rmtree(old)


def parts(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.parquet"))


def link(source: Path, target: Path) -> None:
    """Published files are never edited, so a hard link is as good as a copy."""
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


def flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def names_in(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
