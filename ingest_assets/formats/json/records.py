"""A JSON file cut into the texts of its records, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ingest_assets.core import arrays
from ingest_assets.errors import Refused
from ingest_assets.formats import limits

MOST_DEPTH = 200
TOO_DEEP = f"is nested more than {MOST_DEPTH} deep; export it flatter"
SCHEMA = pa.schema([("value", pa.string()), ("place", pa.int64())])
_BOM = "\ufeff".encode()
_STRINGS_AND_VALUES = re.compile(rb'"(?:[^"\\]|\\.)*+"|[^][{}"]+')
# No one JSON value holds this, since within a string the quote would have to end it.
_NEXT_ON_THE_LINE = re.compile(rb'\}[ \t]*(?=\{ ?"[^\s,:}\]])')
_BETWEEN_RECORDS, _OPENS_ALONE = re.compile(r"[\s,\]]*"), re.compile(r"\{[ \t\r]*\n")


def record_batches(blocks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
    """Batches of `value`, a record's text, which may be blank or invalid, and `place`, its line."""
    first = next(blocks, b"").removeprefix(_BOM)
    if b"}\r{" in first:  # lines that end as on an old Mac
        return _line_records(block.replace(b"\r", b"\n") for block in chain([first], blocks))
    # An array, or objects that are spread over lines; but not lines of which the first is like `[INFO] started`.
    is_spread = re.match(rb"\s*(\[(?![^{\s][^\n]*[^,\s]\s*\n\{)|\{[ \t\r]*\n)", first)
    return (_spread_records if is_spread else _line_records)(chain([first], blocks))


def _line_records(blocks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
    """A stream may also deliver several objects on one line."""
    line, rest = 1, b""
    for block in chain(blocks, [b"\n"]):
        block = rest + block
        codes = np.frombuffer(block, np.uint8)
        breaks = np.flatnonzero(codes == ord("\n")) + 1
        offsets = np.array([0, *_later_on_a_line(block, codes)])
        offsets = np.insert(breaks, np.searchsorted(breaks, offsets), offsets).astype(np.int32)
        rest, lengths, lines = block[offsets[-1] :], np.diff(offsets), line + np.searchsorted(breaks, offsets, "right")
        if max(len(rest), lengths.max(initial=0)) > limits.ROW_BYTES:
            raise _too_long(int(lines[lengths.argmax() if len(rest) <= limits.ROW_BYTES else -1]))
        # A shorter line can't both open and close that many. [ and { differ in one bit.
        if lengths.max(initial=0) > 2 * MOST_DEPTH:
            openings = np.diff(np.searchsorted(np.flatnonzero(codes | 0x20 == ord("{")), offsets))
            for index in np.flatnonzero(openings > MOST_DEPTH):
                _check_depth(block[offsets[index] : offsets[index + 1]], int(lines[index]))
        values = pa.StringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(block))
        yield pa.record_batch([values, arrays.integers(lines[:-1])], schema=SCHEMA)
        line += len(breaks)


def _later_on_a_line(block: bytes, codes: NDArray[np.uint8]) -> list[int]:
    """Where objects start right after another. NumPy rules that out sooner than the pattern does."""
    after = codes.take(np.flatnonzero(codes[:-1] == ord("}")) + 1)
    return [match.end() for match in _NEXT_ON_THE_LINE.finditer(block)] if set(b" \t{") & set(after.tobytes()) else []


def _check_depth(record: bytes, line: int) -> None:
    if record.count(b"[") + record.count(b"{") > MOST_DEPTH:
        brackets = np.frombuffer(_STRINGS_AND_VALUES.sub(b"", record), np.uint8)
        if np.cumsum(np.where(np.isin(brackets, list(b"[{")), 1, -1)).max(initial=0) > MOST_DEPTH:
            raise Refused(f"line {line} {TOO_DEEP}")


def _spread_records(blocks: Iterator[bytes]) -> Iterator[pa.RecordBatch]:
    """The parser only finds where each record ends. After a broken one, the next starts as it did."""
    decode = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode
    text, line = next(blocks).decode(), 1
    at = text.index("[") + 1 if text.lstrip().startswith("[") else 0
    counted = 0
    for block in chain(blocks, [None]):
        text += block.decode() if block else ""
        values, lines = [], []
        while (start := _BETWEEN_RECORDS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, start), start
            try:
                end = decode(text, start)[1]
            except RecursionError:
                raise Refused(f"line {line} {TOO_DEEP}") from None
            except ValueError:
                # It may only go on in a later block.
                if block is not None and len(text) - start <= limits.ROW_BYTES:
                    break
                end = _start_of_next(text, start)
            if end - start > limits.ROW_BYTES:
                raise _too_long(line)
            values.append(text[start:end].rstrip(", \t\r\n"))
            _check_depth(values[-1].encode(), line)
            lines.append(line)
            at = end
        yield pa.record_batch([arrays.texts(values), arrays.integers(lines)], schema=SCHEMA)
        # From the start of its line, so that a record's indent is still there.
        cut = max(text.rfind("\n", 0, counted), counted - 100, 0)
        text, at, counted = text[cut:], max(at - cut, 0), counted - cut


def _start_of_next(text: str, start: int) -> int:
    """The next object at the same depth, as far as the indent shows it. That may follow this one's last brace."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    indent = before[: len(before) - len(before.lstrip())]
    shows_depth = before == indent or ("[" not in before and _OPENS_ALONE.match(text, start))
    before_its_end = f"\n{indent}" if shows_depth else ""
    between = re.compile(rf"(?:\n{indent}|{before_its_end}\}}[,\s]*)(?=\{{)")
    return found.end() if (found := between.search(text, start)) else len(text)


def _too_long(line: int) -> Refused:
    most = limits.ROW_BYTES // limits.MEGABYTE
    return Refused(f"the record on line {line} is longer than {most} MB; export one object a line")
