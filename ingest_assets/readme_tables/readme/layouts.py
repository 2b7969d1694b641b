"""Turns a README's lists into layouts, and judges how likely each is to describe columns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ingest_assets.core.columns import name_key
from ingest_assets.readme_tables.readme.entries import ColumnNote, described_type, read_name
from ingest_assets.readme_tables.readme.grids import add_detail, role
from ingest_assets.readme_tables.readme.missing_codes import mentioned_codes
from ingest_assets.readme_tables.readme.prose import Prose
from ingest_assets.readme_tables.readme.sections import Section
from ingest_assets.readme_tables.schema import ColumnList, Described, Likelihood

# Names in lists of people, sources, files and value codes.
_NOT_A_COLUMN = re.compile(
    r"Authors?|Name|E-?mail|Institution|Address|ORCID|Contact|Sources?|Licen[sc]e|Version|Date|Title|DOI|URL"
    r"|Description|Format|Size|Rows|Encoding|Delimiter|Citation|Created|Updated|Last updated|Keywords"
    r"|[-\d.]+|[A-Z]|.*/|[\u2500-\u257f].*|.*\.(?:R|Rmd|py|ipynb|sh|md|pdf|zip|json|png)"
)
_EMPHASIS = re.compile(r"^(_{1,2})(.+?):?\1$")
_EVERYDAY_WORD = re.compile(r" ?(?:Date|Number|Text|Category|Timestamp)\.?")
_MAX_CODES = 50


def layouts_and_codes(section: Section, prose: Prose) -> tuple[list[ColumnList], list[str]]:
    """A section's layouts, and its missing-data codes if it has no layout to give them to."""
    layouts = list(_own_layouts(section, prose))
    codes = list(section.missing_codes)
    for child in section.children:
        nested, unclaimed = layouts_and_codes(child, prose)
        layouts += nested
        # One file's codes say nothing of the next file.
        if child.files == section.files or sum(bool(other.files) for other in section.children[:50]) == 1:
            codes += unclaimed
    codes = list(dict.fromkeys(codes))[:_MAX_CODES]
    if section.announces:
        layouts += _joined(section, layouts)
    if section.files and section.parent and section.files != section.parent.files:
        layouts = _for_file(layouts, prose.plain(" ".join(section.prose)[:2000]))
    if section.parent and codes and any(layout.likelihood >= Likelihood.LIKELY for layout in layouts):
        return [_with_codes(layout, codes, section) for layout in layouts], []
    return layouts, codes


def _own_layouts(section: Section, prose: Prose) -> Iterator[ColumnList]:
    # `Data Structure` may open with a list of facts, and have `Columns` under it.
    announces = section.announces and not any(child.announces and child.lists for child in section.children)
    longest = max(section.lists.values(), key=len, default=None)
    for style, entries in section.lists.items():
        if columns := _columns(_from_records(entries), prose):
            is_announced = (announces and entries is longest) or style.startswith("dictionary")
            yield ColumnList(
                label=section.label,
                columns=columns,
                files=section.files,
                headed=section.headed,
                likelihood=_likelihood(columns, is_announced, section.aside),
            )


def _from_records(entries: list[ColumnNote]) -> list[ColumnNote]:
    """Reads `Name: depth`, `Type: numeric`, `Name: site`... as columns. Other lists stay as they are."""
    if len(entries) < 2 or role(first := entries[0].name) != "name":
        return entries
    if all(entry.name == first for entry in entries):  # As in YAML, where the details are nested.
        parts = ((entry, entry.description.partition(" ")) for entry in entries)
        return [replace(entry, name=name, description=rest) for entry, (name, _, rest) in parts]
    details = {role(entry.name) for entry in entries[1:4]}
    if sum(entry.name == first for entry in entries) < 2 or not details & {"type", "description"}:
        return entries
    records: list[ColumnNote] = []
    for entry in entries:
        if entry.name == first:
            records.append(read_name(entry.description))
        else:
            add_detail(records[-1], role(entry.name), entry.description)
    return records


def _columns(entries: list[ColumnNote], prose: Prose) -> list[Described]:
    # Among described names, `All weights are in grams` is a remark.
    has_remarks = 2 * sum(bool(entry.separator) for entry in entries) > len(entries)
    entries = [entry for entry in entries if entry.name and not (has_remarks and _is_remark(entry))]
    # One name may really be `_id_`, and one description just `Date`. If most are so, it is the style.
    emphasised = prose.markdown and len(entries) > 1 and all(_EMPHASIS.fullmatch(e.name) for e in entries)
    described = [described_type(entry.description.strip()) for entry in entries]
    stating = [entry for entry, (type_name, _) in zip(entries, described, strict=True) if type_name]
    types_are_described = len(stating) >= max(2, len(entries) / 2) and not all(
        _EVERYDAY_WORD.fullmatch(entry.description) for entry in stating
    )
    uses = Counter(entry.name for entry in entries)
    columns = []
    for entry, type_and_rest in zip(entries, described, strict=True):
        is_described = types_are_described and not entry.type
        type_name, description = type_and_rest if is_described else (entry.type, entry.description)
        name, other_name = entry.name, entry.other_name
        if uses[name] > 1 and len(other_name) > len(name):
            name, other_name = other_name, ""
        columns.append(
            Described(
                name=_EMPHASIS.sub(r"\2", name) if emphasised and name == entry.name else name,
                type=type_name,
                description=prose.plain(description),
                missing_codes=list(dict.fromkeys(entry.missing_codes + mentioned_codes(entry.description))),
                other_name=other_name,
                span=entry.span and _span(entry.span, types_are_described, prose),
            )
        )
    return columns


def _span(entry: ColumnNote, types_are_described: bool, prose: Prose) -> Described:
    is_described = types_are_described and not entry.type
    type_name, text = described_type(entry.description.strip()) if is_described else (entry.type, entry.description)
    return Described(name=entry.name, type=type_name, description=prose.plain(text))


def _is_remark(entry: ColumnNote) -> bool:
    return not (entry.separator or entry.type or entry.quoted) and len(entry.name.split()) > 3


def _likelihood(columns: list[Described], is_announced: bool, is_aside: bool) -> Likelihood:
    half = len(columns) / 2
    is_typed = sum(bool(column.type) for column in columns) > max(half, 1)
    is_facts = sum(not column.type and bool(_NOT_A_COLUMN.fullmatch(column.name)) for column in columns) > half
    is_aside = is_aside or is_facts
    if is_announced or is_typed:
        return Likelihood.LIKELY if is_aside else Likelihood.DECLARED
    if is_aside:
        return Likelihood.ASIDE
    described = [column for column in columns if column.description or column.type]
    is_likely = sum(" " not in column.name for column in described) > max(half, 1)
    return Likelihood.LIKELY if is_likely else Likelihood.POSSIBLE


def _joined(section: Section, layouts: list[ColumnList]) -> list[ColumnList]:
    """Lists under one heading may be groups of one table's columns, if no name is in two of them."""
    parts = [p for p in layouts if p.likelihood > Likelihood.ASIDE and p.files == section.files and not p.joined]
    columns = [column for part in parts for column in part.columns]
    if len(parts) < 2 or len({name_key(column.name) for column in columns}) < len(columns):
        return []
    likelihood = max(part.likelihood for part in parts)
    return [
        ColumnList(
            label=section.label,
            columns=columns,
            files=section.files,
            headed=True,
            likelihood=likelihood,
            joined=True,
        )
    ]


def _for_file(layouts: list[ColumnList], description: str) -> list[ColumnList]:
    """The best list under a file's name is that file's schema."""
    best = max(layouts, key=lambda layout: (layout.likelihood, len(layout.columns)), default=None)
    if best and best.likelihood > Likelihood.ASIDE and sum(bool(c.description) for c in best.columns) > 1:
        declared = best.model_copy(update={"likelihood": Likelihood.DECLARED})
        layouts = [declared if layout is best else layout for layout in layouts]
    return [layout.model_copy(update={"description": layout.description or description}) for layout in layouts]


def _with_codes(layout: ColumnList, codes: list[str], section: Section) -> ColumnList:
    if section.files and layout.files != section.files:
        return layout
    return layout.model_copy(update={"columns": [column.with_codes(codes) for column in layout.columns]})
