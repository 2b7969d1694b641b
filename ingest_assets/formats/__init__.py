"""Bytes to rows, and rows to typed values. See docs/file-formats.md."""

from ingest_assets.formats.csv import Csv
from ingest_assets.formats.format import Format
from ingest_assets.formats.parquet import Parquet

FORMATS: tuple[Format, ...] = (Csv(), Parquet())


def format_of(name: str) -> Format | None:
    """The format that a file's name shows."""
    return next((each for each in FORMATS if name.lower().endswith(each.endings)), None)
