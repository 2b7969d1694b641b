"""SQL expressions that turn delivered cells into typed values. What doesn't convert exactly is NULL."""

from ingest_assets.formats.values.cells import Cell
from ingest_assets.formats.values.plain import PlainReader
from ingest_assets.formats.values.reader import Time, ValueReader, Wanted

__all__ = ["Cell", "PlainReader", "Time", "ValueReader", "Wanted"]
