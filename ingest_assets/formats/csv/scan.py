"""Where a block's records end, and which of them any CSV parser reads alike, found 64 bytes at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ingest_assets.formats.csv.dialect import Dialect

Bits = NDArray[np.uint64]  # one for each byte of the block
Numbers = NDArray[np.int64]
ONE, LAST = np.uint64(1), np.uint64(63)
FIRST_WORDS = 512


class Run(NamedTuple):
    """Whole records, one after another. Each array has an entry for every record's start, and one for their end."""

    offsets: Numbers
    lines: Numbers  # from 0
    suspects: Numbers  # the records whose quotes hold a line break and a row's worth of delimiters


def is_scannable(dialect: Dialect) -> bool:
    return len(dialect.delimiter.encode()) == 1 and dialect.quote.isascii() and not dialect.escape


class Scan:
    """Takes a block that starts with a record."""

    def __init__(self, block: bytes, dialect: Dialect) -> None:
        self._codes = np.frombuffer(block, np.uint8)
        self._delimiters, self._line_ends = self._where(dialect.delimiter), self._where("\n")
        edges = self._delimiters | self._line_ends
        if b"\r" in block:
            returns = self._where("\r")
            edges |= returns
            self._line_ends |= returns & ~_before(self._line_ends)
        self._quoted = self._strays = np.zeros_like(edges)
        if dialect.quote and dialect.quote.encode() in block:
            quotes = self._where(dialect.quote)
            # If none can open a value, as in 12" nail, they are all text.
            if (quotes & _after(edges | self._where(" "), is_first=True)).any():
                self._quoted = _between(quotes)
                sound = (self._quoted & _after(edges | quotes, is_first=True)) | (
                    ~self._quoted & _before(edges | quotes)
                )
                self._strays = quotes & ~sound
            if b"\\" in block:
                self._strays = self._strays | (quotes & _after(self._where("\\"), is_first=False))

    @property
    def line_ends(self) -> int:
        return _count(self._line_ends)

    def seems_tidy(self, fields: int) -> bool:
        """Whether each line is one whole record. Where stray quotes abound, only a parser can tell."""
        if self._strays.any():
            return bool(self._strays[:FIRST_WORDS].any())
        has_all_fields = _count(self._delimiters & ~self._quoted) == self.line_ends * (fields - 1)
        return has_all_fields and not (self._line_ends & self._quoted).any()

    def leading_run(self, fields: int) -> Run:
        """The records up to the first with other than that many fields, a stray quote, or next to no text."""
        offsets = np.concatenate([[0], _positions(self._line_ends & ~self._quoted) + 1])
        is_odd = np.diff(_counts_before(self._delimiters & ~self._quoted, offsets)) != fields - 1
        is_odd |= np.diff(offsets) <= fields + 1
        if self._strays.any():
            is_odd |= np.diff(_counts_before(self._strays, offsets)) > 0
        if is_odd.any():
            offsets = offsets[: is_odd.argmax() + 1]
        if not (self._line_ends & self._quoted).any():
            return Run(offsets, np.arange(len(offsets)), offsets[:0])
        lines = _counts_before(self._line_ends, offsets)
        hidden = np.diff(_counts_before(self._delimiters & self._quoted, offsets))
        return Run(offsets, lines, np.flatnonzero((np.diff(lines) > 1) & (hidden >= fields - 1)))

    def _where(self, character: str) -> Bits:
        # With a spare word, so that the end of the block has a place too.
        bits = np.zeros(len(self._codes) // 64 + 1, "<u8")
        packed = np.packbits(self._codes == ord(character), bitorder="little")
        bits.view(np.uint8)[: len(packed)] = packed
        return bits


def _after(bits: Bits, is_first: bool) -> Bits:
    moved = bits << ONE
    moved[1:] |= bits[:-1] >> LAST
    moved[0] |= np.uint64(is_first)
    return moved


def _before(bits: Bits) -> Bits:
    moved = bits >> ONE
    moved[:-1] |= bits[1:] << LAST
    return moved


def _between(quotes: Bits) -> Bits:
    """Set from each odd quote up to the next: a running XOR, within each word and then across them."""
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << np.uint64(shift)
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> LAST)
    return inside


def _count(bits: Bits) -> int:
    return int(np.bitwise_count(bits).sum())


def _positions(bits: Bits) -> Numbers:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(np.bool_))


def _counts_before(bits: Bits, offsets: Numbers) -> Numbers:
    words = offsets >> 6
    through_word = np.cumsum(np.bitwise_count(bits), dtype=np.int64)[words]
    counts: Numbers = through_word - np.bitwise_count(bits[words] >> (offsets & 63).astype(np.uint64))
    return counts
