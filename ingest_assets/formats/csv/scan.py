"""Where a block's records end, and which of them any CSV parser reads alike, found 64 bytes at a time."""

from typing import NamedTuple

import numpy as np

from ingest_assets.formats import bits
from ingest_assets.formats.bits import Numbers
from ingest_assets.formats.csv.dialect import Dialect


class Run(NamedTuple):
    """Whole records, one after another. Each array has an entry for every record's start, and one for their end."""

    offsets: Numbers
    lines: Numbers  # from 0
    suspects: Numbers  # the records whose quotes hold a line break and a row's worth of delimiters


def is_scannable(dialect: Dialect) -> bool:
    return len(dialect.delimiter.encode()) == 1 and (dialect.quote + dialect.escape).isascii()


class Scan:
    """Takes a block that starts with a record."""

    def __init__(self, block: bytes, dialect: Dialect) -> None:
        self._codes = np.frombuffer(block, np.uint8)
        self._delimiters, self._line_ends = self._where(dialect.delimiter), self._where("\n")
        edges = self._delimiters | self._line_ends
        if b"\r" in block:
            returns = self._where("\r")
            edges |= returns
            self._line_ends |= returns & ~bits.before(self._line_ends)
        self._quoted = self._strays = np.zeros_like(edges)
        if dialect.quote and dialect.quote.encode() in block:
            quotes = self._where(dialect.quote)
            # If none can open a value, as in 12" nail, they are all text.
            if (quotes & bits.after(edges | self._where(" "), is_first=True)).any():
                self._quoted = bits.between(quotes)
                sound = (self._quoted & bits.after(edges | quotes, is_first=True)) | (
                    ~self._quoted & bits.before(edges | quotes)
                )
                self._strays = quotes & ~sound
            if b"\\" in block:
                self._strays = self._strays | (quotes & bits.after(self._where("\\"), is_first=False))
        if dialect.escape and dialect.escape.encode() in block:
            self._strays = self._strays | self._where(dialect.escape)

    def leading_run(self, fields: int) -> Run:
        """The records up to the first with another number of fields, a stray quote, an escape or next to no text."""
        offsets = np.concatenate([[0], bits.positions(self._line_ends & ~self._quoted) + 1])
        is_odd = np.diff(bits.counts_before(self._delimiters & ~self._quoted, offsets)) != fields - 1
        is_odd |= np.diff(offsets) <= fields + 1
        if self._strays.any():
            is_odd |= np.diff(bits.counts_before(self._strays, offsets)) > 0
        if is_odd.any():
            offsets = offsets[: is_odd.argmax() + 1]
        if not (self._line_ends & self._quoted).any():
            return Run(offsets, np.arange(len(offsets)), offsets[:0])
        lines = bits.counts_before(self._line_ends, offsets)
        hidden = np.diff(bits.counts_before(self._delimiters & self._quoted, offsets))
        return Run(offsets, lines, np.flatnonzero((np.diff(lines) > 1) & (hidden >= fields - 1)))

    def _where(self, character: str) -> bits.Bits:
        return bits.of_character(self._codes, character)
