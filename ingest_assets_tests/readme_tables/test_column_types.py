import pytest

from ingest_assets.core.column_types import duckdb_type

WORDS = {
    "VARCHAR": ["string", "Text", "character", "varchar(20)", "factor", "`str`", "<chr>"],
    "BIGINT": ["integer", "INT", "int64", "bigint not null", "nullable integer", "int(11)"],
    "DOUBLE": ["numeric", "double", "float", "decimal", "double precision", "numeric (kg)", "decimal(50,2)"],
    "DECIMAL(10,2)": ["decimal(10,2)", "NUMERIC (10, 2)"],
    "DECIMAL(5,0)": ["numeric(5)"],
    "BOOLEAN": ["boolean", "bool", "logical"],
    "DATE": ["date", "date (YYYY-MM-DD)", "Date YYYY-MM-DD"],
    "TIMESTAMP": ["timestamp", "date-time", "datetime64[ns]", "POSIXct", "timestamp with time zone"],
    None: ["", "kg", "years", "%", "decimal degrees", "number of fish", "time", "int); drop table x"],
}


@pytest.mark.parametrize(("word", "expected"), [(word, name) for name in WORDS for word in WORDS[name]])
def test_a_word_names_its_type(word, expected):
    assert duckdb_type(word) == expected


@pytest.mark.parametrize("name", [word for word in WORDS if word])
def test_a_type_is_duckdbs_own_and_names_itself(connection, name):
    assert connection.execute(f"select typeof(null::{name})").fetchone() == (duckdb_type(name),)
