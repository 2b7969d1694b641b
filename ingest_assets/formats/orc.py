"""ORC input, which lands as Parquet with the same types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.csv.layout import check_names
from ingest_assets.formats.delivered import Delivered, check_expansion
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.parquet import Parquet


class Orc:
    endings: tuple[str, ...] = (".orc",)
    magic = b"ORC"
    is_text = False

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        with _opened(file) as orc:
            check_names(names := [name.strip() for name in orc.schema.names])
        return names

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        import pyarrow.parquet as pq

        converted, size = scratch / "converted.parquet", 0
        with _opened(file) as orc, pq.ParquetWriter(converted, orc.schema, compression="zstd") as writer:
            # Each row takes a byte at least, so the count alone can refuse the file before any is read.
            check_expansion(orc.nrows * len(orc.schema), orc.file_length)
            for stripe in map(orc.read_stripe, range(orc.nstripes)):
                check_expansion(size := size + stripe.nbytes, orc.file_length)
                writer.write_batch(stripe)
        return Parquet().copy(connection, Delivered(converted), options, expected, target, scratch)


@contextmanager
def _opened(file: Delivered) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow.orc import ORCFile

    with file.unpacked() as stream:
        try:
            yield ORCFile(stream)
        except (pa.ArrowException, OSError) as error:
            if getattr(error, "errno", None):  # the disk's fault, and not the file's
                raise
            raise Refused("it is not ORC, or is damaged or cut off; copy or export it again") from None
