"""How a line is split into cells: its delimiter, its quote, and what escapes a quote."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from ingest_assets.core.datasets import Dataset

QUOTE = '"'


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = QUOTE  # empty if no value is quoted
    escape: str = ""  # empty if a quote is escaped only by doubling it

    @classmethod
    def of(cls, delimiter: str, options: Dataset) -> "Dialect":
        quote = QUOTE if options.quote is None else options.quote
        return cls(delimiter, quote, "" if options.escape in (None, quote) else str(options.escape))

    def split(self, first: str, more: Iterator[str]) -> list[str]:
        """The cells of the record that starts on this line. Raises csv.Error unless its quotes enclose whole cells."""
        if len(self.delimiter) > 1 or self.escape:
            return self._split_by_pattern(first, more)
        delimiter, quote = self.delimiter, self.quote
        # As people type it: a, "b, c"
        is_padded = f" {quote}" in first and f"{delimiter} {quote}" in delimiter + self._quoted.sub(quote, first)
        reader = csv.reader(
            chain([first], more),
            delimiter=delimiter,
            quotechar=quote,
            strict=True,
            skipinitialspace=is_padded and delimiter != " ",
        )
        return next(reader)

    def split_loosely(self, line: str) -> list[str]:
        """Quotes that don't enclose a whole cell stay in it as text, where the csv module would drop them."""
        end, quote = re.escape(self.delimiter), re.escape(self.quote)
        pattern = f" *+{quote}({self._inside.pattern}){quote} *{end}|({self._bare.pattern}){end}"
        cells = re.findall(pattern, line.rstrip("\r\n") + self.delimiter, re.DOTALL)
        return [self._unescaped(quoted) or bare for quoted, bare in cells]

    def _split_by_pattern(self, line: str, more: Iterator[str]) -> list[str]:
        """The csv module takes no long delimiter, and would drop the backslash of C:\\temp."""
        cells, at, quote = [], 0, self.quote
        while True:
            if quote and line.startswith(quote, at):
                pieces = [_matched(self._inside, line, at + 1)]
                at += 1 + len(pieces[0])
                while not line.startswith(quote, at):
                    if not (line := next(more, "")):
                        raise csv.Error
                    pieces.append(_matched(self._inside, line, 0))
                    at = len(pieces[-1])
                cells.append(self._unescaped("".join(pieces)))
                at += 1
            else:
                bare = _matched(self._bare, line, at)
                while not quote and bare.endswith(("\n", "\r")) and (following := next(more, "")):
                    line += following
                    bare += _matched(self._bare, line, at + len(bare))
                at += len(bare)
                cells.append(bare.replace(self.escape + quote, quote) if quote else self._unescaped(bare))
            if not line.startswith(self.delimiter, at):
                if line[at:].strip("\r\n"):
                    raise csv.Error
                return cells
            at += len(self.delimiter)

    def _unescaped(self, text: str) -> str:
        return self._escaped.sub(lambda found: found[0][1:], text)

    @cached_property
    def _escaped(self) -> re.Pattern[str]:
        """Before anything else the escape is text, so paths and \\N stay as they are."""
        special = [self.quote] if self.quote else [self.delimiter, "\r", "\n"]
        pairs = [self.escape + each for each in (*special, self.escape) if self.escape]
        return re.compile("|".join(map(re.escape, filter(None, [*pairs, 2 * self.quote]))))

    @cached_property
    def _quoted(self) -> re.Pattern[str]:
        return re.compile("{0}[^{0}]*{0}".format(re.escape(self.quote)))

    @cached_property
    def _inside(self) -> re.Pattern[str]:
        quote, escape = re.escape(self.quote), re.escape(self.escape)
        return re.compile(f"(?:[^{quote}{escape}]++|{quote}{quote}{f'|{escape}.?' if escape else ''})*+", re.DOTALL)

    @cached_property
    def _bare(self) -> re.Pattern[str]:
        # With no quotes to protect a delimiter or a line end, the escape does.
        escaped = "" if self.quote else rf"{re.escape(self.escape)}\r\n|{self._escaped.pattern}|"
        return re.compile(rf"(?:{escaped}(?!{re.escape(self.delimiter)})[^\r\n])*+")


def _matched(pattern: re.Pattern[str], text: str, start: int) -> str:
    found = pattern.match(text, start)
    return found[0] if found else ""
