"""Picks the layout that describes a file, and lines its columns up with the file's header."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ingest_assets.core.columns import name_key
from ingest_assets.errors import Refused
from ingest_assets.readme_tables.matching import messages
from ingest_assets.readme_tables.matching.labels import label_of
from ingest_assets.readme_tables.matching.spans import expanded
from ingest_assets.readme_tables.matching.spellings import Header, named
from ingest_assets.readme_tables.naming import file_stem
from ingest_assets.readme_tables.schema import ColumnList, Described, Likelihood, Match, Readme

_PLACEHOLDER = re.compile(r"<[^<>]*>|\{[^{}]*\}|(?<![A-Za-z])(?:YYYY|MM|DD|XX+|NN+)+(?![A-Za-z])")


@dataclass(frozen=True)
class _Candidate:
    readme: Readme
    layout: ColumnList
    columns: list[Described]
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
        return self.names_file, is_announced, shared, layout.likelihood, layout.type_count


def match(readmes: Sequence[Readme], file_name: str, header: Sequence[str]) -> Match:
    """Raises `Refused` if no layout of these READMEs describes the file."""
    chosen = _choose(list(_candidates(readmes, PurePosixPath(file_name).name, header)), header)
    readme, layout, positions = chosen.readme, chosen.layout, chosen.positions
    columns = named(chosen.columns, positions, header)
    extra = sorted(set(range(len(header))).difference(positions))
    missing = [column.name for column, place in zip(columns, positions, strict=True) if place is None]
    label = label_of(layout, [other for each in readmes for other in each.layouts])
    own_description = layout.description if label or not readme.description else ""
    return Match(
        label=label,
        title=readme.title,
        description=" ".join(dict.fromkeys(filter(None, (readme.description, own_description)))),
        columns=[column.with_codes(readme.missing_codes) for column in columns],
        positions=positions,
        extra=extra,
        warnings=messages.disagreements(missing, [header[place] for place in extra]),
        respelled=[
            f"the README's column {column.name!r} is spelled {header[place]!r} in the file"
            for column, place in zip(columns, positions, strict=True)
            if place is not None and column.name != header[place].strip()
        ],
    )


def likely_label(readmes: Sequence[Readme], file_name: str) -> str:
    """The label that `match` will give, as far as the file's name alone can tell."""
    layouts = [layout for readme in readmes for layout in readme.layouts]
    return next((label_of(layout, layouts) for layout in layouts if _names(layout, file_name)), "")


def _candidates(readmes: Sequence[Readme], file_name: str, header: Sequence[str]) -> Iterator[_Candidate]:
    indexed = Header(header)
    size = sum(bool(name.strip()) for name in header)
    for readme in readmes:
        for layout in readme.layouts:
            first_of_name = {column.name: column for column in reversed(layout.columns)}
            columns = [column for column in layout.columns if first_of_name.pop(column.name, None)]
            positions = indexed.positions(columns)
            if (all_columns := expanded(columns, positions, header)) != columns:
                columns, positions = all_columns, indexed.positions(all_columns)
            matched = len(positions) - positions.count(None)
            yield _Candidate(readme, layout, columns, positions, _names(layout, file_name), matched, size)


def _choose(candidates: list[_Candidate], header: Sequence[str]) -> _Candidate:
    schemas = [c for c in candidates if c.layout.likelihood == Likelihood.DECLARED]
    if any(schema.names_file and schema.layout.files for schema in schemas):
        candidates = [candidate for candidate in candidates if candidate.names_file]
    if fitting := [candidate for candidate in candidates if candidate.fits]:
        return max(fitting, key=lambda candidate: candidate.rank)
    near = [c for c in candidates if c.layout.likelihood == Likelihood.DECLARED]
    near += [c for c in candidates if c.layout.likelihood == Likelihood.LIKELY and (c.matched or c.layout.headed)]
    if not near:
        raise Refused(messages.no_schema(header))
    nearest = max(near, key=lambda candidate: candidate.matched)
    raise Refused(messages.too_few_match([column.name for column in nearest.columns], header))


def _names(layout: ColumnList, file_name: str) -> bool:
    """Whether the layout stands under this file's name, or a pattern like `sales_YYYY.csv` for it."""
    stem = file_stem(file_name)
    patterns = (file_stem(_PLACEHOLDER.sub("*", name)) for name in layout.files)
    is_named = name_key(stem) in (name_key(file_stem(name)) for name in (layout.label, *layout.files))
    return is_named or any(p.strip("*") and fnmatchcase(stem, p) for p in patterns if "*" in p)
