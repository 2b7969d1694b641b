"""What the head of a CSV file settles: its delimiter, its header, and which columns hold data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from statistics import median_high, mode
from unicodedata import normalize

from ingest_assets.core.columns import name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv import row_names
from ingest_assets.formats.csv.dialect import Dialect
from ingest_assets.formats.csv.records import DELIMITERS, FILLER, SPACES, Record, UnclosedQuote, records
from ingest_assets.formats.csv.units import ROWS_COMPARED, is_units_row
from ingest_assets.formats.format import Expected

SEP_LINE = re.compile(r'\ufeff?"?sep=([^"\r\n])"?[,;\t|]*\s*', re.IGNORECASE)
SPACED_HEADER = re.compile(r'\ufeff?"[^"]+"( "[^"]+")+\s*')  # as R writes one by default
NUMBER = re.compile(r"[-+($€£ ]*\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?[ %)$€£]*", re.IGNORECASE)
TIME_CELL = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([T ]\d.*)?|\d{10}|\d{13}")
WEB_PAGE = re.compile(r"\ufeff?\s*<(!doctype html|html\b|\?xml\b)", re.IGNORECASE)
NO_HEADER = (
    "has no header, since its first line is a row of data; name its columns in a [datasets.NAME] section, as in "
    '`header = ["event_time", "event_type", "product_id", "user_id"]`, or export it with one'
)
LONGEST_NAME = 500


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    options: Dataset
    names: list[str]  # one for each field of the header; empty where it has none
    first_line: int  # the line after the header
    above: list[Record]
    sample: list[Record]  # the first records below the header
    unnamed: frozenset[int] = frozenset()  # the fields that have no name but hold data
    has_row_names: bool = False  # then `names` starts with an empty one that the header lacks

    @property
    def units_line(self) -> int | None:
        """The line of the row of units, if one follows the header."""
        first, *others = [record.cells for record in self.sample[: 2 * ROWS_COMPARED]] or [[]]
        data = [cells for cells in others if cells not in (first, self.names)]
        return self.sample[0].line if first and is_units_row(first, data) else None

    @property
    def kept(self) -> list[int]:
        return [field for field, name in enumerate(self.names) if name or field in self.unnamed]

    @property
    def columns(self) -> list[str]:
        taken = set(map(name_key, self.names))
        return [self.names[field] or _made_up_name(field, taken) for field in self.kept]

    @property
    def width(self) -> int:
        """How many fields a whole row has at least."""
        return reach(self.names)

    def keeping(self, fields: Iterable[int]) -> "Layout":
        return replace(self, unnamed=self.unnamed.union(fields))


def find_layout(all_lines: Iterable[str], options: Dataset, expected: Expected) -> Layout:
    lines = _head(all_lines)
    head = "".join(lines)
    if WEB_PAGE.match(head):
        raise Refused(
            "it is a web page or XML, such as a server's error or login page, and no export; download it again"
        )
    # Those that the head lacks all read it as one column, so the first stands for them.
    absent = [delimiter for delimiter in DELIMITERS if delimiter not in head]
    delimiters, first_line = [delimiter for delimiter in DELIMITERS if delimiter not in absent[1:]], 1
    if lines and (declared := SEP_LINE.fullmatch(lines[0])):
        delimiters, first_line = [declared[1]], 2
    elif lines and SPACED_HEADER.fullmatch(lines[0]):
        delimiters = [" "]
    dialects = {each: Dialect.of(each, options) for each in ([options.delimiter] if options.delimiter else delimiters)}
    # A delimiter that is also the quote or the escape is none.
    readings = {
        delimiter: _read(lines[first_line - 1 :], dialect, first_line)
        for delimiter, dialect in dialects.items()
        if not {dialect.quote, dialect.escape}.intersection(delimiter)
    }
    if not readings:
        raise Refused("`delimiter` holds the character of `quote` or `escape`; give each its own")
    readings = {delimiter: head_records for delimiter, head_records in readings.items() if head_records}
    if not readings:
        raise Refused("the file is empty, or starts with nothing but empty rows; export it again")
    if options.header:
        names = [header_name(name) for name in options.header]
        delimiter = max(readings, key=lambda delimiter: _fit(len(names), readings[delimiter]))
        head_records = readings[delimiter]
        # The file's own header may lack a name, which is what the setting is for.
        own = set(map(name_key, head_records[0].filled))
        is_short_header = 2 * len(own) >= len(names) and own < set(map(name_key, filter(None, names)))
        if is_short_header:
            first_line, head_records = _line_after(head_records[0]), head_records[1:]
        layout = Layout(dialects[delimiter], options, names, first_line, [], head_records)
    else:
        delimiter, index = _header_by_names(readings, expected) or _header_by_shape(readings)
        head_records = readings[delimiter]
        header = head_records[index]
        if header.is_open:
            raise UnclosedQuote(header)
        names, sample = list(map(header_name, header.cells)), head_records[index + 1 :]
        layout = Layout(dialects[delimiter], options, names, _line_after(header), head_records[:index], sample)
        if any(map(TIME_CELL.fullmatch, names)) and _is_like(names, sample):
            raise Refused(NO_HEADER, kind="columns")
        if all(names) and row_names.has_row_names(len(names), [r for r in sample if r.cells != header.cells]):
            layout = replace(layout, names=["", *names], has_row_names=True)
    check_names(layout.names)
    if not layout.width:
        raise Refused("the header names no column; add names, or set `header`")
    return layout


def header_name(cell: str) -> str:
    return cell.strip().strip(SPACES) if cell.strip(FILLER) else ""


def _is_like(cells: list[str], sample: list[Record]) -> bool:
    """Whether numbers and times stand where they do in the next record. A header of dates has numbers below them."""

    def shape(row: list[str]) -> list[tuple[bool, bool]]:
        return [(bool(TIME_CELL.fullmatch(cell)), bool(NUMBER.fullmatch(cell))) for cell in map(str.strip, row)]

    return not sample or any(shape(cells) == shape(record.cells) for record in sample[:10])


def caseless(name: str) -> str:
    """Punctuation stays, since `Change` and `Change %` are two columns."""
    return normalize("NFKC", name).casefold()


def check_names(names: list[str]) -> None:
    if reach(names) > limits.COLUMNS:
        raise Refused(f"it has more than {limits.COLUMNS:,} columns; split it, or set `delimiter`")
    seen: dict[str, str] = {}
    for name in filter(None, names):
        if (key := caseless(name)) in seen:
            raise Refused(
                "two columns have one name, {cell}; rename one, or set `header` if the file has none",
                cell=f"{seen[key][:60]!r} and {name[:60]!r}",
            )
        seen[key] = name


def reach(cells: list[str]) -> int:
    """How many cells there are without the empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip(FILLER)), 0)


def _line_after(record: Record) -> int:
    return record.line + len(record.text.encode().splitlines())


def _head(all_lines: Iterable[str]) -> list[str]:
    lines, size = [], 0
    for line in islice(all_lines, limits.HEAD_LINES):
        lines.append(line)
        if (size := size + len(line)) > limits.MEGABYTE:
            break
    return lines


def _read(lines: list[str], dialect: Dialect, first_line: int) -> list[Record]:
    head_records = []
    try:
        for record in records(lines, dialect, first_line):
            del record.cells[limits.COLUMNS + 1 :]
            head_records.append(record)
    except UnclosedQuote as error:
        # No refusal yet: the head may end inside quotes, and a wrong delimiter makes sound ones look broken.
        head_records.append(error.record)
    return head_records


def _fit(width: int, head_records: list[Record]) -> tuple[bool, int, int]:
    """How well a delimiter explains these records as a table of that width. More is better."""
    fitting = sum(reach(record.cells) <= width <= len(record.cells) for record in head_records)
    return width > 1, fitting, width


def _header_by_names(readings: dict[str, list[Record]], expected: Expected) -> tuple[str, int] | None:
    layouts = [set(map(name_key, names)) for names in expected if names]
    if not layouts:
        return None
    is_one_column = all(_usual_width(head_records) == 1 for head_records in readings.values())
    # One name alone could as well be a title or a value.
    needed = [1 if is_one_column else min(2, len(keys)) for keys in layouts]
    digits_start_names = any(key[:1].isdigit() for keys in layouts for key in keys)

    def matches(record: Record, to_beat: int) -> int:
        """0 for a record with too few words to beat an earlier one, which spares nearly all rows of data."""
        if len(record.cells) <= to_beat:
            return 0
        words = [cell for cell in record.cells if digits_start_names or not "0" <= cell[:1] <= "9"]
        if len(words) <= to_beat:
            return 0
        names = {name_key(cell) for cell in words if len(cell) <= LONGEST_NAME and cell.strip(FILLER)}
        counts = (len(names & keys) for keys in layouts)
        return max(count if count >= fewest else 0 for count, fewest in zip(counts, needed, strict=True))

    candidates = []
    for delimiter, head_records in readings.items():
        counts, best = [], 0
        for record in head_records:
            counts.append(matches(record, max(best, min(needed) - 1)))
            best = max(best, counts[-1])
        if best:
            # The first good match, not the best: a joined file's second header may have more names.
            index = next(index for index, count in enumerate(counts) if 2 * count > best)
            candidates.append((counts[index], delimiter, index))
    if len(candidates) > 1:
        candidates = [max(candidates, key=lambda each: (each[0], _fit_below(readings[each[1]], each[2])))]
    return candidates[0][1:] if candidates else None


def _fit_below(head_records: list[Record], header: int) -> tuple[bool, int, int]:
    return _fit(reach(head_records[header].cells), head_records[header:])


def _header_by_shape(readings: dict[str, list[Record]]) -> tuple[str, int]:
    """The delimiter that gives the most even table, and the first record that is as full as its rows."""
    delimiter = max(readings, key=lambda key: _fit(_usual_width(readings[key]), readings[key]))
    head_records = readings[delimiter]
    usual_reach = median_high(reach(record.cells) for record in head_records)
    usual_filled = median_high(len(record.filled) for record in head_records)
    for index, record in enumerate(head_records):
        has_index_column = not record.cells[0].strip(FILLER)
        if len(record.cells) >= usual_reach and 2 * (len(record.filled) + has_index_column) > usual_filled:
            return delimiter, index
    return delimiter, 0


def _usual_width(head_records: list[Record]) -> int:
    return mode(sorted((len(record.cells) for record in head_records), reverse=True))


def _made_up_name(field: int, taken: set[str]) -> str:
    name = f"column_{field + 1}"
    while name_key(name) in taken:
        name += "_unnamed"
    return name
