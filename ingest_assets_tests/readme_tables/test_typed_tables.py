"""From a README and its files to a table's rows, columns and Parquet files."""

import zipfile
from datetime import date, datetime
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from ingest_assets.storage.partitions import parts
from ingest_assets_tests.readme_tables.ports import PORTS, columns, put_ports, put_readme, rows, tables, warnings


def test_types_come_from_the_readme_and_bad_cells_are_listed(shop):
    types = {"s": "string", "i": "integer", "n": "numeric", "p": "decimal(5,2)", "b": "boolean", "d": "date"}
    lines = [f"- {name} ({word}): x" for name, word in {**types, "t": "timestamp"}.items()]
    put_readme(shop, "1.1_Catch", *lines, "- u: x", "", "Missing data codes: -999")
    shop.put(
        "1.1_Catch/a.csv",
        "U,t,d,b,p,n,i,s",
        '1,2024-01-02T03:00:00+01:00,2024-01-02,yes,1.25,0.5,12.0," Two\nLines "',
        "-999,NA,n/a,null,,-999,-999,NA",
        "3,,2024-02-30,,,45%,1.5,bad",
        "4,,,,,,,too,many",
        "5,2024-01-02 03:00:00",
    )
    shop.load()
    stored = ["VARCHAR", "BIGINT", "DOUBLE", "DECIMAL(5,2)", "BOOLEAN", "DATE", "TIMESTAMP", "VARCHAR"]
    assert columns(shop, "catch") == list(zip("sinpbdtu", stored, strict=True))
    assert rows(shop, "catch") == [
        ("NA", *[None] * 7),
        ("Two\nLines", 12, 0.5, Decimal("1.25"), True, date(2024, 1, 2), datetime(2024, 1, 2, 2), "1"),
        ("bad", *[None] * 6, "3"),
        (*[None] * 6, datetime(2024, 1, 2, 3), "5"),
    ]
    assert shop.rows("select line, column_name, value, dropped from rejects order by all") == [
        (5, "d", "2024-02-30", False),
        (5, "i", "1.5", False),
        (5, "n", "45%", False),
        (6, None, "4,,,,,,,too,many", True),
    ]
    assert "a percentage" in shop.column("select reason from rejects where column_name = 'n'")[0]
    assert shop.rows("select rows_appended, rows_skipped from files") == [(4, 1)]
    assert "1 short row" in warnings(shop)
    assert "no type for u" in warnings(shop)


def test_extra_columns_are_dropped_or_added_once(shop):
    put_readme(shop, "ports")
    shop.put("ports/b.csv", "port,boats,my_note,year", "Brest,2,b,2024")
    shop.load()
    shop.put("ports/a.csv", "Port,baots,My Note", "Vigo,1,a")
    shop.load()
    assert rows(shop, "ports") == [("Brest", 2), ("Vigo", None)]
    assert "'boats' is in the README but not in the file (nearest in the file: 'baots')" in warnings(shop)
    shop.configure(extra_columns="expand")
    shop.load()
    assert [name for name, _ in columns(shop, "ports")] == ["port", "boats", "baots", "My Note", "year"]
    assert rows(shop, "ports") == [("Brest", 2, None, "b", "2024"), ("Vigo", None, "1", "a", None)]
    assert {part.parent.name for part in parts(shop.home.tables / "ports")} == {"ports"}


def test_a_column_with_and_without_its_unit_is_one_column(shop):
    shop.configure(extra_columns="expand")
    put_readme(shop, "ponds", "- pond: Name", "- depth (m): At the middle", "- year (integer): When")
    shop.put("ponds/a.csv", "pond,depth,year,cost", "a,1,2023,5")
    shop.put("ponds/b.csv", "pond,depth (m),year,cost (EUR)", "b,2,2024,6")
    shop.load()
    assert [name for name, _ in columns(shop, "ponds")] == ["pond", "depth", "year", "cost", "cost (EUR)"]
    assert rows(shop, "ponds") == [("a", "1", 2023, "5", None), ("b", "2", 2024, None, "6")]
    second = pq.ParquetFile(parts(shop.home.tables / "ponds")[1])
    assert second.schema.names == ["pond", "depth", "year", "cost (EUR)", "_file", "_line"]
    assert second.metadata.metadata[b"column.depth"].startswith(b"At the middle")


def test_names_that_differ_only_in_punctuation_are_two_columns(shop):
    put_readme(shop, "prices", "- Change (integer): Euros", "- Change % (integer): Percent")
    shop.put("prices/a.csv", "Change %,Change", "10,1", "change,CHANGE %", "2,20")
    shop.load()
    assert rows(shop, "prices") == [(1, 10), (2, 20)]


@pytest.mark.parametrize("lines", [("1.000;1.234,5", "15.300;0,25"), ("1,000;1,234.5", "15,300;0.25")])
def test_one_column_settles_the_decimal_mark_of_another(shop, lines):
    put_readme(shop, "catch", "- boxes (integer): Count", "- weight (numeric): Kilos")
    shop.put("catch/a.csv", "boxes;weight", *lines, "```")
    shop.put("catch/open.csv", "boxes;weight", "1,000;2")
    assert shop.run().failed
    assert rows(shop, "catch") == [(1000, 1234.5), (15300, 0.25)]
    assert "set `decimal`" in shop.message("catch/open.csv")


def test_options_apply_by_table_name(shop):
    put_readme(shop, "ports", "- port: Name", "- boats: Count")
    (shop.inbox / "ports/a.csv").write_bytes("Łódź|1\nBrest|none yet\n".encode("cp1250"))
    options = '[datasets.ports]\nheader = ["port", "boats"]\nencoding = "cp1250"\nnull_values = ["none yet"]\n'
    shop.configure(options + 'types = { Boats = "integer", ships = "integer" }')
    shop.load()
    assert rows(shop, "ports") == [("Brest", None), ("Łódź", 1)]
    assert "types names ships" in warnings(shop)

    shop.configure(options + 'types = { boats = "whole" }')
    assert shop.run().failed
    assert "datasets.ports.types.boats" in shop.message("ports/a.csv")
    (shop.inbox / "ports/a.csv").unlink()
    shop.configure(options.replace("cp1250", "cp1252"))
    shop.load()
    assert rows(shop, "ports") == [("Brest", None), ("Łódź", "1")]
    assert "need the file itself" in warnings(shop)


def test_all_rows_are_kept_and_a_repeated_key_is_reported(shop):
    put_readme(shop, "ports", "- note: Any", *PORTS)
    shop.put("ports/a.csv", "note,port,boats", ",Vigo,1", "x,Brest,1")
    shop.put("ports/b.csv", "note,port,boats", ",Vigo,1")
    shop.put("ports/copy.csv", "note,port,boats", ",Vigo,1")
    shop.put("ports/other.csv", "port,x,y,z", "Vigo,1,2,3")
    assert shop.run().failed
    assert shop.column("select status from files order by path") == ["loaded", "loaded", "duplicate", "refused"]
    assert shop.column("select port from ports order by all") == ["Brest", "Vigo", "Vigo"]
    assert "the likely key (port) repeats across files in 1 row" in warnings(shop)


def test_a_table_is_partitioned_by_year_and_documented(shop):
    put_readme(shop, "by_year", *PORTS, "- year (integer): When")
    shop.put("by_year/a.csv", "port,boats,year", "Vigo,1,2023", "Brest,2,2024", "Cork,3,")
    put_readme(shop, "by_date", *PORTS, "- day (date): When")
    shop.put("by_date/a.csv", "port,boats,day", "Vigo,1,2023-05-01")
    put_ports(shop, "no_rows")
    shop.load()
    assert rows(shop, "no_rows") == []
    hive = f"read_parquet('{shop.home.tables}/by_year/*/*.parquet', hive_partitioning = true)"
    assert shop.rows(f"select year, _file, _line from {hive} order by _line") == [
        (2023, "by_year/a.csv", 2),
        (2024, "by_year/a.csv", 3),
        (None, "by_year/a.csv", 4),
    ]
    [part] = parts(shop.home.tables / "by_date")
    assert part.parent.name == "year=2023"
    expected = {b"title": b"Ports", b"description": b"Where boats land.", b"column.boats": b"Count"}
    assert expected.items() <= pq.read_metadata(part).metadata.items()
    comments = "select comment from duckdb_{}() where {}_name = 'by_date'"
    assert shop.column(comments.format("views", "view")) == ["Ports\n\nWhere boats land."]
    assert shop.column(comments.format("columns", "table")) == ["Its name", "Count", "When"]


def test_a_zip_brings_its_own_readme(shop):
    with zipfile.ZipFile(shop.inbox / "2_Ports.zip", "w") as archive:
        archive.writestr("ReadMe.txt", "\n".join(["Columns", *PORTS]))
        archive.writestr("data/a.csv", "port,boats\nVigo,1\n")
    shop.load()
    assert tables(shop) == {"2_Ports.zip/data/a.csv": "ports"}
    assert rows(shop, "ports") == [("Vigo", 1)]


def test_hostile_names_and_descriptions_stay_text(shop):
    names = ['a"; drop view files; --', "../it's [x]*?", "$1 {b} \\", "v0", "filename", "select"]
    text = "it's \"; drop -- $x \\x00 é **b** <i>"
    folder = 'a..\'; [x]*? "$1" year=1'
    put_readme(shop, folder, *(f"- `{name}` (integer): `{text}`" for name in names))
    shop.put_rows(f"{folder}/'[a]*.csv", ",".join(names), [range(6), ["x", *range(5)]])
    shop.load()
    [table] = tables(shop).values()
    assert table == "a_x_1_year_1"
    assert columns(shop, table) == [(name, "BIGINT") for name in names]
    assert rows(shop, table) == [(0, 1, 2, 3, 4, 5), (None, 0, 1, 2, 3, 4)]
    assert shop.rows("select path, column_name from rejects") == [(f"{folder}/'[a]*.csv", names[0])]
    assert set(shop.column(f"select comment from duckdb_columns() where table_name = '{table}'")) == {text}
    [part] = parts(shop.home.tables)
    assert pq.read_metadata(part).metadata[f"column.{names[1]}".encode()].decode() == text


@pytest.mark.parametrize(("weight", "expected"), [("0.5", (2, 0.5)), ("0,5", (2000, 0.5)), ("1.000.000", (2000, 1e6))])
def test_another_column_settles_a_dot_in_whole_numbers(shop, weight, expected):
    put_readme(shop, "catch", "- fish (integer): x", "- weight (numeric): x")
    shop.put("catch/a.csv", "fish;weight", f"2.000;{weight}")
    shop.load()
    assert rows(shop, "catch") == [expected]


def test_a_dot_that_nothing_settles_is_read_with_a_warning(shop):
    put_readme(shop, "catch", "- port (string): x", "- weight (numeric): x")
    shop.put("catch/a.csv", "port;weight", "a;1.200", "b;500")
    shop.load()
    assert rows(shop, "catch") == [("a", 1.2), ("b", 500)]
    assert "every dot in weight" in warnings(shop)
    shop.configure('[datasets.catch]\ndecimal = ","')
    shop.load()
    assert rows(shop, "catch") == [("a", 1200), ("b", 500)]
    assert "every dot" not in warnings(shop)


def test_events_that_a_readme_turns_into_a_table_are_named(shop):
    shop.put_events("export/a.csv", "2024-01-02 10:00,view,1,7")
    shop.load()
    assert shop.items() == [1]
    put_readme(shop, "export", *(f"- {name}: x" for name in ("event_time", "event_type", "product_id", "user_id")))
    shop.load()
    assert shop.items() == []
    assert "move events into events/" in warnings(shop)
