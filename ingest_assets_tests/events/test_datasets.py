"""The five built-in datasets, mapped layouts, and what defines a day."""

import gzip
import zipfile
from datetime import date, datetime

import pytest

from ingest_assets_tests.events.rows import view
from ingest_assets_tests.shop import EVENTS

TIMES = "select product_id, event_time::varchar, dt::varchar from clean_events order by all"


def test_every_form_of_file_loads_at_any_depth(shop):
    shop.put_events("events/2024/01/a.CSV", view(1, 1))
    shop.put("events/b.tsv", EVENTS.replace(",", "\t"), view(1, 2).replace(",", "\t"))
    (shop.inbox / "events/c.csv.gz").write_bytes(gzip.compress(f"{EVENTS}\n{view(1, 3)}\n".encode()))
    with zipfile.ZipFile(shop.inbox / "events/d.zip", "w") as archive:
        archive.writestr("in/d.csv", f"{EVENTS}\n{view(1, 4)}\n")
    columns = "timestamp '2024-01-01 10:00' as event_time, 'view' as event_type, 5 as product_id, 1 as user_id"
    shop.put_parquet("events/e.parquet", f"select {columns}")
    shop.put_events("elsewhere/f.csv", view(1, 6))
    shop.load()
    assert shop.rows(TIMES) == [(item, "2024-01-01 10:00:00", "2024-01-01") for item in range(1, 7)]
    assert shop.column("select distinct dataset from clean_events") == ["events"]
    assert shop.statuses()["events/d.zip/in/d.csv"] == "loaded"


def test_the_time_wins_over_the_date_and_the_date_over_the_folder(shop):
    rows = ["1,1,2024-01-01 10:00:00,2024-01-02", "1,2,,2024-01-02", "1,3,,"]
    shop.put("clicks/dt=2024-01-03/a.csv", "customer_id,item_id,click_time,dt", *rows)
    shop.put("add_to_carts/dt=2024-01-03/a.csv", "customer_id,config_id,simple_id", "1,4,9")
    shop.put("previous_orders/a.csv", "customer_id,config_id,order_date", "1,5,2024-01-02")
    shop.load()
    assert shop.rows("select product_id, dataset, event_type, event_time, day(dt) from clean_events order by 1") == [
        (1, "clicks", "click", datetime(2024, 1, 1, 10), 1),
        (2, "clicks", "click", datetime(2024, 1, 2), 2),
        (3, "clicks", "click", datetime(2024, 1, 3), 3),
        (4, "add_to_carts", "cart", datetime(2024, 1, 3), 3),
        (5, "previous_orders", "order", datetime(2024, 1, 2), 2),
    ]


def test_one_zone_defines_days_and_a_bare_date_is_never_shifted(shop):
    shop.configure('[datasets.clicks]\ntime_zone = "Asia/Tokyo"', day_time_zone="America/New_York")
    shop.put_events("events/a.csv", view(2, 1, "04:59:59 UTC"), view(2, 2, "07:00:00+02:00"), view(1, 3, "23:00:00"))
    shop.put("clicks/a.csv", "customer_id,item_id,click_time,dt", "1,4,2024-01-02 09:00:00,", "1,5,,2024-01-02")
    shop.load()
    assert shop.rows(TIMES) == [
        (1, "2024-01-02 04:59:59", "2024-01-01"),
        (2, "2024-01-02 05:00:00", "2024-01-02"),
        (3, "2024-01-02 04:00:00", "2024-01-01"),
        (4, "2024-01-02 00:00:00", "2024-01-01"),
        (5, "2024-01-02 05:00:00", "2024-01-02"),
    ]


@pytest.mark.parametrize("zone", ["America/Havana", "America/Santiago"])
def test_a_bare_date_keeps_its_day_where_clocks_change_at_midnight(shop, zone):
    days = {"America/Havana": ["2024-03-10", "2024-11-03"], "America/Santiago": ["2024-04-07", "2024-09-08"]}[zone]
    shop.configure(day_time_zone=zone)
    shop.put("previous_orders/a.csv", "customer_id,config_id,order_date", *(f"1,1,{day}" for day in days))
    shop.load()
    assert shop.column("select dt::varchar from actions order by 1") == days


def test_another_layout_is_mapped(shop):
    shop.configure("""
        [datasets.rocket]
        kind = "events"
        path = "exports/r"
        header = ["timestamp", "visitorid", "event", "itemid"]
        columns = { event_time = "timestamp", user_id = "visitorid", product_id = "itemid", event_type = "event" }
        event_types = { addtocart = "cart", Transaction = "order" }
        time_format = "epoch_ms"
        delimiter = "~"
        null_values = ["-1"]
    """)
    shop.put("exports/r/a.csv", *(f"1704103200123~{row}" for row in ("7~view~1", "7~AddToCart~2", "7~transaction~3")))
    shop.put("exports/r/b.csv", "1704103200124~-1~view~4", "1704103200124~7~like~5")
    shop.load()
    when = datetime(2024, 1, 1, 10, 0, 0, 123000)
    assert shop.rows("from actions order by item_id") == [(date(2024, 1, 1), 7, when, n, n) for n in (1, 2, 3)]
    assert shop.rows("select dataset, user_id from clean_events where product_id = 4") == [("rocket", None)]


def test_a_file_that_lacks_a_column_is_refused_by_name_and_the_others_load(shop):
    shop.put("events/a.csv", "event_time,event_type,product_id", "2024-01-01 10:00:00,view,1")
    shop.put("clicks/a.csv", "customer_id,item_id", "1,2")
    shop.put("elsewhere/a.csv", "x,y", "1,2")
    shop.put_events("events/b.csv", view(1, 3))
    shop.put_events("events/header only.csv")
    assert shop.run().failed
    assert shop.items() == [3]
    assert "(user_id)" in shop.message("events/a.csv")
    assert "(click_time or dt)" in shop.message("clicks/a.csv")
    assert [status for _, status in sorted(shop.statuses().items())] == [
        *("refused", "waiting", "refused", "loaded", "loaded")
    ]
    assert not shop.load().attempts
