import hashlib

import pytest

from ingest_assets.core import ids

AT = "2025-03-01 10:00:00"


def key(text):
    return int.from_bytes(hashlib.md5(text.encode()).digest()[:8], "little") >> 1


@pytest.fixture
def text_shop(shop):
    shop.configure(customer_ids="text", item_ids="text")
    return shop


def test_a_text_id_keeps_its_case_and_zeros_but_not_the_point_that_pandas_adds(text_shop):
    spelled = [" 007 ", "7", "7.0", "Ab", "ab", "7.00", "x.0", "größe'", "1e3"]
    text_shop.put_events("events/a.csv", *(f"{AT},view,{item},Ann" for item in spelled))
    text_shop.load()
    wanted = ["007", "7", "7", "Ab", "ab", "7.00", "x.0", "größe'", "1e3"]
    assert text_shop.items() == sorted(map(key, wanted))
    assert sorted(text_shop.rows("from item_keys")) == sorted((key(text), text) for text in set(wanted))
    assert text_shop.rows("select *, id_key('Ann') from customer_keys") == [(key("Ann"), "Ann", key("Ann"))]


def test_every_layout_gives_an_id_the_same_key(text_shop):
    text_shop.put_parquet(
        "clicks/a.parquet", f"select 12 as customer_id, 34.0::double as item_id, '{AT}' as click_time"
    )
    text_shop.put_rankings("impressions/a.csv", ("2025-03-02", "r1", "12", [34, "Z9"]))
    text_shop.put("impressions/b.csv", "dt,ranking_id,customer_id,item_id,is_order", "2025-03-02,r2,12.0,Z9,true")
    text_shop.load()
    assert text_shop.histories() == {"r1": [key("34")], "r2": [key("34")]}
    assert text_shop.column("select item_id from training_examples order by ranking_id, position") == [
        key("34"),
        key("Z9"),
        key("Z9"),
    ]
    assert text_shop.column("select source_id from item_keys order by 1") == ["34", "Z9"]


def test_a_file_refused_for_text_ids_names_the_setting_that_then_loads_it(shop):
    shop.put_events("events/a.csv", f"{AT},view,SKU-1,7")
    shop.run()
    assert 'set `item_ids` = "text"' in shop.message("events/a.csv")
    shop.configure(item_ids="text")
    shop.load()
    assert shop.rows("select customer_id, item_id from actions") == [(7, key("SKU-1"))]


def test_an_id_leaves_the_keys_with_its_last_file(text_shop):
    text_shop.put_events("events/a.csv", f"{AT},view,a,Ann")
    text_shop.put_events("events/b.csv", f"{AT},view,b,Ann")
    text_shop.load()
    text_shop.load(change=("retract", "events/a.csv"))
    assert text_shop.column("select source_id from item_keys") == ["b"]


def test_two_ids_that_share_a_key_are_named_and_block_the_training_set(text_shop, monkeypatch):
    # No two texts are known to share 63 bits of MD5, so the key is made to be their length.
    monkeypatch.setattr(ids, "id_key_sql", "strlen({})::bigint".format)
    text_shop.put_events("events/a.csv", f"{AT},view,cap,Ann")
    text_shop.put_events("events/b.csv", f"{AT},view,hat,Ann")
    report = text_shop.run()
    assert any("cap" in error and "hat" in error for error in report.errors), report.errors
    assert text_shop.rows("from enriched_impressions") == []
