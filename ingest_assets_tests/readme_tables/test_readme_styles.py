import pytest

from ingest_assets.readme_tables.matching import match
from ingest_assets.readme_tables.readme import parse_readme

HEADER = ["site_id", "depth", "seen"]
TYPED = [("site_id", "BIGINT"), ("depth", "DOUBLE"), ("seen", "DATE")]
UNTYPED = [(name, None) for name in HEADER]

TYPED_STYLES = {
    "any brackets": "- site_id (int): The site\n- depth [numeric]: How deep\n- seen {date}: When",
    "type in bold": "- **site_id (int):** The site\n- **depth (float):** How deep\n- **seen (date):** When",
    "marked types": "- `site_id` (`int`) - The site\n- `depth` *(float)* - How deep\n- **`seen`** (date) - When",
    "unit beside type": "- site_id (int, required): The site\n- depth (m) (float): How deep\n- seen (date): When",
    "type after colon": "- site_id: (int) The site\n- depth: [float] How deep\n- seen: (date) When",
    "type opens text": "- site_id: integer, The site\n- depth: float. How deep\n- seen - date - When",
    "type ends text": "- site_id: The site (int)\n- depth: How deep (float)\n- seen: When (date).",
    "details below": "- site_id\n  - Type: int\n  - Description: The site\n- depth\n  - Type: float\n"
    "  - Description: How deep\n  - Units: m\n- seen\n  - Type: date",
    "a heading each": "### `site_id`\nThe site\n- Type: int\n### depth (float)\nHow deep\n### seen\n**Type**: date",
    "records": "Name: site_id\nType: int\n\nName: depth\nType: float\nDescription: How deep\n\nName: seen\nType: date",
    "YAML": "- name: site_id\n  type: int\n- name: depth\n  type: float\n  description: How deep\n"
    "- name: seen\n  type: date",
    "no brackets": "- `site_id` INT: The site\n- `depth` `float` How deep\n- **seen** date: When",
    "groups": "### Keys\n- site_id (int): The site\n### Measures\n- depth (float): How deep\n- seen (date): When",
    "bulleted groups": "- Keys:\n  - site_id (int)\n- Measures:\n  - depth (float): How deep\n  - seen (date)",
    "table in any order": "| # | Description | Data type | Column name |\n|-|-|-|-|\n"
    "| 1 | a \\| b | int | site\\_id |\n"
    "| 2 | How deep | float | `depth` |\n| 3 | When | date | **seen** |",
    "foreign table": "Spalte | Typ | Inhalt\n---|---\nsite_id | int | The site\ndepth | float | How deep\nseen | date",
    "grid": "+---+---+\n| Field | Type | Notes |\n+===+===+\n| site_id | int | x |\n+---+---+\n"
    "| depth | float | How |\n| | | deep |\n+---+---+\n| seen | date | |\n+---+---+",
    "aligned": "Name      Type    Meaning\n-------   -----   -------\nsite_id   int     The site\n"
    "depth     float   How\n                  deep\nseen      date    When",
    "aligned, no header": "```\nsite_id   int     The site\ndepth     float   How deep\nseen      date    When\n```",
    "tabs": "Variable\tUnit\tType\tDescription\nsite_id\t\tint\tThe site\ndepth\tm\tfloat\tHow deep\n"
    "seen\t\tdate\tWhen",
    "SQL types": "    site_id INTEGER NOT NULL: The site\n    depth DOUBLE: How deep\n    seen DATE: When",
}
UNTYPED_STYLES = {
    "units": "- site_id: The site\n- depth (m): How deep\n- seen [days]: Date.",
    "equals": 'site_id = The site\n\ndepth\t= How deep\n\n"seen" = When',
    "commas": "site_id, The site\ndepth, How deep\nseen, When (day: 1 to 31)",
    "tight dashes": "-site_id: The site\n\n-depth: How deep\n\n-seen: When",
    "numbered": "1. site_id \u2013 The site\n2) depth \u2014 How deep\nColumn 3: seen - When",
    "wrapped": "site_id: The site, which was\nchosen by this old rule: chance\ndepth: How\ndeep\nseen: When",
    "lazily wrapped": "* site_id: The site\nsee: the map\n* depth: How\n  deep\n* seen: When",
    "value codes": "- site_id: The site\n  - N: north\n  - S: south\n- depth: How deep\n- seen:\n  - 0: no\n  - 1: yes",
    "flat value codes": "site_id: The site\n1 = north\n2 = south\ndepth: How deep\nseen: When",
    "text below": "site_id\n    The site\ndepth\n    How deep\nseen\n    When",
    "definition list": "site_id\n: The site\n\ndepth\n: How deep\n\nseen\n: When",
    "emphasis": "- _site_id_: The site\n- _depth_: How *deep*\n- __seen__: When",
    "quoted": "> - site_id: The site\n> - depth: How [deep](http://example.org)\n> - seen: When",
    "interrupted": "- site_id: The site\n\nThe rest were measured later.\n\n- depth: How deep\n- seen: When",
    "plain title after": "site_id: The site\ndepth: How deep\nseen: When\n\nCONTACT\nName: the lab",
    "words like types": "- site_id: Number\n- depth: How deep\n- seen: Date",
    "closing note": "site_id: The site\ndepth: How deep\nseen: When\n\nNote: all by hand\n\nLicense: CC0",
}

CORNELL = """\
This readme file was generated on 2024-03-01 by the lab

GENERAL INFORMATION

1. Title of Dataset: Pond survey

2. Author Information
\tA. Principal Investigator Contact Information
\t\tName: The lab
\t\tEmail: lab@example.org

DATA & FILE OVERVIEW

1. File List:
\tponds.csv: one row a pond
\tfrogs.csv: one row a frog

-----------------------------------------
DATA-SPECIFIC INFORMATION FOR: [ponds.csv]
-----------------------------------------

1. Number of variables: 2
2. Number of cases/rows: 40
3. Variable List: <list variable name(s), description(s), unit(s) and value labels as appropriate for each>
name: what locals call it
depth: at the middle,
   in metres
4. Missing data codes: -999 = not measured; "n.d."
5. Specialized formats or other abbreviations used: none

DATA-SPECIFIC INFORMATION FOR: frog counts.csv

Number of variables: 3

Variable List:

\tname = the pond
\tcount = frogs heard
\tfile = the recording

Missing data codes:
\tNR\tnot recorded

Specialized formats or other abbreviations used:
\tSVL = snout-vent length
\tTL = total length
"""

DRYAD = """\
# Pond survey

[https://doi.org/10.0000/example](https://doi.org/10.0000/example)

## Description of the data and file structure

Frogs were counted
in spring.

### Files and variables

#### File: ponds.csv

**Description:** One row a pond. Missing values are coded as -999.

##### Variables

* name: what locals call it
* depth: at the middle, in metres

#### File: frog\\_counts.csv

**Description:** One row a visit.

##### Variables

* name: the pond
* count: frogs heard
* file: the recording

## Code/software

* R: version 4
* lme4: models
"""


def matched(text, header=HEADER, file_name="a.csv", markdown=True):
    return match([parse_readme(text, markdown)], file_name, header)


def schema(found):
    return [(column.name, column.type) for column in found.columns]


@pytest.mark.parametrize("style", [*TYPED_STYLES, *UNTYPED_STYLES])
def test_styles(style):
    body = (TYPED_STYLES | UNTYPED_STYLES)[style]
    found = matched(f"# Dives\n\nAll our dives.\n\n## Columns\n\n{body}\n\n## Authors\n\n- Lab: data\n- Us: code\n")
    assert schema(found) == (TYPED if style in TYPED_STYLES else UNTYPED)
    assert found.columns[1].description.startswith("How deep")
    assert (found.label, found.title, found.description) == ("", "Dives", "All our dives.")


@pytest.mark.parametrize("line", ["Columns: site_id, depth, seen", "Variables:\nsite_id, depth,\nseen"])
def test_names_in_a_row(line):
    assert schema(matched(f"Dives\n\n{line}\n")) == UNTYPED


@pytest.mark.parametrize("markdown", [True, False])
def test_the_cornell_template(markdown):
    ponds = matched(CORNELL, ["name", "depth"], "ponds.csv", markdown)
    frogs = matched(CORNELL, ["name", "count", "file"], "frog counts.csv", markdown)
    assert (ponds.title, ponds.label, frogs.label) == ("Pond survey", "ponds.csv", "frog counts.csv")
    assert [(c.description, c.missing_codes) for c in ponds.columns] == [
        ("what locals call it", ["-999", "n.d."]),
        ("at the middle, in metres", ["-999", "n.d."]),
    ]
    assert [(c.name, c.missing_codes) for c in frogs.columns] == [(n, ["NR"]) for n in ("name", "count", "file")]


def test_the_dryad_template():
    ponds = matched(DRYAD, ["name", "depth"], "ponds.csv")
    frogs = matched(DRYAD, ["name", "count", "file"], "frog_counts.csv")
    assert (ponds.title, ponds.label, frogs.label) == ("Pond survey", "ponds.csv", "frog_counts.csv")
    assert frogs.description == "Frogs were counted in spring. One row a visit."
    assert [column.missing_codes for column in ponds.columns + frogs.columns] == [["-999"]] * 2 + [[]] * 3


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("Missing data codes: NA, -9999 (sensor off) or `?`", ["NA", "-9999", "?"]),
        ("**Missing data codes:** .", ["."]),
        ("## Missing values\n\n- `-1`: not asked\n- `-2`: refused", ["-1", "-2"]),
        ("Missing data codes:\nNA = not available\n999 = lost", ["NA", "999"]),
        ('Missing values are marked with "unknown".', ["unknown"]),
        ("Missing data codes: None", []),
        ("Missing data codes: blank cells were not sampled", []),
        ("Missing data codes: <list code/symbol and definition>", []),
        ("Missing values: 177", []),
    ],
)
def test_missing_data_codes(text, codes):
    found = matched(f"## Fields\n- a (int): x\n- b: y\n\n{text}\n", ["a", "b"])
    assert [column.missing_codes for column in found.columns] == [codes, codes]


def test_a_columns_own_code_is_not_shared():
    found = matched("## Fields\n- a (int): age (-9 = missing)\n- b (int): change", ["a", "b"])
    assert [column.missing_codes for column in found.columns] == [["-9"], []]


def test_names_are_not_taken_for_emphasis_or_captions():
    names = ["__id__", "_a_b", "x*y*z", "p<i>", "title", "columns", "schema", "file", "missing_values", "n*"]
    found = matched("# T\n\n## Schema\n" + "".join(f"- {name}: 2*3*4 of a_b_c\n" for name in names), names)
    assert [(c.name, c.description) for c in found.columns] == [(name, "2*3*4 of a_b_c") for name in names]


def test_a_type_marks_the_end_of_a_name_with_a_dash():
    text = "Schema\n- Fish - tonnes (numeric): all\n- year (int): when\n- All weights are live weights\n"
    assert schema(matched(text, ["Fish - tonnes", "year"])) == [
        ("Fish - tonnes", "DOUBLE"),
        ("year", "BIGINT"),
    ]


def test_code_and_comments_are_not_read():
    text = "## Schema\n- a (int)\n<!--\n- old (int)\n-->\n- b (int)\n```python\n# Columns\nc = 1\n```\n"
    assert [[c.name for c in layout.columns] for layout in parse_readme(text, True).layouts] == [["a", "b"]]


def test_front_matter_gives_the_title():
    readme = parse_readme("---\ntitle: Dives\ndescription: All of them\n---\n\n## Schema\n- a (int)", True)
    assert (readme.title, readme.description) == ("Dives", "All of them")
