"""Delimited text. `layout` finds the header.

`row_by_row` reads any file. `stretches` gives the same rows many times faster, by leaving it only the odd records.
"""

from pathlib import Path

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.formats.csv import row_names
from ingest_assets.formats.csv.layout import Layout, find_layout
from ingest_assets.formats.csv.rows import Fitter
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.text import Text

# A smaller file is read row by row in less time than DuckDB takes to plan the statement.
SMALL_BYTES = 1 << 17


class Csv:
    endings: tuple[str, ...] = (".csv", ".tsv", ".gz", ".zst")
    magic = b""
    is_text = True

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        return _layout(Text(file, options.encoding), options, expected).columns

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        from ingest_assets.formats.csv.row_by_row import read_row_by_row
        from ingest_assets.formats.csv.stretches import read_in_stretches

        text = Text(file, options.encoding)
        layout = _layout(text, options, expected)
        text = text.copy_to(scratch / "unpacked.csv") if file.is_packed else text
        is_large = text.file.path.stat().st_size >= SMALL_BYTES
        landed = (is_large and read_in_stretches(connection, text, layout, target)) or read_row_by_row(
            text, layout, target
        )
        is_assumed = layout.has_row_names and not row_names.are_surely_names(layout.sample)
        warnings = [*landed.warnings, *[row_names.ASSUMED] * is_assumed]
        return landed.model_copy(update={"warnings": warnings, "is_csv": True, "footer_rows": options.footer_rows})


def _layout(text: Text, options: Dataset, expected: Expected) -> Layout:
    layout = find_layout(text.lines(), options, expected)
    if all(layout.names):
        return layout
    fitter = Fitter(layout)
    list(fitter.rows(layout.sample))
    return layout.keeping(fitter.unnamed_with_data)
