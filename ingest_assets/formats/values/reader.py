"""The typed readings of one file's cells, with its missing-value codes and zones applied."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal
from unicodedata import normalize

from ingest_assets.core import sql, zones
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.ids import SPACES
from ingest_assets.core.sql import let
from ingest_assets.formats.values import numbers, times
from ingest_assets.formats.values.abbreviations import Abbreviations
from ingest_assets.formats.values.cells import Cell, FileRows, matches

Wanted = Literal["integer", "number", "boolean", "time", "date"]

MISSING = r"(?i)n\.?a\.?|#?n/a|<na>|-?nan|nat|\(?null\)?|none|nil|\\n|[-.?\x{2013}\x{2014}]|--|\.\.\.?"
TRUE, FALSE = r"(?i)true|t|yes|y|1(?:[.,]00?)?", r"(?i)false|f|no|n|0(?:[.,]00?)?"
SPREADSHEET_ERROR = r"#[\pL/0_ ]+[!?]|#{3,}|Err:\d+"
OTHERWISE: dict[Wanted, str] = {
    "integer": "not an integer",
    "number": "not a number",
    "boolean": "not a boolean; use true/false, yes/no or 1/0",
    "time": "not a time; set `time_format` if it is one",
    "date": "not a date; set `time_format` if it is one",
}


@dataclass(frozen=True)
class Time:
    instant: str  # the UTC TIMESTAMP
    day: str  # its DATE in day_time_zone
    is_date: str  # whether the cell was a bare date


class ValueReader:
    """Gives SQL over the columns of `view`, a view of one landed file, which it scans where a
    column's spelling has to be settled. It raises Refused where the column leaves that open."""

    def __init__(
        self,
        connection: sql.Connection,
        view: str,
        options: Dataset,
        day_time_zone: str,
        null_values: Iterable[str] = (),
    ) -> None:
        codes = {normalize("NFC", code.strip(SPACES)) for code in (*options.null_values, *null_values)}
        self._codes = tuple(sorted(codes - {""}))
        self._numeric_codes = ", ".join(
            code.replace(",", ".") if options.decimal == "," else code
            for code in self._codes
            if re.fullmatch(rf"[-+]?[0-9]{{1,19}}(?:[.{options.decimal or ''}][0-9]{{1,9}})?", code)
        )
        self._options = options
        self._day_time_zone = day_time_zone
        rows = self._rows = FileRows(connection, view, self._codes)
        self._notation = cache(lambda cell, is_whole=False: numbers.settle(rows, cell, options.decimal, is_whole))
        known = self._abbreviations = Abbreviations(options.time_zone or day_time_zone)
        self._reading = cache(lambda cell: self._uncoded(cell, times.read(rows, cell, options.time_format, known)))

    def shared_point(self, cells: Sequence[Cell]) -> str | None:
        """The `decimal` setting, or else the one that these columns imply together."""
        return self._options.decimal or numbers.shared_point(self._rows, cells)

    def assumes_point(self, cell: Cell) -> bool:
        """Whether `number` took the dot in 1.234 for a decimal mark, with nothing to confirm it."""
        return self._notation(cell).is_assumed

    def delivered(self, cell: Cell) -> str:
        return cell.column

    def text(self, cell: Cell) -> str:
        return self._uncoded(cell, f"nfc_normalize({cell.trimmed})")

    def lowered(self, cell: Cell) -> str:
        return f"lower({self.text(cell)})"

    def key(self, cell: Cell, *markers: str) -> str:
        """Text that rows are grouped by. A word for NULL would join them all, so it is NULL, and so are `markers`."""
        is_missing = matches(cell.trimmed, "|".join([MISSING, "undefined", r"\(not set\)", *markers]))
        is_long = f"strlen({cell.written}) > 16"
        return f"case when if({is_long}, true, not {is_missing}) then {self.text(cell)} end"

    def is_present(self, cell: Cell) -> str:
        """False where a cell that gave no value was meant to be empty."""
        if self._is_native(cell):
            return f"({cell.column} is not null)"
        present = f"not {matches('_text', MISSING)}"
        if self._numeric_codes:
            number = "try_cast(replace(_text, ',', '.') as double)"
            present += f" and coalesce({number} not in ({self._numeric_codes}), true)"
        return f"coalesce({let('_text', self.text(cell), present)}, false)"

    def _is_native(self, cell: Cell) -> bool:
        """Such a cell is NULL or a number. The SQL for any other takes longer to plan than most files to read."""
        return cell.type in ("BIGINT", "INTEGER") and not self._codes

    def id(self, cell: Cell) -> str:
        return self._uncoded_number(cell, numbers.identifier(cell, self._options.decimal))

    def integer(self, cell: Cell) -> str:
        return self._uncoded_number(cell, numbers.integer(cell, self._notation(cell, is_whole=True)))

    def number(self, cell: Cell, type: str = "DOUBLE") -> str:
        if type == "DOUBLE":
            return self._uncoded_number(cell, numbers.double(cell, self._notation(cell)))
        return self._uncoded_number(cell, numbers.decimal(cell, self._notation(cell), type))

    def boolean(self, cell: Cell) -> str:
        if cell.type == "BOOLEAN":
            value = cell.column
        elif cell.is_numeric:
            value = f"case when {cell.column} in (0, 1) then {cell.column} = 1 end"
        else:
            words = f"case when {matches('_text', FALSE)} then false when {matches('_text', TRUE)} then true end"
            value = let("_text", cell.trimmed, words)
        return self._uncoded(cell, value)

    def time(self, cell: Cell) -> Time:
        day_zone, zone = self._day_time_zone, self._options.time_zone or self._day_time_zone
        local = zones.to_utc(zone, "_read.clock")
        if zone != day_zone:
            local = f"case when _read.is_date then {zones.to_utc(day_zone, '_read.clock')} else {local} end"
        shifted = "make_timestamp(epoch_us(_read.clock) - _read.east * 60000000::bigint)"
        instant = let("_read", self._reading(cell), f"if(_read.east is null, {local}, {shifted})")
        is_date = let("_read", self._reading(cell), "_read.clock is not null and _read.is_date")
        return Time(instant, zones.day_of(day_zone, instant), is_date)

    def date(self, cell: Cell) -> str:
        return f"({self._reading(cell)}).clock::date"

    def has_times_of_day(self, cell: Cell) -> bool:
        """Whether `date` leaves off a time other than midnight."""
        is_timed = f"({self._reading(cell)}).clock::time <> time '00:00'"
        return self._rows.has(f"case when {cell.written} not like '____-__-__' then {is_timed} end")

    def reason(self, cell: Cell, wanted: Wanted) -> str:
        """Why a cell gave no value."""
        if wanted == "integer" and self._is_native(cell):
            return "null::varchar"
        causes = {SPREADSHEET_ERROR: "spreadsheet error"}
        if wanted == "integer" and cell.is_float:
            causes[r"-?\d+\.0|.*e\+\d+"] = "too large for a float to hold exactly; export it as an integer"
        elif wanted == "integer":
            causes[r"-?\d(?:[.,]\d+)?[eE]\+?[1-9]\d"] = "rounded by a spreadsheet; export it as text"
            causes[r"[-+]?\d{16,}[.,]0*"] = "has been through a float, which rounds it; export it as an integer"
            causes[r"[-+]?\d{19,}"] = "not an integer of 64 bits"
            if not self._options.decimal:
                causes[numbers.EITHER_WAY] = "not an integer as written; `decimal` says if its mark is for thousands"
        elif wanted == "number":
            causes[r"[-+]?[\d.,]+ ?%"] = "a percentage; export it as a plain number, or type the column as text"
            causes[r"[-+]?\d*\.?\d+"] = "a number that doesn't fit the column's digits or decimal mark"
            causes[r"[-+]?\d[\d.]*,[\d.,]+"] = "not a number as this column writes them; see `decimal`"
        elif wanted in ("time", "date"):
            causes |= self._time_causes(wanted)
        cases = (f"when {matches('_text', form)} then {sql.literal(cause)}" for form, cause in causes.items())
        return let("_text", cell.trimmed, f"case {' '.join(cases)} else {sql.literal(OTHERWISE[wanted])} end")

    def _time_causes(self, wanted: Wanted) -> dict[str, str]:
        time_format, known = self._options.time_format, self._abbreviations
        otherwise = f"not a {wanted} in `time_format` {time_format!r}" if time_format else OTHERWISE[wanted]
        causes = {known.with_known: otherwise}
        if not time_format or "%Z" in time_format:
            causes[known.with_any] = f"{known.zone} has no such abbreviation; set `time_zone` to the zone that has"
        if not time_format:
            causes[times.LIKELY_SERIAL] = 'a number; set `time_format` to "excel" if it is a spreadsheet\'s day number'
        return causes | {".*": otherwise}

    def _uncoded(self, cell: Cell, value: str) -> str:
        """The value, unless the cell is one of the codes for a missing one."""
        if cell.is_numeric:
            codes, delivered = self._numeric_codes, cell.column
        elif cell.is_temporal:
            dates = (code for code in self._codes if re.match(r"\d{4}-", code))
            codes = ", ".join(f"try_cast({sql.literal(code)} as {cell.type})" for code in dates)
            delivered = cell.column
        else:
            codes, delivered = ", ".join(map(sql.literal, self._codes)), f"nfc_normalize({cell.trimmed})"
        return f"(case when {delivered} in ({codes}) then null else {value} end)" if codes else f"({value})"

    def _uncoded_number(self, cell: Cell, value: str) -> str:
        if self._numeric_codes and not cell.is_numeric:
            value = let("_number", value, f"case when _number not in ({self._numeric_codes}) then _number end")
        return self._uncoded(cell, value)
