"""The reader for a file that is mostly whole rows: Arrow parses each stretch of them, and the exact reader the rest."""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ingest_assets.core import arrays, sql
from ingest_assets.formats import limits
from ingest_assets.formats.bits import Numbers
from ingest_assets.formats.csv import footer, whole_rows
from ingest_assets.formats.csv.layout import Layout
from ingest_assets.formats.csv.records import Record, records
from ingest_assets.formats.csv.row_by_row import MARKS, to_arrow
from ingest_assets.formats.csv.rows import Fitter, Row
from ingest_assets.formats.csv.scan import Scan, is_scannable
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.text import Text

# A shorter stretch isn't worth its scan. The exact reader then takes several times as many before the next try.
FEWEST_RECORDS, RECORDS_TO_WAIT = 300, 1500
STRETCHES_AHEAD = 4
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")


class _NeedsExactReader(Exception):
    pass


def read_in_stretches(connection: sql.Connection, text: Text, layout: Layout, target: Path) -> Landed | None:
    """None if the file needs the exact reader throughout."""
    if layout.unnamed or not layout.sample or not is_scannable(layout.dialect):
        return None
    stretches, packed = _Stretches(text, layout), whole_rows.integer_ids(layout)
    marks = ", ".join(name for name, _ in MARKS)
    query = whole_rows.query("stretches", stretches.fitter, packed, marks)
    row_bytes = sum(len(record.text) for record in layout.sample) / len(layout.sample)
    connection.register("stretches", stretches)
    try:
        count = sql.write(connection, query, target, whole_rows.write_options(row_bytes))
    except duckdb.Error as error:
        problem = stretches.problem or error
        if isinstance(problem, _NeedsExactReader | pa.ArrowInvalid | duckdb.InvalidInputException):
            return None
        raise problem from None
    finally:
        connection.unregister("stretches")
    types, warnings = ["VARCHAR"] * len(layout.kept), stretches.fitter.warnings
    return Landed(columns=layout.columns, types=types, rows=count, first_line=None, packed=packed, warnings=warnings)


class _Cursor:
    """A place in the text, which both readers move on."""

    def __init__(self, text: Text) -> None:
        self._blocks, self._block, self._offset = text.blocks(), b"", 0
        self.line = 1

    @property
    def has_more(self) -> bool:
        if self._offset == len(self._block):
            self._block, self._offset = next(self._blocks, b""), 0
        return bool(self._block)

    def ahead(self) -> bytes:
        """Whole lines, enough for a stretch unless they are very long or the text ends."""
        if len(self._block) - self._offset < limits.MEGABYTE // 2:
            self._block, self._offset = self._block[self._offset :] + next(self._blocks, b""), 0
        return self._block[self._offset :]

    def skip(self, size: int, lines: int) -> None:
        self._offset += size
        self.line += lines

    def lines(self) -> Iterator[str]:
        while self.has_more and (line := _LINE.match(self._block, self._offset)):
            self._offset, self.line = line.end(), self.line + 1
            yield line[0].decode()


class _Stretches:
    """The file's rows as a stream for DuckDB."""

    def __init__(self, text: Text, layout: Layout) -> None:
        self.fitter = Fitter(layout)
        self.problem: Exception | None = None  # DuckDB passes on only its words
        self._text, self._layout, self._fields = text, layout, whole_rows.field_count(layout)
        cells = [(f"f{field}", pa.string()) for field in range(self._fields)]
        self._schema = pa.schema([*cells, *MARKS, ("_is_fitted", pa.bool_())])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        pending: deque[Future[pa.RecordBatch]] = deque()
        try:
            with ThreadPoolExecutor(STRETCHES_AHEAD) as pool:
                for batch in self._parts(pool):
                    pending.append(batch)
                    if len(pending) > 2 * STRETCHES_AHEAD:
                        yield pending.popleft().result()
                yield from (batch.result() for batch in pending)
        except Exception as error:
            self.problem = error
            raise

    def _parts(self, pool: ThreadPoolExecutor) -> Iterator[Future[pa.RecordBatch]]:
        layout, fitter, cursor = self._layout, self.fitter, _Cursor(self._text)
        deque(islice(cursor.lines(), layout.first_line - 1), maxlen=0)
        if above := fitter.above_header():
            yield pool.submit(self._fitted, above)
        # The exact reader gets the first record, which may be units, and those that may be the footer.
        wanted, held = 1, footer.most_rows(layout) + 1
        rows: list[Row] = []
        has_skipped = False
        while True:
            rows += fitter.rows(_limited(records(cursor.lines(), layout.dialect, cursor.line), wanted))
            if fitter.unnamed_with_data or fitter.is_reordered:
                raise _NeedsExactReader
            if not cursor.has_more:
                break
            block = cursor.ahead()
            offsets, lines, suspects = Scan(block, layout.dialect).leading_run(self._fields)
            count = len(offsets) - 1 - held
            is_stretch = count >= FEWEST_RECORDS or (count > 0 and offsets[count] > limits.MEGABYTE // 8)
            done, rows = (rows, []) if is_stretch else (rows[:-held], rows[-held:])
            if done:
                yield pool.submit(self._fitted, done)
            wanted = held + 1 if is_stretch else RECORDS_TO_WAIT
            if is_stretch:
                for index in suspects[suspects < count].tolist():
                    written = block[offsets[index] : offsets[index + 1]].decode()
                    fitter.doubt(Record(cursor.line + int(lines[index]), [], written))
                yield pool.submit(self._parsed, memoryview(block)[: offsets[count]], lines[:count] + cursor.line)
                cursor.skip(int(offsets[count]), int(lines[count]))
                has_skipped = True
        if has_skipped and len(rows) < held:
            raise _NeedsExactReader
        if rows := footer.with_footer_marked(rows, layout):
            fitter.warnings += footer.warnings(footer.guessed_lines(rows))
            yield pool.submit(self._fitted, rows)

    def _parsed(self, stretch: memoryview, lines: Numbers) -> pa.RecordBatch:
        dialect, names, count = self._layout.dialect, self._schema.names[: self._fields], len(lines)
        table = arrow_csv.read_csv(
            pa.py_buffer(stretch),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(stretch) + 1, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=dialect.quote or False, newlines_in_values=True
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        cells = [column.combine_chunks() for column in table.columns]
        nothing, false = pa.nulls(count, pa.string()), arrays.flags(np.zeros(count))
        return pa.record_batch([*cells, arrays.integers(lines), nothing, false, nothing, false], schema=self._schema)

    def _fitted(self, rows: list[Row]) -> pa.RecordBatch:
        kept = [f"f{field}" for field in self._layout.kept]
        batch = to_arrow(rows, pa.schema([(name, pa.string()) for name in kept] + MARKS))
        columns = dict.fromkeys(self._schema.names, pa.nulls(len(rows), pa.string()))
        columns |= dict(zip(batch.schema.names, batch.columns, strict=True)) | {
            "_is_fitted": arrays.flags(np.ones(len(rows)))
        }
        return pa.record_batch(list(columns.values()), schema=self._schema)


def _limited(found: Iterator[Record], most: int) -> Iterator[Record]:
    """That many records, or fewer if they would fill memory."""
    size = 0
    for record in islice(found, most):
        yield record
        if (size := size + len(record.text)) > limits.MEGABYTE:
            return
