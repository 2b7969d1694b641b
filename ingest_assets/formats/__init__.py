"""Bytes to rows, and rows to typed values. See docs/file-formats.md."""

import re

from ingest_assets.formats.avro import Avro
from ingest_assets.formats.csv import Csv
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Format
from ingest_assets.formats.json import Json
from ingest_assets.formats.orc import Orc
from ingest_assets.formats.parquet import Parquet
from ingest_assets.formats.xlsx import Xlsx

FORMATS: dict[str, Format] = {
    "csv": Csv(),
    "json": Json(),
    "parquet": Parquet(),
    "xlsx": Xlsx(),
    "avro": Avro(),
    "orc": Orc(),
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


def format_by_content(file: Delivered) -> str | None:
    """For a file whose name shows none. Nothing shows that text is CSV."""
    start = next(file.blocks(), b"")
    marked = (key for key, format in FORMATS.items() if format.magic and start.startswith(format.magic))
    is_json = re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start)
    # ORC's three letters could start a header too, but no text has a NUL.
    return next(marked, None) if b"\0" in start else "json" if is_json else None
