"""The bytes of a delivered file, also from inside a zip or gzip archive."""

import errno
import gzip
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ingest_assets.errors import Refused
from ingest_assets.intake.reading import limits

BROKEN = "the archive is broken or cut off; copy or pack it again"
GZIP_MAGIC = b"\x1f\x8b"
ENCRYPTED_FLAG = 0x41


def zip_members(source: Path) -> list[str]:
    with _open_zip(source) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
    if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
        raise Refused("the archive is encrypted; pack it again without a password")
    names = [member.filename for member in members]
    for name, count in Counter(names).items():
        if count > 1:
            raise Refused(f"the archive has {count} members named {name!r}; pack it again with one")
    _check_expansion(sum(member.file_size for member in members), source)
    return names


@contextmanager
def open_delivered(source: Path, member: str | None) -> Iterator[BinaryIO]:
    """The bytes of the file, or of that member of it."""
    if member is None:
        with source.open("rb") as stream:
            yield stream
        return
    with _open_zip(source) as archive, _refusing_damage(), _open_member(archive, member) as unpacked:
        _check_expansion(archive.getinfo(member).file_size, source)
        yield unpacked


def is_gzip(source: Path, member: str | None) -> bool:
    with open_delivered(source, member) as stream:
        return stream.read(len(GZIP_MAGIC)) == GZIP_MAGIC


def unpacked_blocks(source: Path, member: str | None) -> Iterator[bytes]:
    with open_delivered(source, member) as delivered, _refusing_damage():
        stream = gzip.GzipFile(fileobj=delivered) if is_gzip(source, member) else delivered
        while block := stream.read(limits.MEGABYTE):
            if stream is not delivered:
                _check_expansion(stream.tell(), source)
            yield block


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError):
        raise Refused(BROKEN) from None
    except OSError as error:
        if error.errno == errno.EINVAL:  # a damaged offset points before the start of the file
            raise Refused(BROKEN) from None
        raise


def _open_zip(source: Path) -> zipfile.ZipFile:
    try:
        with _refusing_damage():
            return zipfile.ZipFile(source)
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


def _check_expansion(size: int, source: Path) -> None:
    if size > limits.UNPACKED_BYTES and size > limits.EXPANSION * source.stat().st_size:
        raise Refused(f"the archive expands to over {limits.EXPANSION} times its size; deliver it unpacked")
