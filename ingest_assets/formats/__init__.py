"""Bytes to rows, and rows to typed values. See docs/file-formats.md."""

from ingest_assets.formats.csv import Csv
from ingest_assets.formats.format import Format
from ingest_assets.formats.json import Json
from ingest_assets.formats.parquet import Parquet

FORMATS: dict[str, Format] = {
    "csv": Csv(),
    "json": Json(),
    "parquet": Parquet(),
}
PACKED_ENDINGS = (".gz", ".zst")


def format_of(name: str) -> str | None:
    """The format that a file's name shows. Text may be packed."""
    name = name.lower()
    unpacked = name.rpartition(".")[0] if name.endswith(PACKED_ENDINGS) else name
    for key, format in FORMATS.items():
        own_endings = tuple(ending for ending in format.endings if ending not in PACKED_ENDINGS)
        if (unpacked if format.is_text else name).endswith(own_endings):
            return key
    return None
