"""Counting the lines and values of flat JSON lines from their bytes, without parsing them."""

import numpy as np
from numpy.typing import NDArray

from ingest_assets.formats import bits
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.json.records import MOST_DEPTH

Codes = NDArray[np.uint8]
TAIL_BYTES = 4096


class Untidy(Exception):
    """The file needs the reader that takes it a record at a time."""


class Survey:
    """Of as much of a file as has been asked for."""

    def __init__(self, file: Delivered) -> None:
        self.lines = self.size = 0
        self.most_values = 0  # the keys whose value is not null are no more than this
        self._blocks, self._must_end = file.blocks(), False

    def extend_to(self, lines: int) -> None:
        """Raises Untidy unless each of those lines starts with its only `{`."""
        while self.lines < lines and (block := next(self._blocks, None)):
            self._add(block)

    def _add(self, block: bytes) -> None:
        tail = block[-TAIL_BYTES:]
        blank = tail[len(tail.rstrip(b" \t\r\n")) :]
        codes = np.frombuffer(block, np.uint8, len(block) - len(blank))
        starts = bits.after(bits.of_character(codes, "\n"), is_first=True)
        openings = bits.of_character(codes, "{")
        if self._must_end or not tail.endswith(b"}" + blank) or (starts != openings).any():
            raise Untidy
        blanks = bits.where(codes <= ord(" "))
        # DuckDB takes these for blanks after a record, and JSON doesn't.
        if (blanks & bits.before(bits.before(starts))).any() and (b"\f" in block or b"\v" in block):
            raise Untidy
        if b"[" in block and _most_lists_in_a_line(codes, starts) >= MOST_DEPTH:
            raise Untidy
        # Only the file's last line may lack its end, or have blank ones below it.
        self._must_end = blank not in (b"\n", b"\r\n")
        self.lines += bits.count(starts)
        self.size += len(block)
        self.most_values += _most_values(codes, blanks)


def _most_lists_in_a_line(codes: Codes, starts: bits.Bits) -> int:
    edges = np.append(bits.positions(starts), len(codes))
    return int(np.diff(bits.counts_before(bits.of_character(codes, "["), edges)).max())


def _most_values(codes: Codes, blanks: bits.Bits) -> int:
    """The colons that may end a key, less those before a null. What a string holds can only add to them."""
    quotes = bits.of_character(codes, '"')
    may_follow_key = bits.after(quotes | (blanks & bits.after(quotes | blanks, is_first=False)), is_first=False)
    # Of the values that are no string, only null has a u.
    nulls = ~quotes & bits.before(bits.of_character(codes, "u"))
    is_before_null = bits.before(nulls | (blanks & bits.before(nulls)))
    return bits.count(bits.of_character(codes, ":") & may_follow_key & ~is_before_null)
