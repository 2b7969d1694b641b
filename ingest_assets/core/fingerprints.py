"""Fingerprints say what something was made from, and checksums whether its bytes are still the same."""

import hashlib
from pathlib import Path

from pydantic_core import to_json
from zlib_ng import zlib_ng


def fingerprint(*inputs: object) -> str:
    return hashlib.blake2b(to_json(inputs), digest_size=16).hexdigest()


def checksum(file: Path) -> str:
    """A CRC-32 and the size. It finds damage, at a small part of the cost of writing the file."""
    crc = size = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            crc, size = zlib_ng.crc32(block, crc), size + len(block)
    return f"{crc:08x}-{size}"
