"""Reading the start of some files, with whatever keys that needs, as the rows of one table."""

import csv
import re
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from uuid import uuid4

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import position_of
from ingest_assets.core.paths import folder_values
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused, framed
from ingest_assets.formats import FORMATS, format_by_content, format_of
from ingest_assets.formats.csv.layout import NUMBER
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.landed import Landed, landed_rows
from ingest_assets.formats.parquet import UNREADABLE
from ingest_assets.formats.text import USUAL_CODE_PAGE, Text, Undecodable
from ingest_assets.sources.source import Entry

MOST_FILES, MOST_BYTES, MOST_PARQUET_ROWS = 12, 48_000_000, 500_000
_PLAIN_TEXT = ("csv", "json")
_ODD_DELIMITERS = ("::", "||", "\x01", "^", " ")


class Key(NamedTuple):
    """A setting's value, and why it was chosen."""

    value: Any
    why: str = ""
    is_question: bool = False  # the sample doesn't support it, so it is written as a comment, and `why` asks


Keys = dict[str, Key]


@dataclass(frozen=True)
class Sample:
    copy: Path  # in the layout of a landed copy
    landed: Landed
    keys: Keys  # that reading the files needs
    format: str
    is_whole: bool  # whether it has all the files' rows
    files: int  # from how many it has rows


def read_sample(connection: Connection, entries: Sequence[Entry], scratch: Path) -> Sample:
    """From the first and last files and some between. Raises Refused if none can be read."""
    count = min(len(entries), MOST_FILES)
    chosen = [entries[round(index * (len(entries) - 1) / max(count - 1, 1))] for index in range(count)]
    queries, columns, refusals, is_whole = [], dict[str, None](), [], count == len(entries)
    keys: Keys | None = None
    for entry in chosen:
        (folder := scratch / uuid4().hex).mkdir()
        try:
            format, is_all = _write_start(entry, folder / "start", MOST_BYTES // count)
            encoding = _encoding_key(format, folder / "start")
            keys = (_reading_keys(entry, format, folder / "start", encoding) if keys is None else keys) | encoding
            options = Dataset(**{name: key.value for name, key in keys.items()})
            landed = FORMATS[format].copy(connection, Delivered(folder / "start"), options, [], folder / "copy", folder)
        except Refused as refusal:
            refusals.append(Refused(framed(f"{entry.path}: ", refusal.problem)))
            continue
        constants = {
            name: v for name, v in folder_values(entry.path).items() if position_of(name, landed.columns) is None
        }
        cells = {name: f"c{index}" for index, name in enumerate(landed.columns)}
        cells |= {name: f"nullif({sql.literal(value or '')}, '')" for name, value in constants.items()}
        columns |= dict.fromkeys(cells)
        named = ", ".join(f"{cell} as c{list(columns).index(name)}" for name, cell in cells.items())
        queries += (
            [f"select {named} from ({landed_rows([folder / 'copy'], landed)}) where _fault is null"] if cells else []
        )
        is_whole &= is_all
    if not queries:
        raise refusals[0] if refusals else Refused(f"{entries[0].path}: has no rows")
    copy, names = scratch / f"{uuid4().hex}.parquet", ", ".join(f"c{index}" for index in range(len(columns)))
    rows = sql.write(connection, f"select {names} from ({' union all by name '.join(queries)})", copy)
    types = [column[1] for column in sql.rows(connection, f"describe from {sql.parquet([copy])}")]
    return Sample(
        copy,
        Landed(columns=list(columns), types=types, rows=rows, first_line=1),
        keys or {},
        format,
        is_whole,
        len(queries),
    )


def _write_start(entry: Entry, target: Path, most_bytes: int) -> tuple[str, bool]:
    """Returns the file's format, and whether all of it was written. Only text can be cut anywhere."""
    with entry.source.open(entry) as location:
        file, size = Delivered(location, entry.member), 0
        format = format_of(entry.path) or format_by_content(file) or "csv"
        if format == "parquet":
            with file.unpacked() as stream:
                return format, _write_first_rows(stream, target)
        with target.open("wb") as copy:
            for block in file.blocks():
                if size > most_bytes and format in _PLAIN_TEXT:
                    return format, False
                size += copy.write(block)
    return format, True


def _write_first_rows(stream: BinaryIO, target: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(stream)
        first = list(islice(file.iter_batches(MOST_PARQUET_ROWS // 10), 10))
        pq.write_table(pa.Table.from_batches(first, file.schema_arrow), target)
    except pa.ArrowException:
        raise Refused(UNREADABLE) from None
    return bool(file.metadata.num_rows <= MOST_PARQUET_ROWS)


def _encoding_key(format: str, start: Path) -> Keys:
    try:
        deque(Text(Delivered(start), None).recoded() if format in _PLAIN_TEXT else (), maxlen=0)
    except Undecodable as error:
        why = f"line {error.problem.line} is not UTF-8; if the text isn't Western European, name its own code page"
        return {"encoding": Key(USUAL_CODE_PAGE, why)}
    return {}


def _reading_keys(entry: Entry, format: str, start: Path, encoding: Keys) -> Keys:
    keys: Keys = (
        {}
        if format == (entry.format or format_of(entry.path))
        else {"format": Key(format, "the files' names don't say it")}
    )
    if format != "csv":
        return keys
    text = Text(Delivered(start), encoding["encoding"].value if encoding else None)
    lines = [line.rstrip("\r\n") for line in islice(text.lines(), 5000) if line.strip()]
    delimiter = _delimiter(lines[:200])
    if delimiter in _ODD_DELIMITERS:
        keys["delimiter"] = Key(delimiter, "every line has it equally often")
    cells = [line.split(delimiter) for line in lines]
    if delimiter not in ",;" and any(cell.startswith('"') and not cell.endswith('"') for row in cells for cell in row):
        keys["quote"] = Key("", "some values start with a quote that nothing closes")
    rows = list(csv.reader(lines[:50], delimiter=delimiter)) if delimiter in ",;" else cells[:50]
    if rows and _is_data(rows[0], rows[1:]):
        names = [f"column_{number}" for number in range(1, len(rows[0]) + 1)]
        keys["header"] = Key(names, "the first line is data; rename these if you like, here and below")
    return keys


def _delimiter(lines: list[str]) -> str:
    def share(delimiter: str) -> float:
        """Of the lines that have the commonest number of this delimiter, outside quotes."""
        counts = Counter(re.sub(r'"[^"\t]*"', "", line).count(delimiter) for line in lines)
        usual, times = max(counts.items(), key=lambda item: item[1], default=(0, 0))
        return round(times / len(lines), 1) * min(usual, 2) if usual else 0

    return max(("\t", "::", "||", ",", ";", "|", "\x01", "^", " "), key=share)


def _is_data(first: list[str], others: list[list[str]]) -> bool:
    """A header has no number or time above a column of them."""
    is_value = re.compile(rf"{NUMBER.pattern}|\d{{1,4}}[-/.]\d\d?[-/.]\d.*", re.IGNORECASE).fullmatch
    columns = [[row[at] for row in others if at < len(row) and row[at]] for at in range(len(first))]
    numeric = [at for at, column in enumerate(columns) if column and all(map(is_value, column)) and first[at]]
    return bool(numeric) and 2 * sum(bool(is_value(first[at])) for at in numeric) > len(numeric)
