"""Quotes, escapes, long delimiters, footers, rows of units, row names and zstd."""

import pytest
from backports import zstd

from ingest_assets.errors import Refused

NAMES = ["id", "name", "price"]
HEADER = "id,name,price\n"
MANY = "1,tea,3\n" * 1200
around = pytest.mark.parametrize("others", ["", MANY], ids=["alone", "amid others"])


@around
@pytest.mark.parametrize("delimiter", ["::", "||", "~|~", " | ", "<->SEP<->", "¦"])
def test_a_delimiter_of_several_characters(read, delimiter, others):
    content = f'{HEADER}{others}7,a:b|c,\n8,"x,y",2\n{others}'.replace(",", delimiter)
    result, at = read(content, delimiter=delimiter), others.count("\n")
    assert (result.columns, result.faults) == (NAMES, [])
    assert result.values[at : at + 2] == [("7", "a:b|c", None), ("8", f"x{delimiter}y", "2")]


@around
@pytest.mark.parametrize(
    ("written", "options", "value"),
    [
        (r'"5\" pot, red"', {"escape": "\\"}, '5" pot, red'),
        (r'"C:\\"', {"escape": "\\"}, "C:\\"),
        (r'"C:\temp"', {"escape": "\\"}, r"C:\temp"),
        (r"\N", {"escape": "\\"}, r"\N"),
        (r"a\,b", {"escape": "\\", "quote": ""}, "a,b"),
        ("'it''s, so'", {"quote": "'"}, "it's, so"),
        ('"open', {"quote": ""}, '"open'),
        ('"both"', {"quote": ""}, '"both"'),
    ],
)
def test_quote_and_escape_say_how_a_value_is_written(read, written, options, value, others):
    result = read(f"{HEADER}{others}7,{written},2\n{others}", **options)
    assert (result.values[others.count("\n")], result.faults, read.warnings) == (("7", value, "2"), [], [])


def said(read, content):
    try:
        read(content)
    except Refused as refusal:
        return str(refusal)
    return " ".join(read.warnings)


@around
@pytest.mark.parametrize(
    ("rows", "key"),
    [
        ('7,"Wide pot,1\n8,Hose 30",2\n', "`quote`"),
        ('7,"Wide pot,1\n8,Can,1\n9,Hose 30",2\n', "`quote`"),
        ('7,Pot,"1\n8,Can,2"\n', "`quote`"),
        ('7,"Wide pot,1\n8,Can,1\n', "`quote`"),
        ("7,'Pot, red',1\n", "`quote`"),
        ('7,"5\\" pot, red",1\n', "`escape`"),
        ('7,"a \\"big\\" pot",1\n', "`escape`"),
        ('7,"5\\"",1\n8,"Can",1\n', "`escape`"),
        ('7,"a \\"big\\"\npot",1\n', "`escape`"),
    ],
)
def test_doubtful_quotes_name_the_key_that_settles_them(read, rows, key, others):
    assert key in said(read, HEADER + others + rows + others)


@pytest.mark.parametrize("rows", ['7,"two\nlines",1\n', '7,Pot,"one, two\nthree"\n', '7,"C:\\",1\n'])
def test_sound_quotes_get_no_warning(read, rows):
    assert said(read, HEADER + rows + "8,Can,2\n") == ""


@around
@pytest.mark.parametrize("last", ["Total,,9", "The Isle of Dogs and its docks,,", "Source: farm,,"])
def test_footer_rows_overrules_the_guess(read, last, others):
    content, count = f"{HEADER}{others}2,tea,3\n3,tea,3\n{last}\n", others.count("\n") + 3
    assert "`footer_rows`" in said(read, content)
    for footer_rows in (0, 1, 2):
        result = read(content, footer_rows=footer_rows)
        assert (len(result.values), len(result.faults), read.warnings) == (count - footer_rows, footer_rows, [])


@around
@pytest.mark.parametrize(
    "units",
    [
        ",,kg",
        "-,,-",
        "Units,heads,bags",
        "int,int,float",
        ",#,g dry wt",
        "-,-,[EUR]",
        "(no.),,(m/s)",
        "count,text,%",
        ",,°C",
        "1,m,mg/l",
        ",,µmol m-2 s-1",
    ],
)
def test_a_row_of_units_is_listed(read, units, others):
    rows = others.replace("tea", "4") + "2,5,3.5\n3,6,4\n"
    result = read(f"{HEADER}{units}\n{rows}")
    assert (len(result.values), [fault[:2] for fault in result.faults]) == (rows.count("\n"), [(2, "a row of units")])


@pytest.mark.parametrize("first", ["NA,m,NA", "1,kg,unknown", "A,tea,pending", "x1,g,"])
def test_a_first_row_of_data_is_no_row_of_units(read, first):
    assert read(f"{HEADER}{first}\n2,kg,3\n3,g,4\n").faults == []


@around
@pytest.mark.parametrize("names", [('"1"', '"2"'), ('"Fiat 128"', '"Valiant"'), ("1", "2")])
@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
def test_row_names_have_no_field_in_the_header(read, names, delimiter, others):
    quote = names[0][0].strip("1")
    more = "".join(f'{quote}{number + 3}{quote},1,"tea",3\n' for number in range(others.count("\n")))
    result = read(f'"id","name","price"\n{names[0]},7,"pot",2\n{names[1]},8,"can",NA\n{more}'.replace(",", delimiter))
    assert (result.columns[-3:], result.faults) == (NAMES, [])
    assert [row[-3:] for row in result.values[:2]] == [("7", "pot", "2"), ("8", "can", "NA")]


def test_zstd_is_unpacked_and_damage_is_refused(read):
    packed = zstd.compress((HEADER + MANY).encode()) + zstd.compress(b"2,milk,1\n")
    assert read(packed, "a.csv.zst").values[-2:] == [("1", "tea", "3"), ("2", "milk", "1")]
    with pytest.raises(Refused, match="archive is broken"):
        read(packed[:-5], "a.csv.zst")


def test_r_writes_spaces_between_fields_by_default(read):
    assert read('"id" "name" "price"\n"1" 7 "a pot" 2\n').values == [("7", "a pot", "2")]


def test_a_repeated_header_repeats_its_units(read):
    assert [fault[0] for fault in read(2 * f"{HEADER},,kg\n1,tea,3\n").faults] == [2, 5]


def test_a_stray_quote_on_the_last_line_names_the_key(read):
    assert "`quote`" in said(read, HEADER + '7,"Wide pot,1\n')
