import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest_assets.core.columns import name_key
from ingest_assets.errors import Refused, in_full
from ingest_assets.readme_tables.matching import match
from ingest_assets.readme_tables.readme import parse_readme

HEADINGS = [
    "Schema",
    "Schema (version 2, all files)",
    "Table Structure",
    "Data Structure",
    "Columns Definition",
    "Fields",
    "Columns",
    "Variables",
    "Data Dictionary",
]
TYPES = {
    "string": "VARCHAR",
    "Integer": "BIGINT",
    "numeric": "DOUBLE",
    "decimal(9, 2)": "DECIMAL(9,2)",
    "bool": "BOOLEAN",
    "date": "DATE",
    "TIMESTAMP": "TIMESTAMP",
    "": None,
}
PIECES = [
    *'#-*|`:()[]<>_\\"= \t\n\r',
    "\n\n",
    "a",
    "1.",
    "int",
    "Columns",
    "a.csv",
    "Name",
    "Type",
    "```",
    "---",
]

names = st.from_regex(r"[A-Za-zéд][a-z0-9]{1,5}([_. -][a-z0-9]{1,5})?", fullmatch=True) | st.sampled_from(
    ["name", "type", "date", "Description", "notes", "unit", "value", "file", "Source", "x"]
)
descriptions = st.lists(st.sampled_from(["mean", "of", "the", "catch,", "(kg)", "a_b", "10%"]), max_size=5).map(
    lambda words: " ".join(["The", *words])
)
schemas = st.lists(
    st.tuples(names, st.sampled_from(list(TYPES)), descriptions),
    min_size=2,
    max_size=6,
    unique_by=lambda column: name_key(column[0]),
)


@st.composite
def written(draw, columns):
    """The columns under a heading, in a random style."""

    def pick(*options):
        return draw(st.sampled_from(options))

    title = pick(str, str.upper, str.lower)(pick(*HEADINGS))
    lines = [pick("### {}", "{}:", "**{}**", "{}", "3. {}:").format(title), *pick([], [""])]
    quote = pick("{}", "`{}`", "**{}**")
    if pick("list", "list", "table") == "table":
        order = draw(st.permutations(range(3)))
        rows = [("Column", "Type", "Description"), ("---",) * 3]
        rows += [(quote.format(name), word, text) for name, word, text in columns]
        return "\n".join(lines + ["| " + " | ".join(row[place] for place in order) + " |" for row in rows])
    marker, brackets = pick("- ", "* ", "1. ", "", "\t", "  + "), pick("()", "[]", "{}")
    separator, wrap, gap = pick(": ", " - ", " = "), pick(" ", "\n        "), pick("", "\n")
    for name, word, text in columns:
        stated = f" {brackets[0]}{word}{brackets[1]}" if word else ""
        lines.append(f"{marker}{quote.format(name)}{stated}{separator}{text.replace(' ', wrap, 1)}{gap}")
    return "\n".join(lines)


@settings(max_examples=250)
@given(st.lists(schemas, min_size=1, max_size=3), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), st.data())
def test_written_schemas_are_read_back(files, line_end, markdown, data):
    sections = [f"## f{number}.csv\n\n{data.draw(written(columns))}" for number, columns in enumerate(files)]
    readme = parse_readme("\n\n".join(["# Survey", *sections]).replace("\n", line_end), markdown)
    for number, columns in enumerate(files):
        header = data.draw(st.permutations([name for name, _, _ in columns]))
        found = match([readme], f"f{number}.csv", header)
        assert [(c.name, c.type, c.description) for c in found.columns] == [
            (name, TYPES[word], text) for name, word, text in columns
        ]
        assert [header[place] for place in found.positions] == [name for name, _, _ in columns]


@settings(max_examples=300)
@given(
    st.lists(
        (st.text(min_size=1) | st.lists(st.sampled_from(PIECES), min_size=1).map("".join)).filter(str.strip),
        min_size=1,
        max_size=6,
        unique_by=lambda name: "".join(name.split()),
    ),
    st.booleans(),
)
def test_the_suggested_block_matches_its_header(header, markdown):
    text = "# Survey\n\nSome words.\n\n"
    with pytest.raises(Refused, match="no schema") as refusal:
        match([parse_readme(text, markdown)], "a.csv", header)
    block = in_full(refusal.value.problem).partition("\n")[2]
    found = match([parse_readme(text + block, markdown)], "a.csv", header)
    assert (found.positions, found.warnings) == (list(range(len(header))), [])


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=80).map("".join), st.booleans())
def test_any_text_gives_named_columns_or_none(text, markdown):
    for layout in parse_readme(text, markdown).layouts:
        assert layout.columns
        assert all(column.name for column in layout.columns)


def test_deep_nesting_does_not_hide_the_schema():
    nested = "".join(f"{'  ' * depth}- item\n" for depth in range(1100)) + ">" * 5000 + "[" * 5000
    readme = parse_readme(f"{nested}\n\n## Schema\n- a (int): {'[*' * 1000}", True)
    assert match([readme], "a.csv", ["a"]).columns[0].type == "BIGINT"
