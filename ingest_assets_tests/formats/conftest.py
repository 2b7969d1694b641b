import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from ingest_assets.core.datasets import Dataset
from ingest_assets.engines.engine import connect
from ingest_assets.formats import FORMATS, format_of
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.landed import landed_rows


class Result(NamedTuple):
    columns: list
    values: list
    lines: list
    faults: list


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Lands a content, in stretches however small it is. `read.warnings` are those of the last one."""
    root = tmp_path_factory.mktemp("reading")

    def read(content, name="a.csv", member=None, expected=(["id", "name", "price"],), **options):
        folder = Path(tempfile.mkdtemp(dir=root))
        source, target, scratch = folder / name, folder / "landed.parquet", folder / "scratch"
        scratch.mkdir()
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        file, format = Delivered(source, member), FORMATS[format_of(member or name)]
        landed = format.copy(connection, file, Dataset(**options), expected, target, scratch)
        rows = connection.execute(landed_rows([target], landed)).fetchall()
        assert landed.rows == len(rows)
        named = [column for column in landed.columns if not column.startswith("column_")]
        assert set(named) <= set(format.header(file, Dataset(**options), expected))
        read.warnings = landed.warnings
        whole = [row for row in rows if row[-4] is None]
        return Result(
            landed.columns,
            [row[:-5] for row in whole],
            [row[-5] for row in whole],
            [row[-5:-1] for row in rows if row[-4]],
        )

    with connect() as connection, pytest.MonkeyPatch.context() as patch:
        patch.setattr("ingest_assets.formats.csv.SMALL_BYTES", 0)
        yield read
