"""The exact reader, for any file that the fast ones can't vouch for: row by row, in batches."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays
from ingest_assets.formats import limits
from ingest_assets.formats.csv import footer
from ingest_assets.formats.csv.layout import Layout
from ingest_assets.formats.csv.records import Record, records
from ingest_assets.formats.csv.rows import Fitter, Row
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.text import Text

BATCH_CELLS = 4000  # in larger batches, rows live long enough to keep the garbage collector busy
GROUP_BYTES = 32 * limits.MEGABYTE
MARKS = [("_line", pa.int64()), ("_fault", pa.string()), ("_short", pa.bool_()), ("_text", pa.string())]


def read_row_by_row(text: Text, layout: Layout, target: Path) -> Landed:
    first = layout.first_line
    return write_records(lambda: records(islice(text.lines(), first - 1, None), layout.dialect, first), layout, target)


def write_records(below_header: Callable[[], Iterator[Record]], layout: Layout, target: Path) -> Landed:
    fitter = Fitter(layout)
    count = _write(_batches(below_header(), fitter), layout, target)
    if fitter.unnamed_with_data:
        return write_records(below_header, layout.keeping(fitter.unnamed_with_data), target)
    types = ["VARCHAR"] * len(layout.kept)
    return Landed(columns=layout.columns, types=types, rows=count, first_line=None, warnings=fitter.warnings)


def _write(batches: Iterator[list[Row]], layout: Layout, target: Path) -> int:
    """Writes rows with their lines and faults, and returns how many there were."""
    schema = pa.schema([(f"c{index}", pa.string()) for index in range(len(layout.kept))] + MARKS)
    count, size, group = 0, 0, []
    with target.open("wb") as stream, pq.ParquetWriter(stream, schema, compression="zstd") as writer:
        for rows in filter(None, batches):
            group.append(to_arrow(rows, schema))
            count += len(rows)
            if (size := size + group[-1].nbytes) > GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                size, group = 0, []
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return count


def _batches(below_header: Iterator[Record], fitter: Fitter) -> Iterator[list[Row]]:
    layout = fitter.layout
    yield fitter.above_header()
    held = footer.most_rows(layout)
    most_rows = BATCH_CELLS // len(layout.kept) + 2 * held
    rows: list[Row] = []
    size = 0
    for row in fitter.rows(below_header):
        rows.append(row)
        size += len(row.record.text)
        if len(rows) >= most_rows or size > limits.ROW_BYTES:
            yield rows[:-held]
            size, rows = 0, rows[-held:]
    rows = footer.with_footer_marked(rows, layout)
    fitter.warnings += footer.warnings(footer.guessed_lines(rows))
    yield rows


def to_arrow(rows: list[Row], schema: pa.Schema) -> pa.RecordBatch:
    cells, written, faults, are_short = zip(*rows, strict=True)
    lines = arrays.integers([record.line for record in written])
    texts = [row.fault and row.record.text.rstrip("\r\n") for row in rows]
    marks = [lines, arrays.texts(faults), arrays.flags(are_short), arrays.texts(texts)]
    return pa.record_batch([*map(arrays.texts, zip(*cells, strict=True)), *marks], schema=schema)
