"""JSON lines, or one array of objects. Every value lands as text, and nested objects get dotted names."""

from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed


class Json:
    endings: tuple[str, ...] = (".json", ".jsonl", ".ndjson")
    is_text = True

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        from ingest_assets.formats.json.copying import first_fields
        from ingest_assets.formats.json.records import JsonText

        with connect() as connection:
            return list(first_fields(connection, JsonText(file, options.encoding)).columns)

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        from ingest_assets.formats.json.copying import copy_records
        from ingest_assets.formats.json.records import JsonText

        return copy_records(connection, JsonText(file, options.encoding), target)
