"""The MD5 of a delivered file, by which its content is known."""

import hashlib

from ingest_assets.errors import Refused
from ingest_assets.formats.delivered import Delivered


def md5_of(file: Delivered) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with file.open() as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
    except PermissionError:
        raise Refused("can't be opened; give this user permission to read it") from None
    return digest.hexdigest()
