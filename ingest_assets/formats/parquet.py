"""Parquet input, which lands as a copy of its bytes."""

import shutil
from contextlib import suppress
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.csv.layout import check_names
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.parquet_types import bound_far_times, with_instants, with_uuids

UNREADABLE = "it is not Parquet, or is damaged or cut off; copy or export it again"
# A delivered column of one of these names would hide the number of the row or of the file.
VIRTUAL_COLUMNS = {"file_row_number", "file_index"}


class Parquet:
    endings: tuple[str, ...] = tuple(
        f"{ending}{codec}"
        for ending in (".parquet", ".parq", ".pqt")
        for codec in ("", ".gzip", ".gz", ".snappy", ".sz", ".zstd", ".zst", ".brotli", ".br", ".lz4")
    )
    magic = b"PAR1"
    is_text = False

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with file.unpacked() as stream:
            try:
                names = [name.strip() for name in pq.read_schema(stream).names]
            except (pa.ArrowException, OSError, ValueError):
                raise Refused(UNREADABLE) from None
        check_names(names)
        return [name or f"column_{number}" for number, name in enumerate(names, 1)]

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        import pyarrow as pa

        names = self.header(file, options, expected)
        with file.unpacked() as stream, target.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        if (rows := decoded_rows(connection, target)) is None:
            with suppress(pa.ArrowException, OSError):
                bound_far_times(target, scratch / "bounded.parquet")
                rows = decoded_rows(connection, (scratch / "bounded.parquet").replace(target))
        if rows is None:
            raise Refused(UNREADABLE)
        table = f"{sql.parquet([target])} as delivered ({', '.join(f'c{index}' for index in range(len(names)))})"
        types = [column[1] for column in sql.rows(connection, f"describe from {table}")]
        landed = Landed(columns=names, types=types, rows=rows, first_line=1)
        landed = with_instants(connection, target, landed)
        if VIRTUAL_COLUMNS.intersection(map(str.lower, names)):
            sql.write(connection, f"from {table}", target, "use_tmp_file true")
        return with_uuids(connection, target, landed) if "BLOB" in types else landed


def decoded_rows(connection: Connection, file: Path) -> int | None:
    """The number of rows, or None if any page is damaged. Hashing the values makes DuckDB decode them all."""
    import duckdb

    try:
        return int(sql.rows(connection, f"select count(*), max(hash(*columns(*))) from {sql.parquet([file])}")[0][0])
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, UnicodeError):
        return None
