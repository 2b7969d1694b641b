"""A sheet of an Excel workbook. Its rows are fitted to a header as a CSV file's are, so titles and totals go alike."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv.layout import Layout, find_layout, reach
from ingest_assets.formats.csv.records import Record
from ingest_assets.formats.delivered import Delivered, check_zip
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed

UNREADABLE = "it is no .xlsx workbook, or is damaged or has a password; save it again as .xlsx, with no password"
MOST_ROWS = 1 << 20  # of a sheet, by the format's own rule


class Xlsx:
    endings: tuple[str, ...] = (".xlsx", ".xlsm")
    magic = b""
    is_text = True

    def header(self, file: Delivered, options: Dataset, expected: Expected) -> list[str]:
        return _layout(file, options, expected).columns

    def copy(
        self, connection: Connection, file: Delivered, options: Dataset, expected: Expected, target: Path, scratch: Path
    ) -> Landed:
        from ingest_assets.formats.csv.row_by_row import write_records

        layout = _layout(file, options, expected)

        def records() -> Iterator[Record]:
            for number, cells in enumerate(_rows(file, options), 1):
                if number >= layout.first_line and any(map(str.strip, cells)):
                    cells += [""] * (len(layout.names) - len(cells))
                    yield Record(number, cells, _line(cells))

        landed = write_records(records, layout, target)
        return landed.model_copy(update={"is_csv": True, "footer_rows": options.footer_rows})


def _layout(file: Delivered, options: Dataset, expected: Expected) -> Layout:
    head = list(islice(_rows(file, options), limits.HEAD_LINES))
    width = max(map(len, head), default=0)
    lines = [_line([*cells, *[""] * (width - len(cells))]) for cells in head]
    return find_layout(lines, options.model_copy(update={"delimiter": ",", "quote": '"', "escape": ""}), expected)


def _line(cells: list[str]) -> str:
    """One line, so that its number stays the row's."""
    csv.writer(text := io.StringIO()).writerow(" ".join(cell.splitlines()) for cell in cells)
    return text.getvalue()


def _rows(file: Delivered, options: Dataset) -> Iterator[list[str]]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")
    with file.unpacked() as stream:
        try:
            check_zip(stream, UNREADABLE)
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)) as workbook:
                for row in islice(_sheet(workbook, options.sheet).iter_rows(), MOST_ROWS):
                    cells = [_as_text(cell, options.decimal or ".") for cell in row]
                    yield cells[: reach(cells)]
        except (Refused, MemoryError):
            raise
        except Exception:  # the library has no one class for damage
            raise Refused(UNREADABLE) from None


def _sheet(workbook: Any, name: str | None) -> Any:
    sheets = {sheet.title: sheet for sheet in workbook.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some writers state too few rows
    if name is not None:
        if name not in sheets:
            raise Refused(
                f"has no sheet {name!r}; set `sheet` to one of {listed(map(repr, sheets), 20)}", kind="setting"
            )
        return sheets[name]
    shown = {title: sheet for title, sheet in sheets.items() if sheet.sheet_state == "visible"}
    filled = [title for title, sheet in shown.items() if any(cell is not None for row in sheet.values for cell in row)]
    if len(filled) > 1:
        raise Refused(
            f"has data in the sheets {listed(map(repr, filled), 20)}; choose one with `sheet` in its "
            f'[datasets.NAME] section, as in sheet = "{filled[0]}"'
        )
    return sheets[(filled or [*sheets])[0]]


def _as_text(cell: Any, point: str) -> str:
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() and not _shows_clock(cell.number_format) else value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e15):
        # A spreadsheet keeps 15 digits, so a longer id is written in the way that marks it as rounded.
        return (f"{value:.14E}" if abs(value) >= 1e15 else repr(value)).replace(".", point)
    return str(int(value)).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))


@lru_cache(maxsize=256)
def _shows_clock(number_format: str) -> bool:
    return "h" in re.sub(r'"[^"]*"|\[[^]]*\]', "", number_format).lower()
