"""Lines for several columns, lists that follow the columns, and captions that wrap."""

import pytest

from ingest_assets.readme_tables.matching import match
from ingest_assets.readme_tables.readme import parse_readme

WEEKS = ["wk1", "wk2", "wk3"]


def matched(text, header, file_name="a.csv"):
    return match([parse_readme(text, True)], file_name, header)


def shape(found):
    assert found.warnings == []
    return [(column.name, column.type, column.description) for column in found.columns]


@pytest.mark.parametrize(
    "names",
    [
        *(f"wk1{mark}wk3" for mark in (" - ", "-", "\u2013", " \u2014 ", " to ", " through ", "..", " ... ", ":")),
        *("wk1-3", "wk1 - 3", "wk[1-3]", "wk{1..3}", "`wk1` - `wk3`", "**wk1** to **wk3**", "`wk1-wk3`"),
        *("wk1, wk2, wk3", "wk1, wk2 and wk3", "wk1, ..., wk3", "wk1, wk2, \u2026, wk3", "wk1/wk2/wk3"),
    ],
)
@pytest.mark.parametrize(
    ("layout", "type"),
    [
        ("- nest (text): Where\n- {} (integer): Eggs", "BIGINT"),
        ("nest: Where\n{}: Eggs", None),
        ("nest - Where\n\n{} - Eggs", None),
        ("| Name | Type | Description |\n|-|-|-|\n| nest | text | Where |\n| {} | int | Eggs |", "BIGINT"),
    ],
)
def test_one_line_describes_several_columns(names, layout, type):
    found = matched("## Columns\n\n" + layout.format(names), ["nest", *WEEKS])
    assert shape(found)[1:] == [(name, type, "Eggs") for name in WEEKS]


@pytest.mark.parametrize(
    ("names", "header"),
    [
        ("Jan - Mar", ["Jan", "Feb", "Mar"]),
        ("q08 - q10", ["q08", "q09", "q10"]),
        ("Day 1 - Day 3", ["Day 1", "Day 2", "Day 3"]),
        ("t1_max to t3_max", ["t1_max", "t2_max", "t3_max"]),
        ("1990 - 2000", ["1990", "1995", "2000"]),
        ("lat, lon", ["lat", "lon"]),
        ("t1-t2", ["t1-t2"]),
    ],
)
def test_the_header_shows_which_columns_a_line_means(names, header):
    found = matched(f"## Columns\n- nest (text): Where\n- {names} (numeric): Size", ["nest", *header])
    assert shape(found)[1:] == [(name, "DOUBLE", "Size") for name in header]


def test_a_range_takes_only_its_own_columns():
    text = "## Columns\n- wk1 - wk4 (integer): Eggs\n- wk2 (text): Lost\n- nest - wk1: a dash in a description"
    found = matched(text, ["wk1", "note", "wk3", "wk2", "wk5", "nest"])
    assert [(column.name, column.type) for column in found.columns] == [
        *[("wk1", "BIGINT"), ("wk3", "BIGINT"), ("wk4", "BIGINT"), ("wk2", "VARCHAR"), ("nest", None)]
    ]
    assert (found.positions, found.extra) == ([0, 2, None, 3, 5], [1, 4])


@pytest.mark.parametrize("heading", ["### a.csv ###", "## Variables", "Notes on the file"])
@pytest.mark.parametrize("titles", ["Column heading\tDescription\n\n", "Field    Meaning\n", ""])
@pytest.mark.parametrize(
    "glossary",
    [
        "Abbreviations\tDescription\n",
        "Code\t\tMeaning",
        "Acronym    Full name",
        "Abbreviations",
        "Abbreviations:",
        "Abbreviations used in the table\n",
        "Habitat codes",
    ],
)
def test_abbreviations_after_the_columns_are_no_columns(heading, titles, glossary):
    columns = "nest\t\tWhere\ncode\t\tIts mark\nhabitat\tAround it"
    text = f"{heading}\n\n{titles}{columns}\n\n{glossary}\nw\t\twood\nh\t\theath\n"
    found = matched(text, ["nest", "code", "habitat"])
    assert (found.label, [name for name, _, _ in shape(found)]) == ("", ["nest", "code", "habitat"])


@pytest.mark.parametrize(
    "caption",
    [
        "{0}.csv: What was found at each of the sites during\nthe first two seasons.",
        "{0}.csv: What was found at each of the sites during\n    the first two seasons.",
        "{0}.csv - What was found, to be read together with\n{1}.csv.",
        "{0}.csv: What was found. It can be joined to\n{1}.csv by the site.",
        "{0}.csv: What was found at the sites, and its\ncolumns are as follows.",
        "File: {0}.csv (what was found at each of the sites during\nthe first two seasons)",
        "DATA-SPECIFIC INFORMATION FOR:\n{0}.csv",
        "What was found at each of the sites is in the file\n{0}.csv:",
        "1. {0}.csv: What was found at each of the sites during\nthe first two seasons.",
        "**{0}.csv**: What was found at each of the sites during\nthe first two seasons.",
    ],
)
@pytest.mark.parametrize(
    "section",
    [
        "-------\n\n{}\n\nNumber of variables: 2\n\nVariable list:\n\n* {}: One\n\n* {}: Two\n\n"
        "Missing data codes: None.\n\n",
        "{}\n\n- {}: One\n- {}: Two\n\n",
        "{}\n\nColumns:\n{}: One\n{}: Two\n\n",
    ],
)
def test_each_file_keeps_its_name_when_captions_wrap(caption, section):
    files = {"nests": ["nest", "eggs"], "trees": ["tree", "girth"]}
    text = "Birds\n\n" + "".join(
        section.format(caption.format(name, other), *files[name])
        for name, other in zip(files, reversed(files), strict=True)
    )
    for name, header in files.items():
        found = matched(text, header, f"{name}.csv")
        assert (found.label, [name for name, _, _ in shape(found)]) == (f"{name}.csv", header)
