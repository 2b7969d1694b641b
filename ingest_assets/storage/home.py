"""The home folder: where everything is, its format version, and the lock that writers hold."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from ingest_assets.core.locations import S3Url, is_url, overlap
from ingest_assets.core.settings import Settings, load_settings
from ingest_assets.core.zones import today_in
from ingest_assets.errors import UsageError

FORMAT_VERSION = 3
STATE, SNAPSHOTS, TABLES = ".ingestion_state", "snapshots", "readme_tables"
log = logging.getLogger(__name__)


def locate(root: str | os.PathLike[str] | None = None) -> Path:
    """The home's folder: the one given, else INGEST_ASSETS_HOME, else ./data."""
    given = root or os.environ.get("INGEST_ASSETS_HOME") or "data"
    if is_url(given):
        raise UsageError("the home must be a folder on this machine, not a URL; see docs/object-storage.md")
    return Path(given).expanduser().resolve()


def existing(root: str | os.PathLike[str] | None) -> Path:
    if not (folder := locate(root)).is_dir():
        raise UsageError(f"{folder}: no home here; make one with `ingest-assets init`, or give --home")
    return folder


@dataclass(frozen=True)
class Home:
    root: Path
    settings: Settings

    @classmethod
    def open(cls, root: str | os.PathLike[str] | None = None) -> "Home":
        folder = existing(root)
        home = cls(folder, load_settings(folder / "ingest.toml"))
        home.stored_format()
        for inbox in (home.csv_inbox, home.parquet_inbox):
            if overlap(inbox, home.warehouse):
                raise UsageError(f"output_base_path: must not hold the inbox {inbox}, or lie inside it")
        if any(kept.is_relative_to(home.warehouse) for kept in (home.landed, home.snapshots)):
            raise UsageError("output_base_path: must not hold the home's state or snapshots, since it may be deleted")
        return home

    def resolve(self, location: Path | S3Url) -> Path | S3Url:
        return location if isinstance(location, S3Url) else (self.root / location.expanduser()).resolve()

    @cached_property
    def csv_inbox(self) -> Path | S3Url:
        return self.resolve(self.settings.csv_data_location)

    @cached_property
    def parquet_inbox(self) -> Path | S3Url:
        return self.resolve(self.settings.input_base_path)

    @cached_property
    def warehouse(self) -> Path:
        return (self.root / self.settings.output_base_path.expanduser()).resolve()

    @property
    def state(self) -> Path:
        return self.root / STATE

    @property
    def landed(self) -> Path:
        return self.state / "landed"

    @property
    def set_aside(self) -> Path:
        """Damaged state is moved here, and never deleted."""
        return self.state / "set_aside"

    @property
    def snapshots(self) -> Path:
        return self.root / SNAPSHOTS

    @property
    def previews_mark(self) -> Path:
        """There while the home's own Dagster instance may hold cells."""
        return self.state / "dagster" / "may_hold_cells"

    @property
    def untold_mark(self) -> Path:
        """There while the command may have done work that Dagster doesn't show yet."""
        return self.state / "untold"

    @property
    def catalog(self) -> Path:
        return self.warehouse / "catalog.duckdb"

    @property
    def typed(self) -> Path:
        return self.warehouse / "_typed"

    @property
    def data(self) -> Path:
        """Every version of every partition that a commit may name."""
        return self.warehouse / "_data"

    @property
    def tables(self) -> Path:
        return self.warehouse / TABLES

    @property
    def staging(self) -> Path:
        return self.warehouse / "_staging"

    def output(self, name: str) -> Path:
        return self.warehouse / self.settings.output_name(name)

    def today(self) -> date:
        return today_in(self.settings.day_time_zone)

    def stage(self) -> Path:
        """A new, empty folder from which a rename can publish."""
        folder = self.staging / uuid4().hex
        folder.mkdir(parents=True)
        return folder

    def _lock(self) -> FileLock:
        self.state.mkdir(exist_ok=True)
        return FileLock(self.state / "write.lock", is_singleton=True)

    def is_busy(self) -> bool:
        try:
            with self._lock().acquire(blocking=False):
                return False
        except Timeout:
            return True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the home against other writers. It nests, and a kill releases it."""
        lock = self._lock()
        if self.is_busy():
            log.info("Waiting for another run in this home to finish")
        with lock:
            outermost = lock.lock_counter == 1
            try:
                if outermost:
                    shutil.rmtree(self.staging, ignore_errors=True)
                yield
            finally:
                if outermost:
                    shutil.rmtree(self.staging, ignore_errors=True)

    def mark_format(self) -> None:
        staged = self.state / "format_version.new"
        staged.write_text(f"{FORMAT_VERSION}\n")
        staged.replace(self.state / "format_version")

    def stored_format(self) -> int:
        """0 for a home that has no state yet."""
        file = self.state / "format_version"
        if not file.exists():
            return 0
        version = file.read_text(errors="replace").strip()
        if not version.isdecimal():
            raise UsageError(f"{file}: holds no format version; restore it from a backup")
        if int(version) > FORMAT_VERSION:
            raise UsageError(
                f"{self.root}: has format version {version}, which is newer than the {FORMAT_VERSION} "
                "that this release reads; upgrade ingest-assets"
            )
        return int(version)
