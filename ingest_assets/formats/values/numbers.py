"""Reading numbers exactly. DuckDB's casts round, and take 0x1F and 1_000, so each is guarded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.sql import let
from ingest_assets.errors import Refused
from ingest_assets.formats.values.cells import Cell, FileRows, are_few, matches

SIGN = "[-+\u2212]?"
EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
GROUP_MARKS = " \xa0\u2009\u202f'\u2019"
EITHER_WAY = SIGN + r"[1-9]\d{0,2}[.,]\d{3}"
# With an example of each. The mark of an open one may be for decimals or for thousands.
KINDS = {"whole": "1", ".": "1.1", ",": "1,1", "open.": "1.111", "open,": "1,111"}
# From here on spreadsheets show a whole number with an exponent, and save only the digits shown.
ROUNDED_FROM = 10**11
EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}


@dataclass(frozen=True)
class Notation:
    point: str = "."
    # Whether the other one of dot and comma separates thousands.
    grouped: bool = True
    # Whether every dot is as in 1.234, and was taken for a decimal mark with nothing to confirm it.
    is_assumed: bool = False

    @property
    def marks(self) -> str:
        return GROUP_MARKS + ".,".replace(self.point, "") * self.grouped

    @property
    def pattern(self) -> str:
        wholes = "|".join([r"\d+", *(rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in self.marks)])
        return rf"{SIGN}(?:(?:{wholes})(?:[{self.point}]\d*)?|[{self.point}]\d+){EXPONENT}"

    def plain(self, cell: Cell) -> str:
        """The cell as text like -1234.5e3, or NULL if it is not a number in this notation."""
        marks = sql.literal(f"\u2212{self.point}{self.marks}")
        body = f"case when {matches('_text', self.pattern)} then translate(_text, {marks}, '-.') end"
        return let("_text", cell.trimmed, body)


def settle(rows: FileRows, cell: Cell, decimal: str | None, is_whole: bool = False) -> Notation:
    """In a column of whole numbers 2.000 is as likely two thousand as two, so no dot is assumed there."""
    if decimal or cell.is_numeric:
        return Notation(decimal or ".")
    if not rows.has(_may_have_comma_point(cell)) and (
        rows.has(_is_dotted(rows, cell)) or not rows.has(f"contains({cell.written}, '.')")
    ):
        return Notation()
    total, dots, commas, open_dots, open_commas, sample = _spellings(rows, cell)
    if not commas and (dots or not (open_dots or open_commas)):
        return Notation()
    has_no_comma = not (commas or open_commas)
    if has_no_comma and not is_whole:
        return Notation(is_assumed=True)
    # One stray 1,5 must not make a column of 1.234 a thousand times larger.
    if commas and not dots and not are_few(commas, open_dots):
        return Notation(",")
    if are_few(commas + open_commas, total) and (dots > commas or not (commas or (is_whole and open_dots))):
        return Notation(".", grouped=False)
    if are_few(dots + open_dots, total) and (commas > dots or has_no_comma):
        return Notation(",", grouped=False)
    raise Refused(
        f"column {cell.name!r} has numbers like {{cell}}, and its values don't settle whether the dot "
        'or the comma marks decimals; set `decimal` to "." or "," for this dataset',
        cell=repr(sample),
        column=cell.name,
    )


def shared_point(rows: FileRows, cells: Sequence[Cell]) -> str | None:
    """The decimal mark on which a file's columns agree. It settles a column that has only numbers like 1.200."""
    texts = [cell for cell in cells if not cell.is_numeric]
    if len(texts) < 2:
        return None
    if not rows.has(" or ".join(map(_may_have_comma_point, texts))):
        return "." if rows.has(" or ".join(_is_dotted(rows, cell) for cell in texts)) else None
    counts = [_spellings(rows, cell)[1:5] for cell in texts]
    dots, commas, open_dots, open_commas = map(sum, zip(*counts, strict=True))
    if commas and not dots and not are_few(commas, open_dots):
        return ","
    return "." if dots and not commas and not are_few(dots, open_commas) else None


def _may_have_comma_point(cell: Cell) -> str:
    return f"contains({cell.written}, ',') or {cell.written} like '%.%.%'"


def _is_dotted(rows: FileRows, cell: Cell) -> str:
    """Whether the cell is a number whose dot can only mark decimals."""
    filled = rows.is_filled("_text")
    settles = f"{matches('_text', Notation().pattern)} and not {matches('_text', EITHER_WAY)} and {filled}"
    return f"case when contains({cell.written}, '.') then {let('_text', cell.trimmed, settles)} end"


def kind(text: str) -> str:
    """SQL for one of KINDS, or NULL for no number. How many there are of each is all that settles a notation."""
    dot, comma = (matches(text, Notation(point).pattern) for point in ".,")
    return (
        f"case when {matches(text, EITHER_WAY)} then if(contains({text}, ','), 'open,', 'open.') "
        f"when {dot} then if({comma}, 'whole', '.') when {comma} then ',' end"
    )


def _spellings(rows: FileRows, cell: Cell) -> tuple[Any, ...]:
    """Counts of all numbers, those with a decimal dot or comma, those like 1.234 or 1,234; and an example."""
    return rows.summary(
        cell,
        "count(_value), "
        + "".join(f"count(*) filter (_value = '{name}'), " for name in (".", ",", "open.", "open,"))
        + "coalesce("
        + ", ".join(f"min(_text) filter (_value = '{name}')" for name in ("open,", ",", "open."))
        + ")",
        kind("_text"),
    )


def identifier(cell: Cell, point: str | None) -> str:
    if cell.is_numeric:
        return _native_integer(cell)
    whole = sql.literal(rf"^([-+]?\d+)(?:[{point or '.'}]0*)?$")
    value = _unless_rounded("_id", f"try_cast(regexp_extract(_id, {whole}, 1) as bigint)")
    if not point:
        value = f"case when not {matches('_id', EITHER_WAY)} then {value} end"
    return _integer(cell, let("_id", cell.trimmed, value))


def integer(cell: Cell, notation: Notation) -> str:
    if cell.is_numeric:
        return _native_integer(cell)
    # Beyond ROUNDED_FROM an exponent must come with every digit, or be R's 1e+12.
    unrounded = f"abs(try_cast(_plain as double)) < {ROUNDED_FROM} or {_written_places('_plain')} >= 0 or " + matches(
        "_plain", r"-?\de\+\d+"
    )
    value = f"case when {unrounded} then {_unless_rounded('_plain', _exact('_plain', 'bigint', 0))} end"
    return _integer(cell, let("_plain", notation.plain(cell), value))


def double(cell: Cell, notation: Notation) -> str:
    if cell.is_numeric:
        return f"case when isfinite({cell.column}::double) then {cell.column}::double end"
    text = cell.written
    value = (
        f"case when {_is_short(text, notation, '{0,20}')} then {_with_dot(text, notation)}::double "
        f"else try_cast({notation.plain(cell)} as double) end"
    )
    return let("_double", value, "case when isfinite(_double) then _double end")


def decimal(cell: Cell, notation: Notation, type: str) -> str:
    if cell.is_numeric:
        restored = f"try_cast(_decimal as {cell.type}) = {cell.column}"
        return let("_decimal", f"try_cast({cell.column} as {type})", f"case when {restored} then _decimal end")
    _, scale, *_ = [*map(int, re.findall(r"\d+", type)), 0]
    text = cell.written
    return (
        f"case when {_is_short(text, notation, f'{{0,{scale}}}')} "
        f"then try_cast({_with_dot(text, notation)} as {type}) "
        f"else {let('_plain', notation.plain(cell), _exact('_plain', type, scale))} end"
    )


def _unless_rounded(text: str, integer: str) -> str:
    """A decimal mark shows that an integer has been through a float, which keeps only so many digits."""
    limit = EXACT_BELOW["DOUBLE"]
    is_exact = f"(_whole > -{limit} and _whole < {limit}) or not regexp_matches({text}, '[.,]')"
    return let("_whole", integer, f"case when {is_exact} then _whole end")


def _is_short(text: str, notation: Notation, places: str) -> str:
    return matches(text, rf"-?\d{{1,20}}(?:[{notation.point}]\d{places})?")


def _with_dot(text: str, notation: Notation) -> str:
    return text if notation.point == "." else f"replace({text}, ',', '.')"


def _integer(cell: Cell, otherwise: str) -> str:
    text = cell.written
    return f"case when try_cast({text} as bigint)::varchar = {text} then {text}::bigint else {otherwise} end"


def _native_integer(cell: Cell) -> str:
    value = f"try_cast({cell.column} as bigint)"
    if cell.is_integer:
        return value
    in_range = f" and abs({cell.column}) < {EXACT_BELOW[cell.type]}" if cell.is_float else ""
    return f"case when {cell.column} = trunc({cell.column}){in_range} then {value} end"


def _written_places(plain: str) -> str:
    """How far behind the decimal point the last written digit stands."""
    exponent = f"coalesce(try_cast(regexp_extract({plain}, '[eE](.+)', 1) as integer), 0)"
    return rf"(strlen(regexp_extract({plain}, '\.(\d*)', 1)) - {exponent})"


def _exact(plain: str, type: str, scale: int) -> str:
    digits = rf"regexp_replace({plain}, '[eE].*|\D', '', 'g')"
    zeros = "strlen(_digits) - strlen(rtrim(_digits, '0'))"
    fits = f"rtrim(_digits, '0') = '' or {_written_places(plain)} - ({zeros}) <= {scale}"
    # The cast wants room for the digits as they stand before the exponent is applied.
    value = f"try_cast(try_cast({plain} as decimal(38, {scale})) as {type})"
    return f"case when {let('_digits', digits, fits)} then {value} end"
