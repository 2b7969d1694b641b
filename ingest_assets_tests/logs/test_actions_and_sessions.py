"""More action types, anonymous visitors, sessions by gap, and whether the result can be trained on."""

import pytest

from ingest_assets.catalog.findings import all_findings
from ingest_assets.errors import UsageError

DAY = "2025-03-01"
RANKINGS = "select ranking_id, list_transform(impressions, lambda x: x.item_id) from impressions order by 1"


def unusable(report):
    return [finding.message for finding in all_findings(report.plan) if "ranking" in finding.message]


def test_another_action_type_reaches_histories_through_its_own_extract(shop):
    shop.put_events("events/a.csv", f"{DAY} 10:00,view,1,7", f"{DAY} 10:01,Wishlist,2,7", f"{DAY} 10:02,star,3,7")
    shop.put_rankings("impressions/a.csv", ("2025-03-02", "r", 7, [9]))
    shop.load()
    assert not shop.rows("from duckdb_views() where view_name = 'other_extract'")
    shop.configure('[datasets.events]\nevent_types = { star = "like" }', action_types={"wishlist": 4, "like": 127})
    shop.load()
    assert shop.rows("select item_id, action_type from other_extract order by 1") == [(2, 4), (3, 127)]
    assert shop.rows("select actions[:4], action_types[:4] from enriched_impressions") == [
        ([3, 2, 1, 0], [127, 4, 1, 0])
    ]


@pytest.mark.parametrize("types", [{"wishlist": 3}, {"wishlist": 128}, {"view": 4}])
def test_an_action_type_must_not_take_a_built_in_code_or_word(shop, types):
    shop.configure(action_types=types)
    with pytest.raises(UsageError, match="action_types"):
        shop.land()


def test_anonymous_visitors_are_listed_and_refuse_only_a_file_with_nobody_else(shop):
    shop.put_events("events/a.csv", f"{DAY} 10:00,view,1,7", *(f"{DAY} 10:0{n},view,2," for n in range(3)))
    shop.put_events("events/b.csv", f"{DAY} 11:00,view,3,")
    shop.run()
    assert shop.statuses() == {"events/a.csv": "loaded", "events/b.csv": "refused"}
    assert shop.column("select line from rejects order by 1") == [3, 4, 5]
    assert "3 of 4 rows (75.0%) have no customer" in shop.warnings()


def test_sessions_end_where_more_than_the_gap_passes_and_not_at_midnight(shop):
    shop.configure(session_gap_minutes=30)
    times = [f"{DAY} 09:30:00", f"{DAY} 10:00:00", f"{DAY} 10:30:01", f"{DAY} 23:59:00", "2025-03-02 00:01:00"]
    lines = [f"{time},view,{item},7," for item, time in enumerate(times, 1)]
    shop.put("events/a.csv", "event_time,event_type,product_id,user_id,user_session", *lines, f"{DAY} 10:15,view,9,7,s")
    shop.load()
    assert shop.rows(RANKINGS) == [
        (f"{DAY}T09:30:00", [1, 2]),
        (f"{DAY}T10:30:01", [3]),
        (f"{DAY}T23:59:00", [4, 5]),
        ("s", [9]),
    ]


def test_a_training_set_that_cannot_be_used_says_why(shop):
    shop.put_events("events/a.csv", f"{DAY} 10:00,view,1,7")
    [no_rankings] = unusable(shop.load())
    assert "session_gap_minutes" in no_rankings

    shop.configure(session_gap_minutes=30)
    [no_pair] = unusable(shop.load())
    assert "both a positive and a negative" in no_pair

    shop.put_events("events/b.csv", f"{DAY} 10:05,purchase,2,7")
    assert unusable(shop.load()) == []

    shop.put("impressions/a.csv", "dt,ranking_id,customer_id,item_id,is_order", f"{DAY},r,7,1,0", f"{DAY},r,7,2,1")
    [displaced] = unusable(shop.load())
    assert "impressions_from" in displaced

    shop.configure(session_gap_minutes=30, impressions_from="files")
    assert unusable(shop.load()) == []


def test_unique_key_keeps_the_row_of_the_greatest_path_and_the_later_line(shop):
    shop.configure('[datasets.items]\nunique_key = ["sku"]')
    shop.put("items/README.md", "| Column | Type |", "|---|---|", "| sku | text |", "| price | integer |")
    shop.put("items/2.csv", "sku,price", "a,2", "b,3", "b,4")
    shop.load()
    shop.put("items/1.csv", "sku,price", "a,1", "c,5")
    shop.load()
    assert shop.rows("select sku, price from items order by 1") == [("a", 2), ("b", 4), ("c", 5)]
    assert shop.rows("select rows_appended, rows_skipped from files order by path") == [(1, 1), (2, 1)]
    shop.load(change=("retract", "items/2.csv"))
    assert shop.rows("select sku, price from items order by 1") == [("a", 1), ("c", 5)]


def test_a_readme_table_takes_no_name_of_a_view(shop):
    shop.put("item_attributes/README.md", "| Column | Type |", "|---|---|", "| sku | text |", "| price | integer |")
    shop.put("item_attributes/a.csv", "sku,price", "a,2")
    shop.load()
    [table] = shop.column("select table_name from files")
    assert (shop.rows(f"select sku, price from {table}"), shop.rows("from item_attributes")) == ([("a", 2)], [])
    assert f"the name item_attributes is taken, so the table is {table}" in shop.warnings()
