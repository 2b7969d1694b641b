"""The bytes of a delivered file, also from inside a zip, gzip or zstd archive."""

import errno
import gzip
import re
import sys
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, cast

from ingest_assets.errors import Refused
from ingest_assets.formats import limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

BROKEN = "the archive is broken or cut off; copy or pack it again"
GZIP_MAGIC, ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
ENCRYPTED_FLAG = 0x41


@dataclass(frozen=True)
class Delivered:
    """A file on this machine, or one member of it if it is a zip."""

    path: Path
    member: str | None = None

    @property
    def is_packed(self) -> bool:
        with self.open() as stream:
            return self.member is not None or stream.read(len(ZSTD_MAGIC)).startswith((GZIP_MAGIC, ZSTD_MAGIC))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The bytes of the file or the member."""
        with self.path.open("rb") as stored, self._member_of(stored) as stream:
            yield stream

    @contextmanager
    def unpacked(self) -> Iterator[BinaryIO]:
        """For a reader that seeks. What is packed goes into a file with no name, which no kill leaves behind."""
        is_packed = self.is_packed
        with TemporaryFile() if is_packed else self.open() as stream:
            if is_packed:
                stream.writelines(self.blocks())
                stream.seek(0)
            yield stream

    def blocks(self) -> Iterator[bytes]:
        """The unpacked bytes. A block ends with a line, unless that is longer than a block."""
        with self.path.open("rb") as stored, self._member_of(stored) as delivered, _refusing_damage():
            stream = _unpacking(delivered)
            start, unpacked = stored.tell(), 0
            while block := stream.read(limits.MEGABYTE) + stream.readline(limits.MEGABYTE):
                # Judged stretch by stretch, so the refusal comes early however large the archive is.
                if (unpacked := unpacked + len(block)) > limits.UNPACKED_BYTES:
                    check_expansion(unpacked, stored.tell() - start)
                    start, unpacked = stored.tell(), 0
                yield block

    def check_first_stretch(self) -> None:
        """Refuses what `blocks` would in its first stretch, for a reader that takes long over each block."""
        with self.path.open("rb") as stored, self._member_of(stored) as delivered, _refusing_damage():
            stream, start, unpacked, size = _unpacking(delivered), stored.tell(), 0, limits.MEGABYTE
            while limits.EXPANSION * (stored.tell() - start) < limits.UNPACKED_BYTES and (block := stream.read(size)):
                check_expansion(unpacked := unpacked + len(block), stored.tell() - start)

    @contextmanager
    def _member_of(self, stored: BinaryIO) -> Iterator[BinaryIO]:
        if self.member is None:
            yield stored
            return
        with _open_zip(stored) as archive, _refusing_damage(), _open_member(archive, self.member) as unpacked:
            described = archive.getinfo(self.member)
            check_expansion(described.file_size, described.compress_size)
            yield unpacked


def zip_members(file: Path) -> list[str]:
    """The names of the files in an archive. Raises Refused if they can't all be read."""
    with file.open("rb") as stored, _open_zip(stored) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    members = [member for member in members if not is_empty_part(member.filename, member.file_size)]
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise Refused("the archive is encrypted; pack it again without a password")
    names = [member.filename for member in members]
    for name, count in Counter(names).items():
        if count > 1:
            raise Refused(f"the archive has {count} members named {name!r}; pack it again with one")
    check_expansion(sum(member.file_size for member in members), file.stat().st_size)
    return names


def check_zip(stream: BinaryIO, otherwise: str) -> None:
    """For a format whose files are zips."""
    if not zipfile.is_zipfile(stream):
        raise Refused(otherwise)
    with _open_zip(stream) as archive:
        members = archive.infolist()
        check_expansion(sum(each.file_size for each in members), sum(each.compress_size for each in members))
        if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
            raise Refused(otherwise)


def is_empty_part(path: str, size: int) -> bool:
    """Spark and Hive write one for each task that had no rows. Any other empty file is a copy that failed."""
    most = 20 if path.endswith(".gz") else 13 if path.endswith(".zst") else 0
    return size <= most and bool(re.search(r"(^|/)(part-([mr]-)?\d|\d{4,6}_(\d|part_))[^/]*$", path))


def _unpacking(packed: BinaryIO) -> BinaryIO:
    magic = packed.read(len(ZSTD_MAGIC))
    packed.seek(0)
    if magic.startswith(GZIP_MAGIC):
        return cast(BinaryIO, gzip.GzipFile(fileobj=packed))
    return cast(BinaryIO, zstd.ZstdFile(packed)) if magic == ZSTD_MAGIC else packed


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, zstd.ZstdError, EOFError):
        raise Refused(BROKEN) from None
    except OSError as error:
        if error.errno == errno.EINVAL:  # a damaged offset points before the start of the file
            raise Refused(BROKEN) from None
        raise


def _open_zip(stored: BinaryIO) -> zipfile.ZipFile:
    try:
        with _refusing_damage():
            return zipfile.ZipFile(stored)
    except (ValueError, NotImplementedError):
        raise Refused(BROKEN) from None


def _open_member(archive: zipfile.ZipFile, name: str) -> BinaryIO:
    try:
        # Python unpacks the other methods with no bound on memory.
        if archive.getinfo(name).compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return cast(BinaryIO, archive.open(name))
    except (KeyError, ValueError, RuntimeError):
        raise Refused(BROKEN) from None
    raise Refused("the archive uses an unusual compression method; pack it again with Deflate")


def check_expansion(size: int, packed: int) -> None:
    if size > limits.UNPACKED_BYTES and size > limits.EXPANSION * packed:
        raise Refused(f"the archive expands to over {limits.EXPANSION} times its size; deliver it unpacked")
