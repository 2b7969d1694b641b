"""Avro's container files. Their records land as JSON lines would, a record to a line."""

import json
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from uuid import UUID

from ingest_assets.core.datasets import Dataset
from ingest_assets.errors import Refused
from ingest_assets.formats.delivered import Delivered, check_expansion
from ingest_assets.formats.json import Json


class Avro(Json):
    endings: tuple[str, ...] = (".avro",)
    magic = b"Obj\x01"
    is_text = False

    def blocks(self, file: Delivered, options: Dataset) -> Iterator[bytes]:
        import fastavro

        encode, size = json.JSONEncoder(default=_as_text, separators=(",", ":")).encode, 0
        with file.unpacked() as stream:
            try:
                records = fastavro.reader(stream)
                while block := "".join(f"{encode(record)}\n" for record in islice(records, 1000)).encode():
                    check_expansion(size := size + len(block), stream.tell())
                    yield block
            except (Refused, MemoryError):
                raise
            except Exception as error:  # the library has no one class for damage
                raise Refused(
                    f"it is not Avro, or is damaged or cut off ({type(error).__name__}); export it again"
                ) from None


def _as_text(value: object) -> str:
    """Times, decimals and bytes."""
    if not isinstance(value, bytes):
        return format(value, "f") if isinstance(value, Decimal) else str(value)
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else str(UUID(bytes=value)) if len(value) == 16 else value.hex()
