"""What a source is: something that lists files, tells whether one has changed, and opens one."""

import hashlib
import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

# Size, mtime and ctime, the times in nanoseconds. A file is unchanged for as long as this is.
Stat = tuple[int, int, int]
SUCCESS_MARKER = "_SUCCESS"


class ObjectStat(tuple[int, int, int]):
    """An object's size, its time, and a number for its ETag. The time plays no part in whether it has changed."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and self[::2] == other[::2]

    def __ne__(self, other: object) -> bool:
        return not self == other


class Entry(NamedTuple):
    """A file that a source has listed, or a member of one that is a zip."""

    source: "Source"
    path: str
    location: str  # what the source needs to open it
    stat: Stat
    member: str | None = None
    error: str = ""  # why it must not be opened
    format: str = ""  # set once it is known to be a data file
    origin: str = ""  # see FileRecord.origin
    part: str = ""  # see Version.part
    logged_path: str = ""  # see FileRecord.logged_path

    @property
    def written_at(self) -> int:
        # Every write moves ctime, and no copying tool can set it back, as they do mtime.
        return self.stat[1 if isinstance(self.stat, ObjectStat) else 2]


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    unlisted: dict[str, str] = field(default_factory=dict)  # paths that couldn't be looked at or into, and why


class Source(Protocol):
    def list(self) -> Listing:
        """Every file. Raises IngestError rather than give a listing that may be short."""

    def stat(self, entry: Entry) -> Stat:
        """The file's Stat as it is now. Raises OSError if it is gone."""

    def first_bytes(self, entry: Entry, count: int) -> bytes:
        """The start of the file, without fetching the rest."""

    def open(self, entry: Entry) -> AbstractContextManager[Path]:
        """The file, at a path on this machine that ends with its name."""


class LocalFiles:
    """All but `list`, for a source whose entries are files on this machine."""

    def stat(self, entry: Entry) -> Stat:
        return stat_of(entry.location)

    def first_bytes(self, entry: Entry, count: int) -> bytes:
        with Path(entry.location).open("rb") as file:
            return file.read(count)

    def open(self, entry: Entry) -> AbstractContextManager[Path]:
        return nullcontext(Path(entry.location))


def stat_of(file: str | os.PathLike[str]) -> Stat:
    found = os.stat(file)  # noqa: PTH116
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def number_for(text: str) -> int:
    """A hash that fits into a Stat."""
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is never data: hidden, unfinished, or a tool's own."""
    return (
        name.startswith((".", "~$"))
        or name in ("_temporary", "__MACOSX")
        or name.lower().endswith((".tmp", ".part", ".crdownload"))
    )
