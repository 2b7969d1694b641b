"""Picks the layout that describes a file, and lines its columns up with the file's header."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ingest_assets.errors import Refused
from ingest_assets.names import name_key
from ingest_assets.tables.schema import Column, Layout, Likelihood, Match, Readme

_NAMES_SHOWN = 12
_MAX_COMPARISONS = 10_000
_PLACEHOLDER = re.compile(r"<[^<>]*>|\{[^{}]*\}|(?<![A-Za-z])(?:YYYY|MM|DD|XX+|NN+)+(?![A-Za-z])")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().strip()


def _unspaced(name: str) -> str:
    return re.sub(r"[\s_]", "", _folded(name))


# From the strictest to the loosest, so that `Score` and `Score%` each find their own.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str.strip, _folded, _unspaced, name_key)


@dataclass(frozen=True)
class _Candidate:
    readme: Readme
    layout: Layout
    columns: list[Column]
    positions: list[int | None]
    names_file: bool
    matched: int
    header_size: int

    @property
    def fits(self) -> bool:
        enough = 2 * self.matched >= min(len(self.columns), self.header_size)
        if self.layout.headed or self.layout.likelihood >= Likelihood.LIKELY:
            return enough and self.matched > 0
        # A list of authors shares `Name` and `Email` with many a header.
        return enough and 2 * self.matched > self.header_size

    @property
    def rank(self) -> tuple[bool, bool, float, int, int]:
        layout = self.layout
        is_announced = layout.headed or bool(layout.files and layout.likelihood == Likelihood.DECLARED)
        shared = self.matched / (len(self.columns) + self.header_size - self.matched)
        return self.names_file, is_announced, shared, layout.likelihood, _type_count(layout)


def match(readmes: Sequence[Readme], file_name: str, header: Sequence[str]) -> Match:
    """Raises `Refused` if no layout of these READMEs describes the file."""
    chosen = _choose(list(_candidates(readmes, PurePosixPath(file_name).name, header)), header)
    readme, layout, positions = chosen.readme, chosen.layout, chosen.positions
    columns = _named(chosen.columns, positions, header)
    extra = sorted(set(range(len(header))).difference(positions))
    missing = [column.name for column, place in zip(columns, positions, strict=True) if place is None]
    label = _label(layout, [other for each in readmes for other in each.layouts])
    own_description = layout.description if label or not readme.description else ""
    return Match(
        label=label,
        title=readme.title,
        description=" ".join(dict.fromkeys(filter(None, (readme.description, own_description)))),
        columns=[column.with_codes(readme.missing_codes) for column in columns],
        positions=positions,
        extra=extra,
        warnings=_warnings(missing, [header[place] for place in extra]),
        respelled=[
            f"the README's column {column.name!r} is spelled {header[place]!r} in the file"
            for column, place in zip(columns, positions, strict=True)
            if place is not None and column.name != header[place].strip()
        ],
    )


def _candidates(readmes: Sequence[Readme], file_name: str, header: Sequence[str]) -> Iterator[_Candidate]:
    indexes = [_index(header, spelling) for spelling in _SPELLINGS]
    size = sum(bool(name.strip()) for name in header)
    for readme in readmes:
        for layout in readme.layouts:
            first_of_name = {column.name: column for column in reversed(layout.columns)}
            columns = [column for column in layout.columns if first_of_name.pop(column.name, None)]
            positions = _positions(columns, indexes)
            matched = len(positions) - positions.count(None)
            yield _Candidate(readme, layout, columns, positions, _names(layout, file_name), matched, size)


def _choose(candidates: list[_Candidate], header: Sequence[str]) -> _Candidate:
    schemas = [c for c in candidates if c.layout.likelihood == Likelihood.DECLARED]
    if any(schema.names_file and schema.layout.files for schema in schemas):
        candidates = [candidate for candidate in candidates if candidate.names_file]
    if fitting := [candidate for candidate in candidates if candidate.fits]:
        return max(fitting, key=lambda candidate: candidate.rank)
    near = [
        c
        for c in candidates
        if c.layout.likelihood >= (Likelihood.LIKELY if c.matched else Likelihood.DECLARED)
    ]
    if not near:
        raise Refused(
            "no schema in the README: looked under headings like Schema, Table Structure, Data Structure, Columns, "
            "Fields, Variables and Data Dictionary, and for any list or table of the header's names; "
            f"paste this into the README and set the types:\n{_schema_block(header)}"
        )
    nearest = max(near, key=lambda candidate: candidate.matched)
    raise Refused(
        f"fewer than half the column names match the README: the file has {_listed(header)}, and the README has "
        f"{_listed([column.name for column in nearest.columns])}; correct one of them, or describe the file "
        "under a heading with its name"
    )


def _index(names: Sequence[str], spelling: Callable[[str], str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(names):
        if name.strip():
            places[spelling(name)].append(place)
    return places


def _positions(columns: list[Column], indexes: list[dict[str, list[int]]]) -> list[int | None]:
    found: dict[int, int] = {}
    taken: set[int] = set()
    for spelling, index in zip(_SPELLINGS, indexes, strict=True):
        for names in ([column.name for column in columns], [column.other_name for column in columns]):
            for key, numbers in _index(names, spelling).items():
                wanting = [number for number in numbers if number not in found]
                free = [place for place in index.get(key, ()) if place not in taken]
                # Where a loose spelling fits two columns, a guess could swap their values.
                if len(wanting) == 1 and free and (len(free) == 1 or spelling is str.strip):
                    found[wanting[0]] = free[0]
                    taken.add(free[0])
    return [found.get(number) for number in range(len(columns))]


def _names(layout: Layout, file_name: str) -> bool:
    """Whether the layout stands under this file's name, or a pattern like `sales_YYYY.csv` for it."""
    stem = _stem(file_name)
    patterns = (_stem(_PLACEHOLDER.sub("*", name)) for name in layout.files)
    is_named = name_key(stem) in (name_key(_stem(name)) for name in (layout.label, *layout.files))
    return is_named or any(p.strip("*") and fnmatchcase(stem, p) for p in patterns if "*" in p)


def _stem(file_name: str) -> str:
    return re.sub(r"(?:\.(?:csv|tsv|txt|tab|dat|xlsx?|parquet|gz|zip)){1,3}$", "", file_name.lower())


def _named(columns: list[Column], positions: list[int | None], header: Sequence[str]) -> list[Column]:
    """Gives each column the README's spelling that the header bears out, numbered if SQL would see a repeat."""
    names = []
    for column, place in zip(columns, positions, strict=True):
        given, other = "" if place is None else header[place], column.other_name
        is_other = other and given and (given == other or name_key(given) != name_key(column.name))
        names.append(other if is_other else column.name)
    reserved, used = {name.casefold() for name in names}, set[str]()
    named = []
    for column, name in zip(columns, names, strict=True):
        unique, number = name, 1
        while unique.casefold() in used or (number > 1 and unique.casefold() in reserved):
            number += 1
            unique = f"{name}_{number}"
        used.add(unique.casefold())
        named.append(column.model_copy(update={"name": unique, "other_name": ""}))
    return named


def _label(chosen: Layout, layouts: list[Layout]) -> str:
    """Layouts that differ never share a label, and so at most one has none."""
    top = max(layout.likelihood for layout in layouts)
    names = {column.name for column in chosen.columns}

    def is_part(layout: Layout) -> bool:
        """The same layout, one of its groups, or a mere list of its names."""
        own = {column.name for column in layout.columns}
        is_summary = own == names and not layout.files and not _type_count(layout) and _type_count(chosen) > 0
        return _shape(layout) == _shape(chosen) or is_summary or (chosen.joined and own < names)

    rivals = [
        layout for layout in layouts if layout.likelihood == top and (not layout.joined or layout is chosen)
    ]
    if all(map(is_part, rivals)):
        return ""
    firsts = {_shape(layout): layout for layout in reversed(layouts)}
    first = firsts[_shape(chosen)]
    label = first.label or first.columns[0].name
    namesakes = [
        layout
        for layout in sorted(layouts, key=lambda layout: -layout.likelihood)
        if firsts[_shape(layout)] is layout
        and name_key(layout.label or layout.columns[0].name) == name_key(label)
    ]
    number = namesakes.index(first) + 1
    return _stem(label) + f" {number}" if number > 1 else label


def _shape(layout: Layout) -> tuple[tuple[str, str | None], ...]:
    return tuple((column.name, column.type) for column in layout.columns)


def _type_count(layout: Layout) -> int:
    return sum(bool(column.type) for column in layout.columns)


def _warnings(missing: list[str], extra: list[str]) -> list[str]:
    def nearest(name: str, others: list[str], side: str) -> str:
        if len(missing) * len(extra) > _MAX_COMPARISONS:
            return ""
        spellings = {other.casefold()[:100]: other for other in others}
        close = difflib.get_close_matches(name.casefold()[:100], spellings, n=1, cutoff=0.35)
        return f" (nearest in the {side}: {spellings[close[0]]!r})" if close else ""

    return [
        *(
            f"column {name!r} is in the README but not in the file{nearest(name, extra, 'file')}"
            for name in missing
        ),
        *(
            f"column {name!r} is in the file but not in the README{nearest(name, missing, 'README')}"
            for name in extra
        ),
    ]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name[:80]) for name in names[:_NAMES_SHOWN]) + more


def _schema_block(header: Sequence[str]) -> str:
    lines = ["## Schema", ""]
    for name in filter(None, (" ".join(name.split()) for name in header)):
        ticks = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
        padding = " " * ("`" in name)
        lines.append(f"- {ticks}{padding}{name}{padding}{ticks} (string):")
    return "\n".join(lines)
