"""Searching every byte, and every decoded value, that the product has written."""

import sqlite3
import struct
from contextlib import closing

import pyarrow.parquet as pq

from ingest_assets.core.ids import id_key


def stored_files(root):
    return [file for file in sorted(root.rglob("*")) if file.is_file() and "inbox" not in file.relative_to(root).parts]


def places_holding(root, customer, *marks):
    """The files with the id as text, as its key or as a 64-bit integer, or with any of the other `marks`."""
    numbers = [customer] if isinstance(customer, int) else [id_key(customer)]
    needles = [str(each).encode() for each in (customer, *numbers, *marks)]
    needles += [struct.pack("<q", number) for number in numbers]
    return [
        str(file.relative_to(root))
        for file in stored_files(root)
        if any(needle in content for content in _contents(file) for needle in needles)
    ]


def state_of(root):
    return {file: file.read_bytes() for file in stored_files(root)}


def _contents(file):
    yield (content := file.read_bytes())
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        yield str(pq.ParquetFile(file).read().to_pylist()).encode()
    elif content.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as database:
            yield "".join(database.iterdump()).encode()
