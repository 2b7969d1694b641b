"""Rows and rankings that lie in several files, and files that several datasets read."""

import pytest

from ingest_assets_tests.shop import EVENTS

KEYED = "[datasets.events]\nunique_key = 'event_id'"
ROWS = "dt,ranking_id,customer_id,position,item_id,is_order"


def test_a_column_that_nothing_uses_hides_no_overlap_but_a_kept_one_tells_rows_apart(shop):
    shop.put("events/a.csv", f"{EVENTS},batch", "2025-01-01 10:00,view,1,7,A", "2025-01-01 10:01,view,2,7,A")
    shop.put("events/b.csv", f"{EVENTS},batch", "2025-01-01 10:01,view,2,7,B", "2025-01-01 10:02,view,3,7,B")
    shop.load()
    assert shop.items() == [1, 2, 3]
    shop.configure("[datasets.events]\nkeep = { batch = 'text' }")
    shop.load()
    assert shop.items() == [1, 2, 2, 3]


def test_a_unique_key_keeps_one_row_an_event_also_across_midnight(shop):
    shop.configure(KEYED)
    header = f"{EVENTS},event_id"
    shop.put("events/b.csv", header, "2025-01-01 10:05,view,11,7,e1", "2025-01-01 12:00,view,3,7,other")
    shop.load()
    shop.put(
        "events/a.csv",
        header,
        "2025-01-01 10:00,view,1,7,e1",
        "2025-01-01 11:00,view,2,7,e2",
        "2025-01-01 11:01,view,22,7,e2",
        "2025-01-01 12:00,view,3,7,e3",
        "2025-01-01 13:00,view,4,7,",
        "2025-01-01 13:00,view,4,7,",
        "2025-01-01 23:59,view,5,7,e5",
    )
    shop.put("events/c.csv", header, "2025-01-02 00:01,view,55,7,e5", "2025-01-02 09:00,view,6,7,e6")
    shop.load()
    assert shop.items() == shop.column("select item_id from actions order by 1") == [3, 3, 4, 4, 5, 6, 11, 22]
    assert shop.column("select rows_skipped from files order by path") == [2, 0, 1]
    shop.load(("retract", "events/a.csv"))
    assert shop.column("select item_id from actions order by 1") == [3, 6, 11, 55]


def test_the_rows_of_one_record_share_its_key(shop):
    shop.configure(f"{KEYED}\nunnest = 'product_id'")
    for name, time in (("a", "10:00"), ("b", "10:05")):
        shop.put(f"events/{name}.csv", f"{EVENTS},event_id", f'2025-01-01 {time},order,"[1,2]",7,e1')
    shop.load()
    assert shop.rows("select product_id, minute(event_time) from clean_events order by 1") == [(1, 5), (2, 5)]


def rows(*items):
    return [f"2025-01-01,r,7,{position},{item},{item == 1}" for position, item in items]


@pytest.mark.parametrize(
    ("first", "second", "items", "skipped"),
    [
        ([(1, 1), (2, 2)], [(3, 3)], [1, 2, 3], 0),
        ([(3, 3)], [(1, 1), (2, 2)], [1, 2, 3], 0),
        ([(1, 1), (2, 2)], [(2, 2), (3, 3)], [1, 2, 3], 1),
        ([(1, 1), (2, 2), (3, 3)], [(1, 3), (2, 1)], [3, 1], 3),
        ([("", 1)], [("", 2)], [2], 1),
    ],
    ids=["parts", "parts out of order", "overlap", "another ranking", "no positions"],
)
def test_a_ranking_in_two_files(shop, first, second, items, skipped):
    shop.put("impressions/a.csv", ROWS, *rows(*first))
    shop.load()
    shop.put("impressions/b.csv", ROWS, *rows(*second))
    shop.load()
    assert shop.column("select item_id from training_examples order by position") == items
    assert shop.column("select rows_skipped from files order by path") == [skipped, 0]
    assert shop.column("select count(*) from rejects") == [skipped]
    warning = f"impressions/b.csv replaces {skipped} row"
    assert (warning in shop.warnings() and "in impressions/a.csv" in shop.warnings()) == bool(skipped)


def test_parts_that_add_up_past_the_limit_are_cut_and_listed(shop, monkeypatch):
    monkeypatch.setattr("ingest_assets.events.split_rankings.MOST_ITEMS", 2)
    shop.put("impressions/a.csv", ROWS, *rows((1, 1), (3, 3)))
    shop.put("impressions/b.csv", ROWS, *rows((2, 2)))
    shop.load()
    assert shop.column("select item_id from training_examples order by position") == [1, 2]
    assert shop.rows("select path, line from rejects") == [("impressions/a.csv", 3)]


def test_a_derived_ranking_keeps_its_orders_and_earliest_items_and_lists_the_rest(shop):
    shop.put_parquet(
        "events/a.parquet",
        """select timestamp '2025-01-01' + to_seconds(i) as event_time, if(i = 10002, 'order', 'view') as event_type,
        i as product_id, 7 as user_id, 's' as user_session from range(1, 10003) as items (i)""",
    )
    shop.load()
    assert shop.rows("select count(*), count_if(is_order) from training_examples") == [(10_000, 1)]
    assert shop.rows("select line, value, dropped from rejects order by 1") == [
        (10_000, "10000", False),
        (10_001, "10001", False),
    ]
    assert "2 items past a ranking's limit" in shop.warnings()


CLICKS = """
[datasets.clicked]
kind = "clicks"
path = "impressions"
where = "is_order::boolean"
"""


@pytest.mark.parametrize("pattern", ["", 'files = "*.csv"'])
def test_a_file_feeds_every_section_that_matches_it_also_from_its_landed_copy(shop, pattern):
    file = shop.put(
        "impressions/a.csv", ROWS, *rows((1, 1), (2, 2)), "2025-01-02,s,7,1,5,false", "2025-01-01,t,8,1,1,true"
    )
    shop.load()
    file.unlink()
    shop.configure(CLICKS + pattern)
    shop.load()
    assert (shop.histories(), shop.items()) == ({"r": [], "s": [1], "t": []}, [1, 1])
    shop.forget(8)
    assert (shop.histories(), shop.items()) == ({"r": [], "s": [1]}, [1])
    assert shop.column("select rows_erased from files") == [1]
    shop.load(("retract", "impressions/a.csv"))
    assert (shop.histories(), shop.items()) == ({}, [])


def test_a_slip_in_one_section_is_an_error_and_spares_the_other(shop):
    shop.put("impressions/a.csv", ROWS, *rows((1, 1)))
    shop.configure(CLICKS.replace("is_order::", "is_oder::"))
    assert shop.run().failed
    assert shop.histories() == {"r": []} and "as clicked:" in shop.message("impressions/a.csv")


def test_a_closer_section_of_the_same_kind_takes_the_place_of_a_wider_one(shop):
    shop.configure(
        '[datasets.berlin]\nkind = "events"\npath = "events/berlin"\n'
        '[datasets.bought]\nkind = "orders"\npath = "events/bought"'
    )
    shop.put_events("events/berlin/a.csv", "2025-01-01 10:00,view,1,7")
    shop.put("events/bought/a.csv", "order_date,customer_id,config_id", "2025-01-01,7,2")
    shop.load()
    assert shop.rows("select dataset, product_id from clean_events order by 2") == [("berlin", 1), ("bought", 2)]
