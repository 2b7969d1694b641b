"""The product's side: homes to deliver files to and to run."""

import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from pathlib import Path
from typing import Self

from benchmarks.measuring import Measurement, measure


def emptied(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder


@dataclass(frozen=True)
class Home:
    path: Path
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def new(cls, path: Path, first_day: date, settings: str = "") -> Self:
        (emptied(path) / "ingest.toml").write_text(f"first_day = {first_day}\n{settings}")
        return cls(path)

    @property
    def inbox(self) -> Path:
        return self.path / "inbox"

    @property
    def actions(self) -> Path:
        return self.path / "warehouse" / "actions"

    @property
    def enriched(self) -> Path:
        return self.path / "warehouse" / "enriched_impressions"

    @property
    def every_enriched_version(self) -> Path:
        return self.path / "warehouse" / "_data" / "enriched_impressions"

    def deliver(self, dataset: str, files: Iterable[Path]) -> None:
        (self.inbox / dataset).mkdir(parents=True, exist_ok=True)
        for file in files:
            (self.inbox / dataset / file.name).hardlink_to(file)

    def run(self, **settings: str) -> Measurement:
        return self.command("run", **settings)

    def within(self, environment: Mapping[str, str]) -> "Home":
        return Home(self.path, environment)

    def command(self, *arguments: object, **settings: str) -> Measurement:
        program = Path(sys.executable).with_name("ingest-assets")
        overrides = {f"INGEST_ASSETS_{key.upper()}": value for key, value in settings.items()}
        os.sync()  # or the run would wait for what setting it up wrote
        return measure([program, "--home", self.path, *arguments], {**overrides, **self.environment})

    def clone(self, path: Path) -> "Home":
        """A copy that shares the Parquet files, which are never edited.

        Linking changes their ctime, so the next run hashes the inbox again: don't time that one.
        """
        shutil.copytree(self.path, emptied(path), copy_function=_link_or_copy, dirs_exist_ok=True)
        return Home(path)


@cache
def kept(path: Path) -> Home:
    """A home that an earlier benchmark built, brought up to date in case the code has changed since."""
    Home(path).run()
    return Home(path)


def _link_or_copy(source: str, target: str) -> None:
    if source.endswith((".parquet", ".bin")):
        os.link(source, target)
    else:
        shutil.copy2(source, target)
