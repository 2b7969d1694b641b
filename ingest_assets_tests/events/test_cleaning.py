"""Cleaning, and the watermark rules."""

from datetime import date, datetime

from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets_tests.events.rows import view
from ingest_assets_tests.shop import EVENTS

REJECTS = "select line, column_name, value, dropped from rejects order by all"
COUNTS = "select path, rows_appended, rows_skipped from files order by all"


def test_raw_events_are_as_delivered_and_clean_events_are_cleaned(shop):
    delivered = (" 2024-01-01 10:00:00 UTC", " VIEW ", "12.0", "9007199254740993", "A.B", "  ", " 1.50", "7", "S1 ")
    header = "event_time,event_type,product_id,category_id,category_code,brand,price,user_id,user_session,Note"
    shop.put_rows("events/a.csv", header, [(*delivered, "Hi")])
    shop.load()
    day = date(2024, 1, 1)
    assert shop.rows("from raw_events") == [(*delivered, {"Note": "Hi"}, "events", day, "events/a.csv", 2)]
    assert shop.rows("from clean_events") == [
        (datetime(2024, 1, 1, 10), "view", 12, 2**53 + 1, "a.b", None, 1.5, 7, "s1", "events", day)
    ]
    assert shop.rows(REJECTS) == []


def test_bad_cells_become_null_and_bad_rows_are_listed_once_on_their_lines(shop):
    shop.put(
        "events/a.csv",
        "Export of January",
        f"{EVENTS},price,brand",
        f'{view(1, 1)},free,"two\nlines"',
        "",
        f"{view(1, 1.5)},1,b",
        f"{view(1, 3, customer='2.10381E+18')},1,b",
        f"{view(1, 4, customer='')},1,b",
        "soon,view,x,y,z,b",
        f"{view(1, 6)},1,b,extra",
        view(1, 7),
        *[f"{view(2, 8)},1,b"] * 6,
    )
    shop.load()
    assert shop.rows(REJECTS) == [
        (3, "price", "free", False),
        (6, "product_id", "1.5", False),
        (7, "user_id", "2.10381E+18", False),
        (8, "user_id", None, False),
        (9, "event_time", "soon", True),
        (10, None, f"{view(1, 6)},1,b,extra", True),
        (11, None, view(1, 7), True),
    ]
    assert shop.items() == [1, 3, 4, *[8] * 6, None]
    assert shop.column("select item_id from actions order by 1") == [1, *[8] * 6]
    assert shop.rows(COUNTS) == [("events/a.csv", 10, 3)]
    assert shop.rows("select day(dt), list(_line order by _line) from raw_events group by 1 order by 1") == [
        (1, [3, 6, 7, 8]),
        (2, [12, 13, 14, 15, 16, 17]),
        (None, [9, 10, 11]),
    ]


def test_more_than_half_unusable_refuses_a_file_and_its_previous_version_stays(shop):
    half = [view(1, 1), view(1, 2), view(1, 3, customer="x"), "never,view,4,1"]
    shop.put_events("events/a.csv", *half)
    shop.load()
    shop.put_events("events/a.csv", *half, view(1, "sku-5"))
    assert shop.run().failed
    assert (shop.items(), shop.statuses()) == ([1, 2, 3], {"events/a.csv": "refused"})
    assert "3 of 5 rows" in shop.message("events/a.csv")
    assert "previous version stays loaded" in shop.message("events/a.csv")


def test_other_event_types_are_counted_and_are_no_actions(shop):
    types = ["view", "click", "cart", "add_to_cart", "purchase", "order", "remove_from_cart", ""]
    shop.put_events("events/a.csv", *(f"2024-01-01 10:00:00,{name},{i},1" for i, name in enumerate(types)))
    facts = shop.load().plan[CLEAN_EVENTS].facts(date(2024, 1, 1))
    assert shop.items() == list(range(8))
    assert shop.column("select action_type from actions order by item_id") == [1, 1, 2, 2, 3, 3]
    assert facts["other_event_types"] == {"remove_from_cart": 1, "(empty)": 1}


def test_a_row_in_several_files_loads_as_often_as_the_file_with_most_copies_has_it(shop):
    shop.put_events("events/a.csv", view(1, 1), view(1, 1), view(1, 2))
    respelled = ["1,1.0, VIEW,2024-01-01T11:00:00+01:00"] * 3
    shop.put("events/b.csv", "user_id,product_id,event_type,event_time", *respelled)
    shop.put("events/c.csv", f"{EVENTS},device", f"{view(1, 2)},phone")
    shop.put("events/d.csv", f"Device,{EVENTS}", f" Phone,{view(1, 2)}", f"desk,{view(1, 2)}")
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "1,1,2024-01-01 10:00:00")
    shop.load()
    assert shop.items() == [1, 1, 1, 1, 2, 2]
    assert [row[1:] for row in shop.rows(COUNTS)] == [(1, 0), (3, 0), (1, 2), (0, 1), (1, 1)]
    shop.load(("retract", "events/a.csv"))
    assert shop.items() == [1, 1, 1, 1, 2, 2]


def test_equal_rows_are_real_repeats_in_one_dated_folder_or_without_a_time(shop):
    shop.put_events("events/dt=2024-01-01/a.csv", view(1, 1), view(1, 2))
    shop.put_events("events/dt=2024-01-01/b.csv", view(1, 1))
    shop.put_events("events/again.csv", view(1, 1), view(1, 3))
    shop.put("previous_orders/a.csv", "customer_id,config_id,order_date", "1,4,2024-01-01")
    shop.put("previous_orders/b.csv", "customer_id,config_id,order_date", "1,4,2024-01-01", "1,5,2024-01-01")
    shop.load()
    assert shop.items() == [1, 1, 2, 3, 4, 4, 5]


def test_hold_keeps_out_late_actions_until_restate_loads_them(shop):
    shop.configure(late_rows="hold")
    shop.put_events("events/a.csv", view(2, 1))
    shop.put_events("events/b.csv", view(1, 2))
    shop.put_rankings("impressions/a.csv", ("2024-01-04", "new", 1, [9]))
    shop.load()
    shop.put_events("events/c.csv", view(1, 3), view(2, 4), view(2, 5, "10:00:01"))
    shop.put("clicks/a.csv", "customer_id,item_id,dt", "1,6,2024-01-01")
    shop.put_rankings("impressions/b.csv", ("2024-01-02", "old", 1, [9]))
    shop.load()
    assert shop.histories() == {"new": [5, 1, 2, 6], "old": [2, 6]}
    assert shop.rows("select path, line, dropped from rejects where reason like '%late_rows%' order by all") == [
        ("events/c.csv", 2, True),
        ("events/c.csv", 3, True),
    ]
    assert ("events/c.csv", 1, 2) in shop.rows(COUNTS)

    shop.configure(late_rows="restate")
    shop.load()
    assert shop.histories() == {"new": [5, 4, 1, 3, 2, 6], "old": [3, 2, 6]}
    assert shop.rows(REJECTS) == []


def test_lateness_goes_by_the_scan_that_first_found_the_file(shop):
    shop.configure(late_rows="hold")
    shop.put_events("events/a.csv", view(1, 1))
    shop.put("events/broken.csv", "x,y", "1,2")
    shop.run()
    shop.put_events("events/b.csv", view(3, 2))
    shop.load()
    shop.put_events("events/a.csv", view(1, 3))
    shop.put_events("events/broken.csv", view(2, 4))
    shop.load()
    assert shop.items() == [2, 3, 4]


def test_a_copy_that_is_edited_is_late_by_its_own_arrival(shop):
    shop.configure(late_rows="hold")
    shop.put_events("events/a.csv", view(1, 1))
    shop.load()
    shop.put_events("events/b.csv", view(1, 1))
    shop.load()
    shop.put_events("events/b.csv", view(1, 2), view(1, 3, "11:00:00"))
    shop.load()
    assert shop.items() == [1, 3]
