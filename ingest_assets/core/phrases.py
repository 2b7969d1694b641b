"""Counts, lists and days as messages word them."""

import re
from collections.abc import Iterable
from datetime import date

# Also the marks that change the direction of text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(items: Iterable[object], most: int = 5) -> str:
    texts = list(map(str, items))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def spans(days: Iterable[date], most: int = 5) -> str:
    """Days as ranges: `2025-01-01 to 2025-01-03, 2025-01-09`."""
    ranges: list[tuple[date, date]] = []
    for day in sorted(set(days)):
        first = ranges.pop()[0] if ranges and (day - ranges[-1][1]).days == 1 else day
        ranges.append((first, day))
    return listed((first if first == last else f"{first} to {last}" for first, last in ranges), most)


def printable(text: str) -> str:
    """Spells out control characters, as `\\x1b`, so that a terminal shows them and doesn't obey them."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))
