"""A quicker reading for files that a program wrote: bare casts, and a proof for each that it was exact."""

import re
from collections.abc import Collection

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.formats.values.cells import Cell, matches
from ingest_assets.formats.values.reader import Time, ValueReader, Wanted
from ingest_assets.formats.values.times import FIRST, ISO_DATE, LAST

_UTC_TIME = ISO_DATE + r"[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:Z| UTC)?"


class PlainReader(ValueReader):
    """Gives what ValueReader does if `is_proven` holds once all columns have been asked for."""

    def __init__(
        self, connection: sql.Connection, view: str, options: Dataset, day_time_zone: str, words: Collection[Cell]
    ) -> None:
        """`words` are the text columns that have few distinct values, all of them ASCII."""
        super().__init__(connection, view, options, day_time_zone)
        self.proofs: dict[Cell, str] = {}
        self._words, self._integers = words, set[Cell]()

    def is_proven(self, in_one_scan: bool = False) -> bool:
        """One scan is the quicker where opening the files costs more than reading them."""
        view = sql.identifier(self._rows.view)
        proofs = [f"({proof}) is not false" for proof in self.proofs.values()]
        scans = [" and ".join(proofs)] if proofs and in_one_scan else proofs
        queries = (f"select {proof}, count(*) from {view}" for proof in scans)
        return all(sql.rows(self._rows.connection, query)[0][0] for query in queries)

    def _is_plain(self, cell: Cell, proof: str, *types: str) -> bool:
        if cell.type not in types or self._options.null_values or self._options.decimal == ",":
            return False
        self.proofs[cell] = proof
        return True

    def text(self, cell: Cell) -> str:
        is_bare = matches("word", "[!-~](?:[ -~]*[!-~])?")
        words = f"select distinct {cell.column} as word from {sql.identifier(self._rows.view)}"
        proof = f"(select bool_and({is_bare}) from ({words}))"
        return cell.column if cell in self._words and self._is_plain(cell, proof, "VARCHAR") else super().text(cell)

    def id(self, cell: Cell) -> str:
        value = f"try_cast({cell.column} as bigint)"
        proof = f"bool_and({value}::varchar is not distinct from {cell.column})"
        if cell.is_packed:
            value, proof = f"{cell.column}_integer", f"count({cell.column}_odd) = 0"
        if not self._is_plain(cell, proof, "VARCHAR"):
            return super().id(cell)
        self._integers |= {cell} if cell.is_packed else set()
        return value

    def number(self, cell: Cell, type: str = "DOUBLE") -> str:
        if type == "DOUBLE" and self._is_plain(cell, _all_match(cell, r"-?\d{1,20}(?:\.\d{1,20})?"), "VARCHAR"):
            return f"try_cast({cell.column} as double)"
        return super().number(cell, type)

    def time(self, cell: Cell) -> Time:
        if {self._day_time_zone, self._options.time_zone or "UTC"} != {"UTC"} or self._options.time_format:
            return super().time(cell)
        value = f"try_cast({cell.column} as timestamp)"
        proof, is_date = f"min({cell.column}) >= {FIRST} and max({cell.column}) <= {LAST}", cell.type == "DATE"
        if cell.type == "VARCHAR":
            query = f"select {cell.column} from {sql.identifier(self._rows.view)} limit 1"
            first = next((text or "" for (text,) in sql.rows(self._rows.connection, query)), "")
            is_date = bool(re.fullmatch(ISO_DATE, first))
            if not (is_date or re.fullmatch(_UTC_TIME, first)):
                return super().time(cell)
            spelled = _all_match(cell, ISO_DATE if is_date else _UTC_TIME)
            if not is_date and "." not in first:
                # Far quicker than a pattern, and with no fraction there is no room to hide an offset.
                shape = sql.literal(re.sub(r"\d", "_", first))
                spelled = f"bool_and({cell.column} like {shape}) and min({cell.column}) >= '1'"
            proof = f"{spelled} and count({value}) = count({cell.column})"
        if not self._is_plain(cell, proof, "VARCHAR", "TIMESTAMP", "DATE"):
            return super().time(cell)
        return Time(value, f"{value}::date", f"{value} is not null" if is_date else "false")

    def is_present(self, cell: Cell) -> str:
        return f"{self.delivered(cell)} is not null" if cell in self.proofs else super().is_present(cell)

    def delivered(self, cell: Cell) -> str:
        """Naming a packed column's text would have it spelled out for every row."""
        return f"{cell.column}_integer" if cell in self._integers else cell.column

    def reason(self, cell: Cell, wanted: Wanted) -> str:
        """A proven cell is empty or has a value, so it needs no reason."""
        return "null::varchar" if cell in self.proofs else super().reason(cell, wanted)


def _all_match(cell: Cell, pattern: str) -> str:
    return f"bool_and({matches(cell.column, pattern)})"
