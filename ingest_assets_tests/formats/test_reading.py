import csv
import gzip
import io
import random
import subprocess
import sys
import zipfile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ingest_assets.core.datasets import Dataset
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv import Csv
from ingest_assets.formats.delivered import Delivered, zip_members
from ingest_assets.formats.text import read_readme, readme_text

NAMES = ["id", "name", "price"]
CLEAN = "id,name,price\n1,café,2.5\n2,tea,3\n"
VALUES = [("1", "café", "2.5"), ("2", "tea", "3")]
# Longer than the head and the tail, which are always read row by row.
MANY = "".join(f"{number},tea,3\n" for number in range(1200))


def zipped(*members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet_bytes(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("expected", [[NAMES], [["other", "names"]]])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (CLEAN, [2, 3]),
        (CLEAN.rstrip(), [2, 3]),
        (CLEAN + "\n\n,,\n", [2, 3]),
        *((CLEAN.replace(",", delimiter), [2, 3]) for delimiter in ";\t|"),
        *((CLEAN.replace("\n", end), [2, 3]) for end in ("\r\n", "\r", ",\n")),
        *((CLEAN.encode(encoding), [2, 3]) for encoding in ("utf-8-sig", "utf-16")),
        (("\ufeff" + CLEAN).encode("utf-16-be"), [2, 3]),
        (gzip.compress(CLEAN.encode()), [2, 3]),
        ("sep=^\n" + CLEAN.replace(",", "^"), [3, 4]),
        ("Prices\nExported:,2024-01-01\n\n" + CLEAN, [5, 6]),
        (",,\nPrices,,\n" + CLEAN, [4, 5]),
        ('"id","name"," price\xa0"\n"1","café","2.5"\n2,"tea",3\n', [2, 3]),
        (",id,name,price\n0,1,café,2.5\n1,2,tea,3\n", [2, 3]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ordinary_files_equal_a_clean_one(read, content, lines, expected):
    assert read(content, expected=expected) == (NAMES, VALUES, lines, [])


@pytest.mark.parametrize("name", ["A.CSV", "it's [1]*?.csv", "a\\b[1].tsv", "é\n.csv", "\udce9.csv"])
def test_any_characters_in_a_path(read, name):
    assert read(CLEAN, name).values == VALUES


@pytest.mark.parametrize(
    "noise",
    ["", ",,", " , , ", '"","",""', "id,name,price", '\ufeff"ID",Name, PRICE', "Prices,,\nid,name,price"],
)
def test_noise_in_the_middle_gives_no_row(read, noise):
    result = read(f"Prices,,\nid,name,price\n{MANY}{noise}\n{MANY}")
    assert (len(result.values), result.faults) == (2400, [])
    assert result.lines[-1] == 2403 + noise.count("\n")


def test_a_repeated_header_in_another_order_is_followed(read):
    result = read(f"id,name,price\n{MANY}price,id,name\n" + "3,7,milk\n" * 300)
    assert result.values[1199:] == [("1199", "tea", "3")] + [("7", "milk", "3")] * 300


@pytest.mark.parametrize("rows_after", ["4,tea,3\n", MANY], ids=["tail", "middle"])
@pytest.mark.parametrize(
    ("line", "values"),
    [
        ("#5,a,b", ("#5", "a", "b")),
        ('5,12" nail,b', ("5", '12" nail', "b")),
        ('5,"Big" Bob,"b,c"', ("5", '"Big" Bob', "b,c")),
        ('5, "a, b",c', ("5", "a, b", "c")),
        ('5,"a\r\n""b""", c ', ("5", 'a\r\n"b"', " c ")),
        ("5,a,b,,", ("5", "a", "b")),
        ("5,name,", ("5", "name", None)),
        ("Total,,9", ("Total", None, "9")),
    ],
)
def test_odd_rows_are_data(read, line, values, rows_after):
    result = read(f"id,name,price\n{MANY}{line}\n{rows_after}")
    assert (result.values[1200], result.faults) == (values, [])
    assert result.lines[1200:1202] == [1202, 1203 + line.count("\n")]


@pytest.mark.parametrize(
    ("ending", "faults"),
    [
        ("5,a,b,c\n", [("too many fields: 4, not 3", False, "5,a,b,c")]),
        ("5,a\n", [("too few fields: 2, not 3", True, "5,a")]),
        ("5,a", [("the last line is cut off", False, "5,a")]),
        ('5,a,"b', [("the last line is cut off", False, '5,a,"b')]),
        ("Total,,5.5\n", [("a totals row", False, "Total,,5.5")]),
        ("All prices in euros,,\n", [("a note below the table", False, "All prices in euros,,")]),
        ("Source: us\nx\n", [("a note below the table", False, text) for text in ("Source: us", "x")]),
    ],
)
@pytest.mark.parametrize("body", ["1,tea,3\n", MANY], ids=["small", "large"])
def test_faulty_endings_are_listed_and_break_nothing(read, body, ending, faults):
    result, count = read(f"id,name,price\n{body}{ending}"), body.count("\n")
    assert result.lines == list(range(2, count + 2))
    assert result.faults == [(line, *fault) for line, fault in enumerate(faults, count + 2)]


@pytest.mark.parametrize(
    "rows",
    [
        "Peru,a,1\nNew Zealand,,\n",
        "Shell,oil,1\nTotal,oil,2\n",
        "Total,,1\nPeru,a,1\nTotal,,2\n",
        "1,a,1\nNA,,\n",
    ],
)
def test_last_rows_of_data_are_no_footer(read, rows):
    result = read("id,name,price\n" + rows)
    assert (len(result.values), result.faults) == (rows.count("\n"), [])


def test_data_above_the_header_is_listed(read):
    assert read("9,milk,1\n" + CLEAN).faults == [(1, "above the header", False, "9,milk,1")]


def test_data_under_no_name_is_kept(read):
    assert read(",name\nfirst,a\n").columns == ["column_1", "name"]
    result = read(f"id,name,price,,\n{MANY}5,a,b,late,\n{MANY}")
    assert (result.columns, result.values[1200]) == ([*NAMES, "column_4"], ("5", "a", "b", "late"))


def test_a_header_alone_lands_no_rows(read):
    assert read("id,name,price")[:4] == (NAMES, [], [], [])


def test_settings_give_header_delimiter_and_encoding(read):
    assert read("1;café;2.5\n2;tea;3\n", header=NAMES)[:3] == (NAMES, VALUES, [1, 2])
    assert read(CLEAN, header=NAMES).values == VALUES
    assert read(CLEAN.replace(",", "§"), delimiter="§").values == VALUES
    assert read("id,name\n1,чай\n".encode("cp1251"), encoding="cp1251").values == [("1", "чай")]


def test_decimal_commas_do_not_decide_the_delimiter(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").values == [("1,5", "2,5"), ("3,5", "4,5")]
    assert read("price\n1,5\n2,5\n", expected=[["price"]]).values == [("1,5",), ("2,5",)]


def test_text_beyond_ascii_may_begin_after_a_long_stretch(read):
    start = "id,name,price\n" + f"1,{'a' * 995},3\n" * 2000 + "2,"
    value = "b" * (2 * limits.MEGABYTE - len(start) - 1) + "€"  # across two blocks
    assert read(f"{start}{value},3\n".encode()).values[-1] == ("2", value, "3")
    with pytest.raises(Refused, match="line 2002 is not UTF-8"):
        read(f"{start}{value},3\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        ("\ufeff\n,,\n", "empty"),
        (bytes(range(256)), "binary"),
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        (CLEAN.encode() + "3,é,4\n".encode("cp1252"), "`encoding`"),
        (zipped(("xl/workbook.xml", "")), "Excel"),
        (gzip.compress(MANY.encode())[:-20], "archive is broken"),
        (CLEAN + '3,"a,1\n4,b,2\n', "line 4 is not closed"),
        (CLEAN + '3,"a,1\n4,"b",2\n', "line 4 is not closed"),
        ('id,"name,price\n1,a,2\n', "line 1 is not closed"),
        ("id,name,Name \n1,a,b\n", "two columns"),
        (CLEAN + "id,name,cost\n3,a,1\n", "line 4 is a second header"),
        (",".join(f"c{number}" for number in range(limits.COLUMNS + 1)), "columns"),
        ("id,name\n1," + "a" * (limits.ROW_BYTES + 1), "longer than"),
    ],
    # An archive's first bytes hold the time, and every worker must collect the same ids.
    ids=lambda value: repr(value[:20]) if isinstance(value, str) else "bytes",
)
def test_refusals_name_their_cause(read, content, message):
    with pytest.raises(Refused, match=message):
        read(content)


@pytest.mark.parametrize("content", [CLEAN, CLEAN + "\n3,a,1\n", "id,name\n"])
def test_a_failed_write_is_not_a_refusal(connection, tmp_path, content):
    source = tmp_path / "a.csv"
    source.write_text(content, encoding="utf-8")
    with pytest.raises((OSError, duckdb.IOException)):
        Csv().copy(connection, Delivered(source), Dataset(), [], tmp_path / "missing" / "a.parquet", tmp_path)


def test_zip_members_are_files(read, tmp_path):
    content = zipped(("in/", ""), ("in/a.csv", CLEAN), ("README.md", "# Café\r\n".encode("utf-16")))
    source = tmp_path / "a.zip"
    source.write_bytes(content)
    assert zip_members(source) == ["in/a.csv", "README.md"]
    assert readme_text(read_readme(Delivered(source, "README.md"))) == "# Café\n"
    with Delivered(source, "in/a.csv").open() as stream:
        assert stream.read() == CLEAN.encode()
    assert read(content, "a.zip", "in/a.csv").values == VALUES


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_bad_archives_are_refused(read, tmp_path):
    sound = zipped(("a.csv", CLEAN), method=zipfile.ZIP_STORED)
    encrypted = bytearray(sound)
    encrypted[sound.index(b"PK\x01\x02") + 8] |= 1
    cases = {"broken": sound[:-30], "encrypted": encrypted, "2 members": zipped(("a", ""), ("a", ""))}
    for message, content in cases.items():
        (tmp_path / "a.zip").write_bytes(content)
        with pytest.raises(Refused, match=message):
            zip_members(tmp_path / "a.zip")
    with pytest.raises(Refused, match="broken"):
        read(sound.replace(b"tea", b"tee"), "a.zip", "a.csv")


def test_size_limits(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    content = (CLEAN + "1,a,2\n" * 400_000).encode()
    with pytest.raises(Refused, match="expands"):
        read(gzip.compress(content), "a.csv.gz")
    with pytest.raises(Refused, match="expands"):
        read(zipped(("a.csv", content)), "a.zip", "a.csv")
    (tmp_path / "README.md").write_bytes(content)
    with pytest.raises(Refused, match="README is over"):
        read_readme(Delivered(tmp_path / "README.md"))


@pytest.mark.parametrize("names", [["a", "b"], ["c1", "c0"], ["_line", "File_Row_Number"], ["file_index", "b"]])
def test_parquet_keeps_its_types_whatever_its_names(read, names):
    content = parquet_bytes(pa.table([[7, 8], [["x"], None]], names=names))
    wanted = (names, [(7, ["x"]), (8, None)], [1, 2], [])
    assert read(content, "a[1].PARQUET") == wanted
    assert read(zipped(("a.parquet", content)), "a.zip", "a.parquet") == wanted


def test_damaged_parquet_is_refused(read):
    content = parquet_bytes(pa.table({"id": range(1000)}))
    for damaged in (b"", CLEAN, content[:-10], content[:4] + b"\xff" * 100 + content[104:]):
        with pytest.raises(Refused, match="not Parquet"):
            read(damaged, "a.parquet")


def test_importing_the_reader_is_light():
    code = "import sys, ingest_assets.formats; print({'duckdb', 'pyarrow', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@settings(max_examples=80)
@given(
    data=st.data(),
    width=st.integers(2, 5),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    has_title=st.booleans(),
    is_packed=st.booleans(),
)
def test_every_written_row_is_loaded_or_listed(
    read, data, width, delimiter, line_end, quoting, encoding, has_title, is_packed
):
    names = [f"field {letter}" for letter in "abcde"[:width]]
    cell = st.text(st.sampled_from("ab1 é€#'\\\",;\t|\n\r"), max_size=5)
    kinds = st.sampled_from(["whole", "whole", "whole", "run", "long", "short", "empty", "header"])
    written, values, lines, faults = [], [], [], []

    def write(cells):
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter, quoting=quoting).writerow(cells)
        line = len(written) + 1
        written.extend((buffer.getvalue()[:-2] + line_end).encode().splitlines(keepends=True))
        return line

    if has_title:
        write(["Weekly export"])
    write(names)
    for kind in data.draw(st.lists(kinds, max_size=8)):
        cells = [f"{len(written)}:", *data.draw(st.lists(cell, min_size=width - 1, max_size=width - 1))]
        if kind in ("whole", "run"):
            for row in [cells] if kind == "whole" else [["7"] * width] * 210:
                lines.append(write(row))
                values.append(tuple(value or None for value in row))
        elif kind in ("long", "short"):
            faults.append((write([*cells, "x"] if kind == "long" else cells[:-1]), kind == "short"))
        else:
            write([""] * width if kind == "empty" else [name.upper() for name in names])

    assume(values or not faults)  # a file of only long rows is taken for R's, with row names
    content = b"".join(written).decode().encode(encoding)
    result = read(gzip.compress(content) if is_packed else content, expected=[names])
    assert result[:3] == (names, values, lines)
    assert [(line, is_short) for line, _, is_short, _ in result.faults] == faults


@pytest.mark.parametrize("in_zip", [False, True])
def test_an_archive_that_expands_too_far_is_refused_as_soon_as_it_does(tmp_path, monkeypatch, in_zip):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 40 * limits.MEGABYTE)
    # With its noisy start, the archive as a whole expands less than the limit allows.
    noise = random.Random(0).randbytes(2 * limits.MEGABYTE)
    content = gzip.compress(noise) + gzip.compress(b"1,a,2\n" * 2_000_000) * 20
    (tmp_path / "a").write_bytes(zipped(("a.gz", content), method=zipfile.ZIP_STORED) if in_zip else content)
    unpacked = 0
    with pytest.raises(Refused, match="expands"):
        for block in Delivered(tmp_path / "a", "a.gz" if in_zip else None).blocks():
            unpacked += len(block)
    assert unpacked < 85 * limits.MEGABYTE
