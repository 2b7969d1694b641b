"""What a format is: how a delivered file's bytes become a landed copy."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.landed import Landed

# The lists of column names, one of which the file's header probably holds.
Expected = Sequence[Collection[str]]


class Format(Protocol):
    """A scan needs only `endings`, so a format imports DuckDB and PyArrow inside its methods."""

    endings: tuple[str, ...]  # of its files' names, in lower case; text may also end in .gz or .zst
    magic: bytes  # the first bytes that tell its files from all others, if any do
    is_text: bool  # text is looked for in csv_data_location, and the rest in input_base_path

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        """The file's columns, as far as its start shows them."""

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        """Writes the landed copy to `target`, or raises Refused. The caller deletes `scratch`."""
