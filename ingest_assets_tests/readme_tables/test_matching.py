import pytest

from ingest_assets.readme_tables.matching import match
from ingest_assets.readme_tables.readme import parse_readme
from ingest_assets_tests.conftest import refused


def bullets(*names, title="## Schema"):
    return f"{title}\n\n" + "".join(f"- {name}: about it\n" for name in names) + "\n"


def matched(text, header, file_name="a.csv"):
    return match([parse_readme(text, True)], file_name, header)


def names(found):
    return [column.name for column in found.columns]


def test_columns_keep_the_readmes_spelling_and_order():
    found = matched(bullets("Site ID", "pêche"), ["PE\u0302CHE", " site-id"])
    assert (names(found), found.positions, found.warnings) == (["Site ID", "pêche"], [1, 0], [])
    assert len(found.respelled) == 2


def test_disagreements_are_named_with_the_nearest_spelling():
    found = matched(bullets("id", "year", "weight"), ["id", "wieght", "year", "zzz"])
    assert (found.positions, found.extra) == ([0, 2, None], [1, 3])
    assert found.warnings == [
        "column 'weight' is in the README but not in the file (nearest in the file: 'wieght')",
        "column 'wieght' is in the file but not in the README (nearest in the README: 'weight')",
        "column 'zzz' is in the file but not in the README",
    ]


@pytest.mark.parametrize(
    ("described", "header", "positions"),
    [
        (["Score", "Score%"], ["Score%", "Score"], [1, 0]),
        (["Score", "Score%"], ["score %"], [None, 0]),
        (["a_b", "ab"], ["AB", "A_B"], [1, 0]),
        (["id", "a+", "a-b", "a.b"], ["id", "a", "ab"], [0, 1, None, None]),
    ],
)
def test_close_names_stay_apart(described, header, positions):
    assert matched(bullets(*described), header).positions == positions


def test_no_two_columns_have_one_name():
    found = matched(bullets("t", "T", "t", "t_2"), ["T", "t", "t_2"])
    assert (names(found), found.positions) == (["t", "T_3", "t_2"], [1, 0, 2])


@pytest.mark.parametrize("header", [["depth", "mass"], ["depth (m)", "mass [kg]"]])
@pytest.mark.parametrize("text", [bullets("depth (m)", "mass [kg]"), "Field|Notes\n-|-\ndepth (m)|\nmass [kg]|"])
def test_a_unit_is_in_the_name_if_the_header_has_it(text, header):
    assert [(column.name, column.type) for column in matched(text, header).columns] == [(n, None) for n in header]


def test_half_the_shorter_side_is_enough():
    assert matched(bullets(*"abcdef"), ["a", "b", "x", "y"]).extra == [2, 3]
    with refused(r"fewer than half.*'a', 'x', 'y'.*'a', 'b', 'c'"):
        matched(bullets(*"abcdef"), ["a", "x", "y"])


def test_a_list_of_authors_is_no_schema():
    with refused(r"no schema.*Data Dictionary.*\n## Schema\n\n- `name` \(string\):"):
        matched(bullets("Name", "Email", title="## Authors"), ["name", "email", "age", "town"])


@pytest.mark.parametrize("title", ["## b_1.csv", "## B 1", "Columns of `x/b_1.csv`:", "## b_<n>.csv", "## b_*.csv"])
def test_the_section_that_names_the_file_wins(title):
    text = bullets("id", "size", title="## a.csv") + "# More\n\n" + bullets("id", "size", "age", title=title)
    assert names(matched(text, ["id", "size"], "b_1.csv.gz")) == ["id", "size", "age"]


def test_a_file_unlike_its_own_section_is_refused():
    text = bullets("id", "size", title="## a.csv") + bullets("town", "age", title="## b.csv")
    with refused("'town', 'age'"):
        matched(text, ["id", "size"], "b.csv")


def test_a_heading_wins_over_a_list_without_one():
    text = bullets("id", "size", title="# Survey") + bullets("id", "size", "age")
    assert names(matched(text, ["id", "size"])) == ["id", "size", "age"]


@pytest.mark.parametrize(
    "text",
    [
        bullets("id", "size", title="## a.csv") + bullets("id", "size", title="## b.csv"),
        bullets("a.csv", "b.csv", title="## Files") + bullets("id", "size", title="## Format"),
        bullets("id", "size") + bullets("big", "small", title="Values of size:"),
        bullets("id", "size") + "| id | size |\n|-|-|\n| 1 | big |\n| 2 | small |\n",
        bullets("Source", "License", title="# Survey") + bullets("id", "size", title="## Data"),
        bullets("Format", "Rows", title="## Data Structure") + bullets("id", "size", title="## Columns"),
        "Columns: id, size\n\n## Schema\n- id (int)\n- size (text)\n",
    ],
)
def test_one_layout_has_no_label(text):
    assert [matched(text, ["id", "size"], name).label for name in ("a.csv", "b.csv")] == ["", ""]


@pytest.mark.parametrize(
    ("first", "second", "labels"),
    [
        ("## Shops", "## Staff", ["Shops", "Staff"]),
        ("## Schema (shops)", "## Schema (staff)", ["shops", "staff"]),
        ("## Schema\n### Shops", "### Staff table", ["Shops", "Staff"]),
        ("Shops columns:", "Staff columns:", ["Shops", "Staff"]),
        ("## shops.csv\n## Fields", "## staff.csv\n## Fields", ["shops.csv", "staff.csv"]),
        ("# Survey\n## Fields", "## Fields", ["Survey", "survey 2"]),
    ],
)
def test_several_layouts_have_a_label_each(first, second, labels):
    text = bullets("id", "town", title=first) + bullets("id", "age", title=second)
    assert [matched(text, header).label for header in (["id", "town"], ["id", "age"])] == labels


def test_files_of_one_layout_share_its_label():
    text = "".join(bullets("id", name, title=f"## {file}.csv") for file, name in ("ax", "by", "cy"))
    assert matched(text, ["id", "y"], "c.csv").label == "b.csv"


def test_readmes_of_one_folder_are_told_apart():
    readmes = [parse_readme(f"# {title}\n" + bullets("id", title.lower()), True) for title in ("Town", "Age")]
    found = match(readmes, "a.csv", ["id", "age"])
    assert (found.title, found.label) == ("Age", "Age")
