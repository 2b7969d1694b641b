"""Telling a row of units below the header from the first row of data."""

import re
from collections.abc import Sequence

from ingest_assets.core.column_types import duckdb_type

ROWS_COMPARED = 20
_VALUE = re.compile(r"[-+<>~($€£ ]*[.,]?\d(?!/[^\W\d]|0\^).*", re.DOTALL)
_NOTHING = re.compile(r"[-.?\u2013\u2014]*|#?n[./]?[ad]\.?|nan|null|none|\\n|#.+[!?]", re.IGNORECASE)
_WORD = (
    r"[kcdmnµμuhMG]?(?:m|g|l|s|pa|w|wh|j|v|a|hz|mol|bar|b)|h|hrs?|d|min|sec|yrs?|t|ha|ft|in|mi|lbs?|oz|kt|mph|kph"
    r"|[ckfn]|deg(?:rees?)?[ _]?\w*|celsius|fahrenheit|kelvin|pp[mbt]|psu|psi|ntu|rpm|pct|percent(?:age)?|utc|gmt"
    r"|(?:kilo|centi|milli|micro)?(?:met(?:er|re)|gram|lit(?:er|re)|second|volt|watt)s?|inch(?:es)?|feet"
    r"|(?:minute|hour|day|week|month|year|tonne|ton|mile|knot|count|unit|dollar|euro|hectare)s?|usd|eur|gbp"
    r"|individuals?|number|nos?\.?|#|ratio|fraction|unitless|dimensionless"
    r"|[ymd]{2,4}(?:[-/. :t]?[ymdhs]{2,4})*|hh:mm(?::ss)?"
)
_UNIT = re.compile(
    rf"[(\[].+[)\]]|.*[%‰°º$€£²³].*|\w+ ?/ ?(?:{_WORD})\^?\d?|(?:(?:{_WORD})(?:\^?-?\d)?(?:[ ./*·]|$))+"
    rf"|(?:{_WORD}) (?:dry|wet|fresh|per|of|above|below|since|a\.?s\.?l)\b.*",
    re.IGNORECASE,
)
_LABEL = re.compile(r"#? ?[(\[]?(?:units?|uom|einheit(?:en)?|unités?|unidad(?:es)?)[)\]]?:?", re.IGNORECASE)
_LONGEST_UNIT = 30
_DASHES = ("-", "--", "\u2013", "\u2014")


def is_units_row(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether the first row has no number, and has units or types where the rows below have numbers or times."""
    cells = {field: cell.strip() for field, cell in enumerate(first) if not _NOTHING.fullmatch(cell.strip())}
    if not cells:  # a dash stands for no unit
        dashed = [field for field, cell in enumerate(first) if cell.strip() in _DASHES]
        return len(first) > 1 and any(_holds_numbers(field, below[:ROWS_COMPARED]) for field in dashed)
    # 1 is the unit of a ratio.
    if any(_VALUE.fullmatch(cell) and cell != "1" for cell in cells.values()):
        return False
    over_numbers = [cell for field, cell in cells.items() if _holds_numbers(field, below[:ROWS_COMPARED])]
    if over_numbers and (_LABEL.fullmatch(first[0].strip()) or all(map(duckdb_type, cells.values()))):
        return True
    units = sum(len(cell) <= _LONGEST_UNIT and bool(_UNIT.fullmatch(cell)) for cell in over_numbers)
    if "1" in cells.values():
        return units > max(1, len(cells) / 2)
    # A word over a column of words speaks for a row of data, so it settles a tie.
    return 0 < len(over_numbers) <= 2 * units - (len(cells) > len(over_numbers))


def _holds_numbers(field: int, rows: Sequence[Sequence[str]]) -> bool:
    values = [row[field].strip() for row in rows if field < len(row) and not _NOTHING.fullmatch(row[field].strip())]
    return 2 * sum(bool(_VALUE.fullmatch(value)) for value in values) > len(values)
