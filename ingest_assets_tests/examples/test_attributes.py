from datetime import date, datetime

import pytest

from ingest_assets.attributes.typing_job import AttributesJob

PRODUCTS = '[datasets.products]\nkind = "items"\nkeep = { price = "integer" }\n'


@pytest.fixture
def shop(shop):
    shop.configure(PRODUCTS)
    shop.put_events("events/a.csv", *(f"2025-01-0{day} 10:00,view,1,7" for day in range(1, 6)))
    shop.put_rankings("impressions/a.csv", *((f"2025-01-0{day}", "r", 7, [1]) for day in range(1, 6)))
    return shop


def prices(shop):
    return shop.column("select item_price from example_features order by dt")


def export(shop, day, price, path="products/products_2025-01-0{}.csv"):
    return shop.put(path.format(day), "item_id,price", f"1,{price}", "2,5")


@pytest.mark.parametrize("path", ["products/products_2025-01-0{}.csv", "products/dt=2025-01-0{}/part-0.csv"])
def test_a_daily_export_holds_once_its_day_has_ended_even_if_it_equals_one_that_was_deleted(shop, path):
    for day, price in ((1, 10), (2, 20), (3, 10), (4, 10)):
        file = export(shop, day, price, path)
        shop.load()
        file.unlink()
    assert prices(shop) == [None, 10, 20, 10, 10]
    assert shop.rows("from item_attributes order by all") == [
        *((1, datetime(2025, 1, day), price) for day, price in ((2, 10), (3, 20), (4, 10))),
        (2, datetime(2025, 1, 2), 5),
    ]


def test_a_new_export_is_read_alone_and_rebuilds_only_the_days_that_its_changes_reach(shop, monkeypatch):
    shop.configure(PRODUCTS, history_fields=["item_price"])
    export(shop, 1, 10)
    shop.load()
    read, write = [], AttributesJob.write_with_rows
    monkeypatch.setattr(AttributesJob, "write_with_rows", lambda job, *rest: read.append(job.path) or write(job, *rest))
    export(shop, 2, 10)
    assert shop.load().built == {}
    export(shop, 3, 30)
    assert shop.load().built == {
        "example_features": {date(2025, 1, 4), date(2025, 1, 5)},
        "enriched_impressions": {date(2025, 1, 5)},
    }
    assert "products/products_2025-01-01.csv" not in read
    assert [file.name for file in shop.home.typed.glob("*/*.pq")] == []
    assert shop.column("select history_item_price from enriched_impressions where dt = '2025-01-05'") == [
        [30, 10, 10, None]
    ]


def test_a_late_export_between_two_equal_ones_and_a_retraction(shop):
    for day in (1, 3):
        export(shop, day, 10)
    shop.load()
    export(shop, 2, 20)
    shop.load()
    assert prices(shop) == [None, 10, 20, 10, 10]
    shop.load(("retract", "products/products_2025-01-01.csv"))
    assert prices(shop) == [None, None, 20, 10, 10]


def test_a_catalogue_that_is_saved_over_the_last_keeps_its_earlier_values(shop):
    for day, price in ((1, 10), (3, 30), (3, 31)):
        shop.put("products/latest.csv", "item_id,valid_from,price", f"1,2025-01-0{day} 12:00,{price}")
        shop.load()
    assert prices(shop) == [None, 10, 10, 31, 31]


def test_rows_with_no_time_are_refused_unless_they_are_static(shop):
    shop.put("products/today.csv", "item_id,price", "1,10")
    assert shop.run().failed
    assert "`valid_from`" in shop.message("products/today.csv") and "`static = true`" in shop.message(
        "products/today.csv"
    )
    shop.configure(PRODUCTS + "static = true")
    shop.load()
    assert prices(shop) == [10] * 5


def test_a_bad_cell_is_null_and_listed_and_every_row_is_counted(shop):
    rows = ["1,2025-01-01,10", "1,2025-01-03,cheap", "1,soon,7", ",2025-01-01,8", "2,2025-01-01,1", "3,2025-01-01,1"]
    shop.put("products/a.csv", "item_id,valid_from,price", *rows)
    shop.load()
    assert prices(shop) == [None, 10, 10, None, None]
    assert shop.rows("select line, column_name, dropped from rejects order by 1") == [
        (3, "price", False),
        (4, "valid_from", True),
        (5, "item_id", True),
    ]
    assert shop.rows("select table_name, rows_appended, rows_skipped from files where path like 'pro%'") == [
        ("item_attributes", 4, 2)
    ]


def test_text_ids_reshaping_and_two_datasets_of_one_role(shop):
    brands = '[datasets.brands]\nkind = "items"\nstatic = true\nunnest = "skus"\ncolumns = { item_id = "skus" }\n'
    shop.configure(PRODUCTS + brands + 'keep = { "Brand Name" = "text" }', item_ids="text")
    shop.put("brands/a.jsonl", '{"Brand Name": "O\'Neil", "skus": ["1", "X"]}')
    export(shop, 4, 10)
    shop.load()
    assert shop.rows("select distinct #6, #7 from example_features order by all") == [(10, "O'Neil"), (None, "O'Neil")]
    assert shop.rows("select #3, #4 from item_attributes where item_id = id_key('1') order by valid_from") == [
        (None, "O'Neil"),
        (10, "O'Neil"),
    ]


def test_a_table_of_a_database_is_a_catalogue_too(shop):
    import duckdb

    with duckdb.connect(database := shop.root / "shop.duckdb") as connection:
        connection.execute(
            "create table p as select 1 as item_id, timestamp '2025-01-01 12:00' as valid_from, 10 as price"
        )
    shop.configure(
        f'[tables.products]\nurl = "{database}"\ntable = "p"\nkind = "items"\nkeep = {{ price = "integer" }}'
    )
    shop.load()
    with duckdb.connect(database) as connection:
        connection.execute("update p set valid_from = '2025-01-03 12:00', price = 30")
    shop.load()
    assert prices(shop) == [None, 10, 10, 30, 30]
