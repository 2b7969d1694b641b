"""Runs the examples of docs/readers.md."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from ingest_assets.core import sql
from ingest_assets_tests.engines.test_spark import needs_java
from ingest_assets_tests.shop import DAILY_ASSETS, EVENTS, Shop

PAGE = (Path(__file__).parents[1] / "docs/readers.md").read_text(encoding="utf-8")
CATALOG, *FILES, SPARK = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
FOLDERS = {name: name for name in DAILY_ASSETS if name != "raw_events"} | {"tides": "readme_tables/tides"}
LONG_ID = 2**60 + 1


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("readers"))
    shop.configure(past_actions_count=4, history_fields=["price"])
    types = ["view", "cart", "purchase"]
    # A missing id, a file with no prices, and a row that two files hold.
    events = [f"2024-01-0{1 + n % 2} 10:00:00,{types[n % 3]},{LONG_ID + n},{n % 5},{n}.25" for n in range(60)]
    shop.put("events/a.csv", f"{EVENTS},price", *events, "2024-01-01 11:00:00,view,,1,1.5")
    shop.put("events/b.csv", f"{EVENTS},price", events[0], "2024-01-01 12:00:00,view,5,1,2.5")
    shop.put_events("events/c.csv", "2024-01-01 13:00:00,view,6,1")
    shop.put_rankings("impressions/a.csv", *[("2024-01-02", "r", 1, [LONG_ID, 2])] * 2, ("2024-01-03", "s", 9, [3]))
    shop.put("tides/README.md", "## Schema", "- year (integer): When", "- height (numeric): Metres")
    shop.put("tides/a.csv", "year,height", *(f"{2020 + n % 2},{n}.5" for n in range(50)))
    shop.load()
    return shop


def spelled(rows, names):
    """Readers differ in how they type days, so values are compared as text."""
    return sorted(json.dumps([row[name] for name in names], default=str) for row in rows)


def assert_equal_to_view(shop, view, rows):
    names = [name for name, *_ in shop.rows(f"describe {view}")]
    expected = [dict(zip(names, row, strict=True)) for row in shop.rows(f"from {view}")]
    assert expected and spelled(rows, names) == spelled(expected, names), view


@pytest.mark.parametrize("example", [CATALOG, *FILES], ids=lambda example: example.split()[1])
def test_an_example_gives_the_rows_of_each_view(shop, example):
    for view, folder in FOLDERS.items():
        names = {"warehouse": shop.home.warehouse, "view": view, "folder": str(shop.home.warehouse / folder)}
        names["partitioning"] = "hive" if view in DAILY_ASSETS else None
        exec(example, names)
        assert_equal_to_view(shop, view, pa.table(names["rows"]).to_pylist())


def test_no_view_calls_if_which_duckdb_1_4_lacks_as_a_function(shop):
    texts = shop.column(
        "select sql from duckdb_views() where not internal "
        "union all select macro_definition from duckdb_functions() where not internal"
    )
    assert len(texts) > len(FOLDERS) and not [text for text in texts if re.search(r'\bif"?\(', text, re.IGNORECASE)]


def test_no_float_has_an_encoding_that_spark_4_0_lacks(shop, connection, tmp_path):
    sql.write(connection, "select range / 7 as x, [x::float] as y from range(20000)", tmp_path / "a.parquet")
    files = f"parquet_metadata(['{shop.home.warehouse}/[a-z]*/**/*.parquet', '{tmp_path}/a.parquet'])"
    encodings = shop.column(f"select distinct encodings from {files} where type in ('DOUBLE', 'FLOAT')")
    assert encodings and "BYTE_STREAM_SPLIT" not in " ".join(encodings)


@needs_java
@pytest.mark.slow
def test_spark_gives_the_rows_of_each_view(shop, tmp_path):
    script = f"""
import json, sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
spark = spark.config("spark.sql.codegen.wholeStage", "false").getOrCreate()
for view, folder in json.loads(sys.argv[1]).items():
    exec({SPARK!r})
    with open(view, "w") as file:
        json.dump([row.asDict(recursive=True) for row in rows.collect()], file, default=str)
"""
    folders = json.dumps({view: str(shop.home.warehouse / folder) for view, folder in FOLDERS.items()})
    environment = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
        "TZ": "UTC",
    }
    subprocess.run([sys.executable, "-c", script, folders], cwd=tmp_path, env=environment, check=True)
    for view in FOLDERS:
        assert_equal_to_view(shop, view, json.loads((tmp_path / view).read_text()))
