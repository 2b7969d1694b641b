"""What a sample's columns look like."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.formats.landed import Landed, landed_rows
from ingest_assets.formats.values.cells import Cell
from ingest_assets.formats.values.reader import MISSING
from ingest_assets.suggest import words

PROFILED_ROWS = 3000
_MISSING = re.compile(re.sub(r"\\x\{(\w+)\}", r"\\u\1", MISSING))


@dataclass(frozen=True)
class Profile:
    name: str
    cell: Cell
    rows: list[str | None]  # some of its values as text, row by row, with None for those that mean nothing

    @cached_property
    def values(self) -> list[str]:
        return [value for value in self.rows if value is not None]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.values)

    @property
    def filled(self) -> float:
        return len(self.values) / max(len(self.rows), 1)

    @property
    def reference(self) -> str:
        """As an expression names it."""
        return sql.identifier(self.name)

    def mostly(self, pattern: str) -> bool:
        matches = re.compile(pattern, re.DOTALL).fullmatch
        return bool(self.values) and sum(n for value, n in self.counts.items() if matches(value)) >= 0.9 * len(
            self.values
        )

    @cached_property
    def numbers(self) -> list[float]:
        """Empty unless it holds mostly numbers."""
        pattern = r"-?\d{1,30}(\.\d*)?([eE][-+]?\d\d?)?"
        return (
            sorted(float(v) for v in self.values if re.fullmatch(pattern, v, re.ASCII)) if self.mostly(pattern) else []
        )

    @property
    def is_list(self) -> bool:
        """Whether `unnest` can take it."""
        return self.mostly(r"\[.*\]|\{.*\}") or bool(self.delimiter)

    @property
    def holds_objects(self) -> bool:
        return any(re.match(r"\[?\s*\{\s*[\"']", value) for value in self.counts)

    @cached_property
    def delimiter(self) -> str | None:
        """Of a list without brackets. Unless the name says that it is one, only numbers between bars are taken so."""
        if not words.is_plural(self.name):
            return "|" if self.mostly(r"[\d|]+") and any("|" in value for value in self.counts) else None
        for mark, element in (("|", "[^|]+"), (";", "[^;]+"), (",", "[^,]+"), (" ", r"(?=[^ ]*\d)[\w-]+")):
            is_common = 10 * sum(mark in value for value in self.values) > len(self.values)
            if is_common and self.mostly(rf"(?![\[{{]){element}(?:[{mark}]{element})*"):
                return mark
        return None

    @property
    def is_flag(self) -> bool:
        return self.mostly(r"(?i)[01](\.0)?|true|false|t|f|yes|no|y|n")

    @property
    def could_be_id(self) -> bool:
        is_measure = self.mostly(r"-?\d+\.\d*[1-9]\d*") and not words.ID.intersection(words.tokens(self.name))
        return bool(self.values) and not (
            is_measure or self.mostly(r"[\[{].*|(?i:true|false)") or self.cell.is_temporal
        )

    @cached_property
    def elements(self) -> list[list[str]]:
        """Of its lists, row by row. Any other value is a list of one."""
        return [_elements(value, self.delimiter) if value else [] for value in self.rows]

    @cached_property
    def lengths(self) -> list[int]:
        return list(map(len, self.elements))


def profiles(connection: Connection, copy: Path, landed: Landed) -> list[Profile]:
    """Also names the sample's rows `sample_rows`, for questions that all of them should answer."""
    sql.define(connection, sample_rows=f"select * from ({landed_rows([copy], landed)}) where _fault is null")
    cells = [
        Cell(f"c{at}", type, name) for at, (name, type) in enumerate(zip(landed.columns, landed.types, strict=True))
    ]
    texts = (f"to_json({c.column})::varchar" if c.type.endswith("]") else c.trimmed for c in cells)
    step = max(landed.rows // PROFILED_ROWS, 1)
    rows = sql.rows(connection, f"select {', '.join(texts)} from sample_rows where hash(_line, c0) % {step} = 0")
    return [
        Profile(cell.name, cell, [None if row[at] is None or means_nothing(row[at]) else row[at] for row in rows])
        for at, cell in enumerate(cells)
    ]


@lru_cache(maxsize=4096)
def means_nothing(value: str) -> bool:
    return bool(_MISSING.fullmatch(value)) or value.lower() in ("(not set)", "undefined")


def _elements(text: str, delimiter: str | None) -> list[str]:
    if not (text.startswith("[") or re.fullmatch(r"\{[^:]*\}", text)):
        return text.split(delimiter) if delimiter else [text]
    try:
        return [str(element) for element in json.loads(text)]
    except (ValueError, RecursionError):
        return re.findall(r"[^][{}'\",\s]+", text)
