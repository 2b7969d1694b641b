"""What Spark, Hive and pandas leave around and in their files."""

import pytest

AT = "2025-03-01 10:00:00"


def test_key_value_folders_supply_columns(shop):
    for kind in ("view", "purchase"):
        query = f"select '{AT}' as event_time, 1 as product_id, 7 as user_id"
        shop.put_parquet(f"events/event_type={kind}/brand=Black%20%26%20Co/part-0.parquet", query)
    shop.load()
    found = shop.rows("select event_type, brand from clean_events order by 1")
    assert found == [("purchase", "black & co"), ("view", "black & co")]


def test_equal_files_of_a_table_in_two_folders_are_both_rows(shop):
    shop.put(
        "stock/README.md",
        "| Column | Type |",
        "|---|---|",
        "| sku | text |",
        "| units | integer |",
        "| store | integer |",
    )
    for store in ("1", "2", "__HIVE_DEFAULT_PARTITION__"):
        shop.put(f"stock/store={store}/a.csv", "sku,units", "a,5")
    shop.load()
    assert shop.rows("select sku, units, store from stock order by 3") == [("a", 5, 1), ("a", 5, 2), ("a", 5, None)]


def test_parquet_needs_no_extension_in_a_dataset(shop):
    shop.put_parquet("clicks/20250301_000123_abcde", f"select 7 as customer_id, 1 as item_id, '{AT}' as click_time")
    shop.load()
    assert shop.items() == [1]


@pytest.mark.parametrize("index", ["", "Unnamed: 0", "__index_level_0__"])
def test_a_pandas_index_does_not_hide_an_overlap(shop, index):
    header = f"{index},event_time,event_type,product_id,user_id"
    shop.put("events/a.csv", header, f"0,{AT},view,1,7", f"1,{AT},view,2,7")
    shop.put("events/b.csv", header, f"0,{AT},view,2,7", f"1,{AT},view,3,7")
    shop.load()
    assert shop.items() == [1, 2, 3]


def test_a_refusal_for_times_blames_the_times(shop):
    shop.put_events("events/a.csv", "1740823200000,view,1,7", "1740823260000,view,2,7")
    shop.run()
    message = shop.message("events/a.csv")
    assert "epoch_ms" in message
    assert "_ids" not in message
