from datetime import date, datetime
from decimal import Decimal

import pytest

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.formats.values import Cell, ValueReader
from ingest_assets_tests.conftest import refused


def read(connection, expression, values, type="VARCHAR", zone="UTC", **options):
    """What a method of ValueReader, or a function of a reader and a cell, makes of a column."""
    connection.execute(
        f"create or replace temp table delivered as select unnest($values::varchar[])::{type} as c0",
        {"values": list(values)},
    )
    reader, cell = ValueReader(connection, "delivered", Dataset(**options), zone), Cell("c0", type, "Amount")
    query = getattr(reader, expression)(cell) if isinstance(expression, str) else expression(reader, cell)
    return [row[0] if len(row) == 1 else row for row in sql.rows(connection, f"select {query} from delivered")]


def check(connection, expression, expected, type="VARCHAR", **options):
    assert dict(zip(expected, read(connection, expression, expected, type, **options), strict=True)) == expected


def nothing(*values):
    return dict.fromkeys(values)


def cents(reader, cell):
    return reader.number(cell, "DECIMAL(6,2)")


def test_text_is_trimmed_and_composed(connection):
    expected = {"Ab c": "Ab c", " a\t": "a", "\xa0a\u200b": "a", "Cafe\u0301": "Café", "e\u0301s": "és"}
    expected |= {"NA": "NA", "~a": "~a", **nothing("", " \ufeff", None, " it's ")}
    check(connection, "text", expected, null_values=["it's"])


def test_cells_meant_to_be_empty_are_not_present(connection):
    absent = ["", None, " ", "NA", "n/a", "NULL", "NaN", "None", "\\N", "#N/A", "-999", "-999.0", "gone"]
    expected = dict.fromkeys(absent, False) | dict.fromkeys(["0", "x", "#DIV/0!", "inf", "nano"], True)
    check(connection, "is_present", expected, null_values=["-999", "gone"])
    check(connection, "is_present", {"nan": False, "inf": True, None: False}, "DOUBLE")


def test_ids_are_exact(connection):
    expected = {"12": 12, "12.0": 12, "+12": 12, "007": 7, " -3\xa0": -3, f"{2**53 - 1}.00": 2**53 - 1}
    expected |= nothing("1.5", "2.10381E+18", "0x1F", "1_000", str(2**63), "1,234", "1e2", "", "-", None)
    check(connection, "id", expected)
    check(connection, "id", {"12,0": 12, "1.000": None}, decimal=",")


def test_three_zeros_after_a_dot_may_be_thousands(connection):
    check(connection, "id", {"2.000": None, "2.00": 2, "2000.000": 2000})
    check(connection, "id", {"2.000": 2}, decimal=".")
    for values in (["2.000", "15.000", "500"], ["2.000", "2.500"], ["2.000", "a, b"]):
        with refused(r"'Amount'.*\.000'.*`decimal`"):
            read(connection, "integer", values)
    check(connection, "integer", {"2.000": 2000, "500": 500}, decimal=",")
    check(connection, "integer", {"2.000": 2, "1500.000": 1500})
    check(connection, "integer", {"2.000": 2000, "1.500.000": 1500000})
    check(connection, "integer", {str(n): n for n in range(30)} | nothing("2.000"))


def test_integers_take_separators_and_exact_exponents(connection):
    expected = {"1,234,567": 1234567, "1,234": 1234, "1 234": 1234, "1'234.00": 1234, "\u22125": -5}
    expected |= {"1e+05": 10**5, "1e+12": 10**12, "1.5E3": 1500, "100e-2": 1, "0E-10": 0}
    expected |= {"1.23456789012E+11": 123456789012, "0009007199254740993": 9007199254740993}
    expected |= nothing("1.5", "1.25e1", "2.10381E+18", "1.23457E+11", "2E+18", "12,34,5", "1e+30")
    check(connection, "integer", expected)


@pytest.mark.parametrize(
    "expected",
    [
        {"1.234": 1.234, ".5": 0.5, "1E-3": 0.001, " 2 ": 2, "1\u202f234.5": 1234.5},
        nothing("inf", "nan", "-Infinity", "1e999", "1_0", "0x1F", "about 3", "1 2", "$5", "."),
        {"1,234": 1234, "2.5": 2.5},
        {"1,234": 1.234, "2,5": 2.5, "1.234": 1234, "1.234,5": 1234.5, "1\xa0234,5": 1234.5},
        {"1,234": 1.234, "0,125": 0.125},
        {"1.234": 1234, "1.234.567": 1234567},
        {"1.234": 1.234, "a, b": None, "1.2.3": None},
        {f"{n}.5": n + 0.5 for n in range(30)} | nothing("1,5", "1,234"),
        {f"{n},5": n + 0.5 for n in range(30)} | nothing("1.5", "1.234"),
        {str(n): n for n in range(30)} | nothing("1,234"),
    ],
)
def test_the_column_settles_its_decimal_mark(connection, expected):
    check(connection, "number", expected)


@pytest.mark.parametrize("values", [["1,234", "5"], ["1,234", "1.234"], ["1,5", "2.5"], ["1,5", *["1.234"] * 30]])
def test_an_open_decimal_mark_is_refused(connection, values):
    with refused(f"'Amount'.*'{values[0]}'.*`decimal`"):
        read(connection, "number", values)


def test_the_decimal_setting_settles_it(connection):
    check(connection, "number", {"1,234": 1234, "1,5": None}, decimal=".")
    check(connection, "number", {"1,234": 1.234, "1.234": 1234, "1.5": None}, decimal=",")


def test_decimals_are_never_rounded(connection):
    expected = {"1.25": Decimal("1.25"), "1.2500": Decimal("1.25"), "125e-2": Decimal("1.25")}
    check(connection, cents, expected | nothing("1.255", "10000", "1e-3"))


def test_booleans(connection):
    expected = dict.fromkeys(["TRUE", "t", "Yes", " y", "1", "1.0"], True)
    expected |= dict.fromkeys(["False", "F", "no", "N", "0", "0.0"], False)
    check(connection, "boolean", expected | nothing("2", "yess", ""))


@pytest.mark.parametrize("method", ["id", "integer", "number", cents])
@pytest.mark.parametrize("type", ["VARCHAR", "DOUBLE", "DECIMAL(9,1)"])
def test_a_numeric_code_is_missing_however_it_is_written(connection, method, type):
    check(connection, method, {"-999": None, "-999.0": None, "999": 999}, type, null_values=["-999", "?"])


def test_codes_are_no_evidence(connection):
    check(connection, "number", {"-99.9": None, "1,5": 1.5}, null_values=["-99.9"])
    check(connection, "date", {"9999999999": None, "20240113": date(2024, 1, 13)}, null_values=["9999999999"])


@pytest.mark.parametrize(
    ("method", "type", "expected"),
    [
        ("id", "DOUBLE", {"12": 12, str(2**53 - 1): 2**53 - 1} | nothing("1.5", str(2**53), "nan", "inf")),
        ("id", "FLOAT", {"12": 12, str(2**24 + 1): None}),
        ("id", "UBIGINT", {str(2**63 - 1): 2**63 - 1, str(2**63): None}),
        ("integer", "DECIMAL(30,2)", {"9007199254740993": 9007199254740993, "1.5": None}),
        ("id", "INTEGER[]", {"[1]": None}),
        ("number", "DOUBLE", {"1.5": 1.5, "nan": None, "inf": None}),
        (cents, "DOUBLE", {"19.99": Decimal("19.99"), "1.255": None, "nan": None}),
        (cents, "DECIMAL(9,3)", {"19.99": Decimal("19.99"), "1.255": None}),
        ("boolean", "TINYINT", {"1": True, "0": False, "2": None}),
        ("boolean", "BOOLEAN", {"true": True, None: None}),
        ("text", "BIGINT", {"5": "5"}),
        ("text", "BLOB", {"Caf\\xC3\\xA9": "Café", "\\xFF": None}),
        (
            lambda r, c: r.time(c).instant,
            "TIMESTAMP_S",
            {"2024-01-13 01:02:03": datetime(2024, 1, 13, 1, 2, 3)},
        ),
    ],
)
def test_parquet_types_are_read_natively(connection, method, type, expected):
    check(connection, method, expected, type)


@pytest.mark.parametrize(
    ("value", "type", "wanted", "cause"),
    [
        ("#DIV/0!", "VARCHAR", "number", "spreadsheet error"),
        ("2.10381E+18", "VARCHAR", "integer", "rounded by a spreadsheet"),
        ("2.10381E+18", "DOUBLE", "integer", "float"),
        ("1.5", "VARCHAR", "integer", "not an integer"),
        ("1,5", "VARCHAR", "number", "decimal"),
        ("maybe", "VARCHAR", "boolean", "not a boolean"),
        ("soon", "VARCHAR", "time", "time_format"),
    ],
)
def test_a_reason_names_the_cause(connection, value, type, wanted, cause):
    assert cause in read(connection, lambda reader, cell: reader.reason(cell, wanted), [value], type)[0]
