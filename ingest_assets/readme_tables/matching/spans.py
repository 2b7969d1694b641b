"""One entry for several columns, such as `Day1 - Day4` or `lat, lon`. Only a header shows that it is one."""

import re
from collections.abc import Sequence

from ingest_assets.core.columns import name_key
from ingest_assets.readme_tables.schema import Described

_ELLIPSIS = r"(?:\. ?){2,4}|\u2026"
_RANGE = re.compile(rf",? ?(?:{_ELLIPSIS}),? ?| (?:to|through|thru|until) | ?(?:-{{1,2}}|[:\u2013\u2014]) ?", re.I)
_LIST = re.compile(rf" ?, ?(?:and |& )?(?! ?(?:{_ELLIPSIS}))| (?:and|&) | ?[/;] ?")
_ELIDED = re.compile(rf", ?((?:{_ELLIPSIS})),? ?")
_IN_BRACKETS = re.compile(r"(.*)[(\[{](\d+) ?(?:[-:\u2013]|\.\.\.?|to) ?(\d+)[)\]}](.*)")
_NUMBER = re.compile(r"\d{1,9}")


def expanded(columns: list[Described], positions: list[int | None], header: Sequence[str]) -> list[Described]:
    """The columns, with each such entry replaced by those of its columns that no other entry describes."""
    free = {name_key(name) for place, name in enumerate(header) if place not in positions}
    if not free:
        return columns
    described = {name_key(column.name) for column in columns}
    result = []
    for column, place in zip(columns, positions, strict=True):
        several = column.span or (column if place is None else None)
        names = _members(several.name, header) or _members(several.other_name, header) if several else []
        if several and free.intersection(map(name_key, names)):
            others = described - {name_key(column.name)}
            fresh = [name for name in dict.fromkeys(names) if name_key(name) not in others]
            shared = {"other_name": "", "span": None, "missing_codes": column.missing_codes}
            result += [several.model_copy(update={"name": name, **shared}) for name in fresh]
            described |= set(map(name_key, fresh))
        else:
            result.append(column)
    return result


def _members(text: str, header: Sequence[str]) -> list[str]:
    """Empty unless each part of the text is a name of the header, or a range of them."""
    text = _IN_BRACKETS.sub(r"\1\2\4 - \1\3\4", _ELIDED.sub(r"\1", re.sub(r"[`*\"]", "", text[:300])))
    places = {name_key(name): place for place, name in enumerate(header)}
    parts = [
        [part.strip()] if name_key(part) in places and not _RANGE.search(part) else _range(part, header, places)
        for part in _LIST.split(text)
    ]
    names = [name for part in parts for name in part]
    return names if all(parts) and len(names) > 1 else []


def _range(text: str, header: Sequence[str], places: dict[str, int]) -> list[str]:
    # A name may hold a dash too, so each mark is tried.
    for mark in _RANGE.finditer(text):
        first, last = text[: mark.start()].strip(), text[mark.end() :].strip()
        if last.isdecimal():  # Day1-4
            last = first.rstrip("0123456789") + last
        if names := _numbered(first, last, header):
            return names
        start, end = places.get(name_key(first)), places.get(name_key(last))
        if start is not None and end is not None and start < end:
            return [first, *header[start + 1 : end], last]
    return []


def _numbered(first: str, last: str, header: Sequence[str]) -> list[str]:
    """The ends, and the header's names with a number between theirs, wherever they stand."""

    def shape(name: str) -> str:
        return name_key(_NUMBER.sub("0", name))

    def numbers(name: str) -> list[int]:
        return list(map(int, _NUMBER.findall(name)))

    low, high = numbers(first), numbers(last)
    if shape(first) != shape(last) or low >= high:
        return []
    alike = [name for name in header if shape(name) == shape(first) and low <= numbers(name) <= high]
    by_number = {tuple(numbers(name)): name for name in (first, last, *alike)}
    return [by_number[number] for number in sorted(by_number)] if alike else []
