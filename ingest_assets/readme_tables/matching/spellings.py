"""Pairs a README's column names with a header's."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from ingest_assets.core.columns import name_key
from ingest_assets.readme_tables.schema import Described


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _unspaced(name: str) -> str:
    return re.sub(r"[\s_]", "", _folded(name))


# From the strictest to the loosest, so that `Score` and `Score%` each find their own.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str.strip, _folded, _unspaced, name_key)


class Header:
    def __init__(self, names: Sequence[str]) -> None:
        self._indexes = {spelling: _index(names, spelling) for spelling in _SPELLINGS}

    def positions(self, columns: list[Described]) -> list[int | None]:
        found: dict[int, int] = {}
        taken: set[int] = set()
        for spelling, index in self._indexes.items():
            for names in ([column.name for column in columns], [column.other_name for column in columns]):
                for key, numbers in _index(names, spelling).items():
                    wanting = [number for number in numbers if number not in found]
                    free = [place for place in index.get(key, ()) if place not in taken]
                    # Where a loose spelling fits two columns, a guess could swap their values.
                    if len(wanting) == 1 and free and (len(free) == 1 or spelling is str.strip):
                        found[wanting[0]] = free[0]
                        taken.add(free[0])
        return [found.get(number) for number in range(len(columns))]


def named(columns: list[Described], positions: list[int | None], header: Sequence[str]) -> list[Described]:
    """The columns in the README's spelling that the header bears out, numbered where SQL sees a repeat."""
    names = [
        column.name if place is None else _borne_out(column, header[place])
        for column, place in zip(columns, positions, strict=True)
    ]
    taken = {name.casefold() for name in names}
    uses = Counter[str]()
    for index, name in enumerate(names):
        key = name.casefold()
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in taken:
                uses[key] += 1
            names[index] = f"{name}_{uses[key]}"
    settled = {"other_name": "", "span": None}
    return [column.model_copy(update={"name": name, **settled}) for column, name in zip(columns, names, strict=True)]


def _borne_out(column: Described, given: str) -> str:
    is_other = given == column.other_name or name_key(given) != name_key(column.name)
    return column.other_name if is_other and column.other_name else column.name


def _index(names: Sequence[str], spelling: Callable[[str], str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(names):
        if name.strip():
            places[spelling(name)].append(place)
    return places
