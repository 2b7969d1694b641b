"""The MD5 of a delivered file, by which its content is known."""

import hashlib
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ingest_assets.errors import Refused
from ingest_assets.formats.delivered import Delivered
from ingest_assets.sources.source import Entry, LocalFiles

LARGE_BYTES = 1 << 26
# After each block, a thread that hashes waits some milliseconds for one that runs Python.
BLOCK_BYTES_BESIDE_PYTHON = 24 << 20


def md5_of(file: Delivered, block_bytes: int = 1 << 20) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with file.open() as stream:
            while block := stream.read(block_bytes):
                digest.update(block)
    except PermissionError:
        raise Refused("can't be opened; give this user permission to read it") from None
    return digest.hexdigest()


def hash_first_large_file(entries: Iterable[Entry]) -> dict[str, Future[str]]:
    """Only begins, and gives the future MD5 by its path. As for any read, a later change shows in its Stat."""
    for entry in entries:
        if isinstance(entry.source, LocalFiles) and entry.stat[0] >= LARGE_BYTES and not (entry.error or entry.member):
            pool = ThreadPoolExecutor(1)
            hashing = pool.submit(md5_of, Delivered(Path(entry.location)), BLOCK_BYTES_BESIDE_PYTHON)
            pool.shutdown(wait=False)
            return {entry.path: hashing}
    return {}
