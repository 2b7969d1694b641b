"""Parquet input, which lands as a copy of its bytes."""

import shutil
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.csv.layout import check_names
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Expected
from ingest_assets.formats.int96 import with_instants
from ingest_assets.formats.landed import Landed

UNREADABLE = "it is not Parquet, or is damaged or cut off; copy or export it again"
# A delivered column of one of these names would hide the number of the row or of the file.
VIRTUAL_COLUMNS = {"file_row_number", "file_index"}


class Parquet:
    endings: tuple[str, ...] = (".parquet", ".parq")
    is_text = False

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with file.open() as stream:
            try:
                names = [name.strip() for name in pq.read_schema(stream).names]
            except (pa.ArrowException, OSError, ValueError):
                raise Refused(UNREADABLE) from None
        check_names(names)
        return [name or f"column_{number}" for number, name in enumerate(names, 1)]

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        names = self.header(file, options, expected)
        with file.open() as stream, target.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        rows = decoded_rows(connection, target)
        if rows is None:
            raise Refused(UNREADABLE)
        table = f"{sql.parquet([target])} as delivered ({', '.join(f'c{index}' for index in range(len(names)))})"
        types = [column[1] for column in sql.rows(connection, f"describe from {table}")]
        landed = Landed(columns=names, types=types, rows=rows, first_line=1)
        landed = with_instants(connection, target, landed)
        if VIRTUAL_COLUMNS.intersection(map(str.lower, names)):
            sql.write(connection, f"from {table}", target, "use_tmp_file true")
        return landed


def decoded_rows(connection: Connection, file: Path) -> int | None:
    """The number of rows, or None if any page is damaged. Hashing the values makes DuckDB decode them all."""
    import duckdb

    try:
        return int(sql.rows(connection, f"select count(*), max(hash(*columns(*))) from {sql.parquet([file])}")[0][0])
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, UnicodeError):
        return None
