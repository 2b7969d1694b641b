"""JSON lines, or one array of objects. Every value lands as text, and nested objects get dotted names."""

from collections.abc import Iterator
from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.text import Text


class Json:
    endings: tuple[str, ...] = (".json", ".jsonl", ".ndjson")
    magic = b""
    is_text = True

    def blocks(self, file: Delivered, options: Dataset) -> Iterator[bytes]:
        """The file as JSON in UTF-8."""
        return filter(None, Text(file, options.encoding).recoded())

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        from ingest_assets.formats.json.copying import first_fields

        file.check_first_stretch()
        with connect() as connection:
            return list(first_fields(connection, self.blocks(file, options)).columns)

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        from ingest_assets.formats.json.copying import copy_records

        file.check_first_stretch()
        return copy_records(connection, lambda: self.blocks(file, options), target)
