"""A prefix in an S3 bucket as a source. An object is read by downloading the version that was listed."""

import shutil
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TYPE_CHECKING
from uuid import uuid4

from ingest_assets.core.locations import S3Url
from ingest_assets.core.paths import folder_of
from ingest_assets.errors import IngestError
from ingest_assets.formats import format_of
from ingest_assets.sources.source import SUCCESS_MARKER, Entry, Listing, ObjectStat, Stat, is_hidden, number_for
from ingest_assets.storage.objects import ObjectGone, StoreError, Unreachable, open_store, store_errors
from ingest_assets.storage.partitions import link

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import LocalStore, S3Store

CHUNK_BYTES = 1 << 20
# In characters of up to four bytes. A key may be longer than a file's name can be.
LONGEST_NAME = 60
REQUESTS_AT_ONCE = 16


@dataclass
class Bucket:
    """It serves one scan. An entry's location is its ETag."""

    root: S3Url
    scratch: Path | None  # a folder for downloads that its owner will clear; otherwise the system's is used
    _fetching: dict[str, Future[Path]] = field(default_factory=dict, compare=False)
    _was_read: set[str] = field(default_factory=set, compare=False)
    _outage: Unreachable | None = field(default=None, compare=False)
    _archive: tuple[str, Path] | None = field(default=None, compare=False)
    _archive_lock: threading.Lock = field(default_factory=threading.Lock, compare=False)

    def list(self) -> Listing:
        try:
            with self._asking() as store:
                objects = store.list(chunk_size=1000).collect()
        except StoreError as error:
            raise IngestError(f"{self.root}: can't be listed: {error}") from None
        folders = {folder_of(described["path"]) for described in objects}
        return Listing(
            [
                Entry(self, described["path"], described["e_tag"] or "", _stat(described))
                for described in objects
                if not any(map(is_hidden, described["path"].split("/")))
                and not _stands_for_a_folder(described, folders)
            ]
        )

    def stat(self, entry: Entry) -> Stat:
        # A download is of the listed version or fails, so what became of the object since is for the next scan.
        if _is_empty(entry) or _key(entry) in self._was_read:
            return entry.stat
        try:
            with self._asking() as store:
                return _stat(store.head(_key(entry)))
        except ObjectGone:
            raise
        except StoreError:
            # Whatever was read is the listed version, and a read that failed has its own error to report.
            return entry.stat

    def first_bytes(self, entry: Entry, count: int) -> bytes:
        with self._asking() as store:
            return b"" if _is_empty(entry) else bytes(store.get_range(_key(entry), start=0, end=count))

    @contextmanager
    def open(self, entry: Entry) -> Iterator[Path]:
        if self.scratch:
            self.scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.scratch) as folder:
            file = Path(folder, _key(entry).rpartition("/")[2][-LONGEST_NAME:])
            if _is_empty(entry):
                file.touch()
            elif fetching := self._fetching.pop(entry.path, None):
                fetching.result().rename(file)
            elif self.scratch and _key(entry).lower().endswith(".zip"):
                self._link_archive(entry, file)
            else:
                self._download(entry, file)
            yield file

    def _link_archive(self, entry: Entry, target: Path) -> None:
        """Each member opens its archive, so the last one is kept."""
        with self._archive_lock:
            if not (self._archive and self._archive[0] == _key(entry)):
                self._download(entry, kept := Path(mkdtemp(dir=self.scratch), "archive"))
                if self._archive:
                    shutil.rmtree(self._archive[1].parent)
                self._archive = _key(entry), kept
            link(self._archive[1], target)

    def fetch(self, entry: Entry, pool: ThreadPoolExecutor, stack: ExitStack) -> None:
        """Begins the download that `open` will want. The stack deletes it if nothing has opened it."""
        if self.scratch and not (_is_empty(entry) or entry.member or entry.error):
            self.scratch.mkdir(parents=True, exist_ok=True)
            target = self.scratch / uuid4().hex
            stack.callback(target.unlink, missing_ok=True)
            stack.callback(self._fetching.pop, entry.path, None)
            self._fetching[entry.path] = pool.submit(self._download, entry, target)

    def _download(self, entry: Entry, target: Path) -> Path:
        with self._asking() as store, target.open("wb") as file:
            for chunk in store.get(_key(entry), options={"if_match": entry.location or None}).stream(CHUNK_BYTES):
                file.write(chunk)
        self._was_read.add(_key(entry))
        return target

    @cached_property
    def _store(self) -> "LocalStore | S3Store":
        return open_store(self.root)

    @contextmanager
    def _asking(self) -> Iterator["LocalStore | S3Store"]:
        """Once the store has gone silent, the remaining files fail at once instead of each waiting for it."""
        if self._outage:
            raise Unreachable(*self._outage.args)
        try:
            with store_errors():
                yield self._store
        except Unreachable as outage:
            self._outage = outage
            raise


@contextmanager
def fetched(entries: Iterable[Entry]) -> Iterator[None]:
    """Downloads those that are objects side by side, ahead of their being opened."""
    with ExitStack() as stack, ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for entry in entries:
            if isinstance(entry.source, Bucket):
                entry.source.fetch(entry, pool, stack)
        yield


def _is_empty(entry: Entry) -> bool:
    """Such an entry is never asked for: it may be the empty folder `name.csv/`, and then no object has its key."""
    return not entry.stat[0]


def _key(entry: Entry) -> str:
    return entry.path if entry.member is None else entry.path.removesuffix(f"/{entry.member}")


def _stat(described: "ObjectMeta") -> Stat:
    modified = round(described["last_modified"].timestamp() * 1000) * 1_000_000
    return ObjectStat((described["size"], modified, number_for((described["e_tag"] or str(modified)).strip('"'))))


def _stands_for_a_folder(described: "ObjectMeta", folders: set[str]) -> bool:
    """Consoles and Hadoop make an empty object `name/` for a folder, and the client lists it as `name`."""
    name = described["path"].rpartition("/")[2]
    return not described["size"] and (described["path"] in folders or not (format_of(name) or name == SUCCESS_MARKER))
