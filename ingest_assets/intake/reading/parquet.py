"""Parquet input, which lands as a copy of its bytes."""

import shutil
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.errors import Refused
from ingest_assets.intake.landed import Landed
from ingest_assets.intake.reading.delivered import open_delivered
from ingest_assets.intake.reading.layout import check_names
from ingest_assets.warehouse import sql

UNREADABLE = "it is not Parquet, or is damaged or cut off; copy or export it again"
# A delivered column of one of these names would hide the number of the row or of the file.
VIRTUAL_COLUMNS = {"file_row_number", "file_index"}


def column_names(source: Path, member: str | None) -> list[str]:
    with open_delivered(source, member) as stream:
        try:
            names = [name.strip() for name in pq.read_schema(stream).names]
        except (pa.ArrowException, OSError, ValueError):
            raise Refused(UNREADABLE) from None
    check_names(names)
    return [name or f"column_{number}" for number, name in enumerate(names, 1)]


def land(connection: sql.Connection, source: Path, member: str | None, target: Path) -> Landed:
    names = column_names(source, member)
    with open_delivered(source, member) as stream, target.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    cells = ", ".join(f"c{index}" for index in range(len(names)))
    table = f"{sql.parquet([target])} as delivered ({cells})"
    try:
        types = [column[1] for column in sql.rows(connection, f"describe from {table}")]
        # Hashing decodes every page, so that damage shows now and not in a later step.
        count = sql.rows(connection, f"select count(*), max(hash({cells})) from {table}")[0][0]
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, UnicodeError):
        raise Refused(UNREADABLE) from None
    if VIRTUAL_COLUMNS.intersection(map(str.lower, names)):
        sql.write(connection, f"from {table}", target, "use_tmp_file true")
    return Landed(columns=names, types=types, rows=count, first_line=1)
