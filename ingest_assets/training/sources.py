"""Where a training set is read from: a home's commit, a snapshot, or a commit at a `publish_url`."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
from pyarrow.fs import FileSystem

from ingest_assets.core.locations import S3Url, as_location, is_url
from ingest_assets.core.names import ENRICHED, STORE_NAME
from ingest_assets.core.phrases import spans
from ingest_assets.core.settings import Settings
from ingest_assets.errors import IngestError, StaleDayError, UsageError
from ingest_assets.inputs.ranking_files import RowGroups
from ingest_assets.inputs.reader import Inputs
from ingest_assets.storage.commits import Commit, Part, ended, read_commit, require_id
from ingest_assets.storage.delta import LOG
from ingest_assets.storage.home import STATE, Home
from ingest_assets.storage.mapping import mapped, release
from ingest_assets.storage.objects import SILENT_SECONDS, Access, described
from ingest_assets.storage.published import NEWEST, PUBLISHED_COMMITS
from ingest_assets.storage.snapshots import read_snapshot_manifest, snapshot_folder
from ingest_assets.training.arguments import HomeLike, root_of
from ingest_assets.training.edits import changed_days

# The waits between them double from 50 ms, to 13 s in all.
ATTEMPTS = 8
LARGEST_WHOLE_DAY = 32 << 20


@dataclass(frozen=True)
class TrainingSet:
    commit: Commit
    name: str  # for messages
    root: Path | None  # of the home, unless it is published
    filesystem: FileSystem | None = None
    is_newest: bool = False  # whether it was asked for as the newest, and so must fit the settings as they are
    is_snapshot: bool = False

    @cached_property
    def settings(self) -> Settings:
        return Settings.from_stored(self.commit.settings)

    @cached_property
    def _changed_days(self) -> dict[str, list[date]]:
        return changed_days(self.root, self.commit) if self.root and self.is_newest else {}

    def require(self, output: str, is_wanted: Callable[[date], bool]) -> None:
        """Raises StaleDayError if the commit lacks a wanted day, or if ingest.toml has changed one since."""
        stale = list(filter(is_wanted, self.commit.stale_days.get(output, ())))
        if stale := stale or list(filter(is_wanted, self._changed_days.get(output, ()))):
            raise StaleDayError(f"{output} is stale on {spans(stale)}; `ingest-assets run` rebuilds it")

    def inputs(self, last_day: date) -> Inputs:
        """For what is not stored with the rankings: histories on read, and the features of negatives."""
        if self.filesystem:
            raise UsageError("negatives: need their own features, which only the home or a snapshot of it can give")
        self.require(STORE_NAME, lambda day: day <= last_day)
        if self.commit.lacks_inputs:
            raise StaleDayError("the attributes or the totals are stale; `ingest-assets run` rebuilds them")
        with self.reading():
            return Inputs(self.settings, self.commit.folders())

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, pa.ArrowException) as error:
            if self.is_snapshot:
                raise IngestError(f"{self.name}: is damaged: {described(error)}; restore it from a backup") from None
            if self.filesystem and not isinstance(error, FileNotFoundError):
                raise IngestError(f"{self.name}: can't be read: {described(error)}") from None
            remedy = "its commit has ended, or `ingest-assets verify` and then `run` must mend it; call again"
            raise StaleDayError(f"{self.name}: can't be read: {described(error)}; {remedy}") from None

    def hold(self, part: Part) -> "HeldFiles":
        names = {name: size for name, size in sorted(part.files.items()) if name.endswith(".parquet")}
        if self.filesystem:
            return HeldFiles([(f"{part.folder}/{name}", size) for name, size in names.items()], self.filesystem)
        return HeldFiles([mapped(self.commit.base / part.folder / name, size) for name, size in names.items()], None)


@dataclass(frozen=True)
class HeldFiles:
    """A partition's files. In a home they are mapped from the start, so that nothing can take them away."""

    files: list[Any]
    filesystem: FileSystem | None

    def open(self) -> RowGroups:
        if self.filesystem:
            is_small = sum(size for _, size in self.files) <= LARGEST_WHOLE_DAY
            with ThreadPoolExecutor(8) as pool:
                opened = pool.map(partial(_open_published, self.filesystem, is_small), (path for path, _ in self.files))
                return RowGroups(list(opened))
        return RowGroups([pq.ParquetFile(pa.BufferReader(pa.py_buffer(each)), pre_buffer=False) for each in self.files])

    def release(self) -> None:
        for each in () if self.filesystem else self.files:
            release(each)


def _open_published(filesystem: FileSystem, is_small: bool, path: str) -> pq.ParquetFile:
    """A small day's files are fetched whole. Of a large day's, neighbouring row groups share a request."""
    opened = filesystem.open_input_file(path)
    return pq.ParquetFile(pa.BufferReader(opened.read_buffer()) if is_small else opened, pre_buffer=not is_small)


def training_set(place: HomeLike, commit: str | None = None, snapshot: str | None = None) -> TrainingSet:
    if commit is not None and snapshot is not None:
        raise UsageError("commit, snapshot: give only one, since a snapshot is a commit that is kept")
    if url := _publish_url(place):
        if snapshot is not None:
            raise UsageError("snapshot: only a home has snapshots, and this is a published table")
        return _published(url, commit)
    root = root_of(place)
    if snapshot is not None:
        frozen = read_snapshot_manifest(root, snapshot).as_commit(snapshot_folder(root, snapshot))
        return TrainingSet(frozen, f"snapshot {snapshot}", root, is_snapshot=True)
    if not (root / STATE).exists():
        raise UsageError(f"{root} has no enriched days; load events or impressions with `ingest-assets run`")
    return TrainingSet(read_commit(root, commit), str(root), root, is_newest=commit is None)


def latest_commit(home: HomeLike) -> str:
    """The id of the newest commit of a home or a `publish_url`, for `commit=`."""
    return training_set(home).commit.id


def _publish_url(place: HomeLike) -> Path | S3Url | None:
    """It may be given as the location of its table of enriched impressions. None for a home."""
    if isinstance(place, Home):
        return None
    try:
        location = as_location(place)
    except ValueError as error:
        raise UsageError(f"home: {error}") from None
    if is_url(location):
        return S3Url(str(location).removesuffix(f"/{ENRICHED}"))
    folder = Path(location).expanduser().resolve()
    if (folder / "ingest.toml").exists() or (folder / STATE).exists():
        return None
    urls = (folder, *([folder.parent] if folder.name == ENRICHED else []))
    return next((url for url in urls if (url / ENRICHED / LOG).is_dir()), None)


def _published(url: Path | S3Url, commit: str | None) -> TrainingSet:
    filesystem = _filesystem(url)

    def read(name: str) -> bytes:
        with filesystem.open_input_stream(f"{PUBLISHED_COMMITS}/{name}") as stream:
            return bytes(stream.read())

    try:
        wanted = require_id(read(NEWEST).decode() if commit is None else commit)
        return TrainingSet(Commit.model_validate_json(read(f"{wanted}.json")), str(url), None, filesystem)
    except FileNotFoundError:
        if commit:
            raise ended(commit) from None
        raise IngestError(
            f"{url}: has no published commit; check the URL, and `ingest-assets run` at its home"
        ) from None
    except (OSError, ValueError) as error:
        raise IngestError(f"{url}: can't be read as a published table: {described(error)}") from None


def _filesystem(url: Path | S3Url) -> FileSystem:
    """PyArrow's own client, since obstore hangs in a fork. It fetches only the row groups that a shard reads."""
    if isinstance(url, Path):
        return pyarrow.fs.SubTreeFileSystem(str(url), pyarrow.fs.LocalFileSystem())
    try:
        access = Access.now()
    except OSError as error:
        raise IngestError(f"{url}: can't be read: {error}") from None
    store = pyarrow.fs.S3FileSystem(
        endpoint_override=access.endpoint,
        region=access.region,
        tls_ca_file_path=access.ca_bundle,
        retry_strategy=pyarrow.fs.AwsDefaultS3RetryStrategy(ATTEMPTS),
        request_timeout=SILENT_SECONDS,
    )
    return pyarrow.fs.SubTreeFileSystem(f"{url.bucket}/{url.prefix}".rstrip("/"), store)
