"""Records fitted to the header: each becomes a row, a faulty row, or nothing."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from ingest_assets.core.columns import name_key
from ingest_assets.errors import Refused
from ingest_assets.formats.csv import quoting
from ingest_assets.formats.csv.layout import LONGEST_NAME, NUMBER, Layout, caseless, header_name, reach
from ingest_assets.formats.csv.records import BACKSLASH, FILLER, Record
from ingest_assets.formats.landed import UNITS


class Row(NamedTuple):
    cells: list[str]  # one for each of the layout's columns
    record: Record
    fault: str | None = None
    is_short: bool = False


class Fitter:
    """Follows one file from the top, since a repeated header changes how later records are read."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.unnamed_with_data: set[int] = set()
        self.warnings: list[str] = []
        self._units = layout.sample[0].cells if layout.units_line else None  # a repeated header repeats them too
        # What is looked for in quoted records, each until it is found or its key settles it.
        doubts = {quoting.merged_rows: layout.options.quote, quoting.escaped_quotes: layout.options.escape}
        self._doubts = [doubt for doubt, setting in doubts.items() if setting is None and layout.dialect.quote]
        self._may_be_misquoted = layout.options.quote is None
        names = list(filter(None, layout.names))
        # A repeated header may be spelled another way, unless only punctuation tells two columns apart.
        spelling = name_key if len(set(map(name_key, names))) == len(names) else caseless
        self._key = lru_cache(maxsize=4096)(lambda cell: spelling(header_name(cell) or cell))
        self._keys = set(map(self._key, names))
        self._titles = {record.text.strip(FILLER) for record in layout.above if not self._is_data(record)}
        self.digits_start_names = any(key[:1].isdigit() for key in self._keys)
        self._follow(layout.names, layout.kept)

    def above_header(self) -> list[Row]:
        """What stands above the header but looks more like data than a title."""
        strays = filter(self._is_data, self.layout.above)
        return [self._faulty(record, "above the header") for record in strays]

    def rows(self, records: Iterable[Record]) -> Iterator[Row]:
        quote = self.layout.dialect.quote
        for record in records:
            cells, text = record.cells, record.text
            if self._doubts and quote in text and (BACKSLASH in text or record.spans_lines):
                self.doubt(record)
            if (self.digits_start_names or not cells[0][:1].isdigit()) and self._is_header(record):
                continue
            if self._titles and record.text.strip(FILLER) in self._titles:
                continue
            if cells == self._units:
                yield self._faulty(record, UNITS)
            elif len(cells) == self._plain_width and not record.is_open:
                yield Row(cells, record)
            else:
                self._doubt_quote(record)
                yield self._fit(record)

    @property
    def is_reordered(self) -> bool:
        """Whether the last header so far has its columns in another order than the first."""
        return self._fields != self.layout.kept

    def doubt(self, record: Record) -> None:
        """Warns, once for the file, if another `quote` or `escape` would read the record better."""
        for doubt in list(self._doubts):
            if warning := doubt(record, self.layout):
                self.warnings.append(warning)
                self._doubts.remove(doubt)

    def _doubt_quote(self, record: Record) -> None:
        if self._may_be_misquoted and (warning := quoting.other_quote(record, self.layout)):
            self.warnings.append(warning)
            self._may_be_misquoted = False

    def _follow(self, names: list[str], fields: list[int]) -> None:
        self._names, self._fields, self._width = names, fields, reach(names)
        self._left_out = sorted(set(range(len(names))) - set(fields))
        self._plain_width = len(names) if all(names) and fields == list(range(len(names))) else None

    def _fit(self, record: Record) -> Row:
        cells, count = record.cells, len(record.cells)
        if record.is_open or (count < self._width and not record.text.endswith(("\n", "\r"))):
            return self._faulty(record, "the last line is cut off")
        if count > len(self._names) and reach(cells) > self._width:
            return self._faulty(record, f"too many fields: {count}, not {len(self._names)}")
        for field in self._left_out:
            value = cells[field].strip(FILLER) if field < count else ""
            if value and not (field == 0 and value.isdigit()):
                if self._names != self.layout.names:
                    return self._faulty(record, "a value under no column name")
                if count >= self._width:
                    self.unnamed_with_data.add(field)
        if count < self._width:
            return Row(self._pick(cells), record, f"too few fields: {count}, not {self._width}", True)
        return Row(self._pick(cells), record)

    def _pick(self, cells: list[str]) -> list[str]:
        return [cells[field] if field < len(cells) else "" for field in self._fields]

    def _faulty(self, record: Record, fault: str) -> Row:
        return Row(self._pick(record.cells), record, fault)

    def _is_data(self, record: Record) -> bool:
        filled = record.filled
        is_full = len(record.cells) >= self.layout.width and len(filled) > max(2, self.layout.width // 2)
        return is_full and any(map(NUMBER.fullmatch, filled))

    def _is_header(self, record: Record) -> bool:
        """If it is, later records are read in its column order."""
        if not any(len(cell) <= LONGEST_NAME and self._key(cell) in self._keys for cell in record.cells[:4]):
            return False
        names = [""] * self.layout.has_row_names + list(map(header_name, record.cells))
        keys = [self._key(name) for name in names if name]
        if sorted(keys) != sorted(self._keys):
            if len(self._keys.intersection(keys)) > max(1, len(self._keys) // 2):
                raise Refused(f"line {record.line} is a second header with other columns; split the file there")
            return False
        fields = {self._key(name): field for field, name in enumerate(names) if name}
        first = self.layout.names
        if all(fields[self._key(name)] == field for field, name in enumerate(first) if name):
            self._follow(first, self.layout.kept)
        elif self.layout.unnamed:
            raise Refused(f"line {record.line} is a second header in another order; split the file there")
        else:
            self._follow(names, [fields[self._key(name)] for name in first if name])
        return True
