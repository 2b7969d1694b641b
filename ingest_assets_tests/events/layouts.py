"""The oracle's rows as the lines of each dataset's files."""

import json
from datetime import datetime, timedelta
from itertools import groupby

HEADERS = {
    "events": "event_time,event_type,product_id,user_id,user_session,price",
    "clicks": "click_time,dt,item_id,customer_id",
    "add_to_carts": "occurred_at,dt,config_id,customer_id",
    "previous_orders": "occurred_at,order_date,config_id,customer_id",
    "impressions": "dt,ranking_id,customer_id,impressions,shown_at",
}


def cells(dataset, row):
    if dataset == "impressions":
        return (
            *row[:3],
            json.dumps([{"item_id": item, "is_order": ordered} for item, ordered in row.items]),
            row.shown_at and f"{row.shown_at}Z",
        )
    if dataset == "events":
        return f"{row.when} UTC", *row[1:]
    time, day = (f"{row.when.isoformat()}Z", "") if isinstance(row.when, datetime) else ("", row.when)
    return time, day, row.item, row.customer


def put(shop, path, rows, junk=0):
    """`junk` more rows follow, which have no readable time."""
    dataset = path.partition("/")[0]
    header = HEADERS[dataset]
    lines = [cells(dataset, row) for row in rows] + [["never"] + [""] * header.count(",")] * junk
    shop.put_rows(path, header, lines)


def put_as_json_log(shop, path, events):
    """The same events as a log that needs every dataset key: lists in records, among records that are no events."""
    records = [{"kind": "heartbeat", "who": {"id": "x"}, "hits": [{"at": 0}]}]
    for customer, hits in groupby(events, key=lambda event: event.customer):
        listed = [
            {
                "at": (e.when - datetime(1970, 1, 1)) // timedelta.resolution,
                "verb": e.type,
                "sku": e.item,
                "visit": e.session,
                "cents": e.price and e.price * 100,
            }
            for e in hits
        ]
        records.append({"kind": "visit", "who": {"id": customer}, "hits": listed})
    shop.put(path, *map(json.dumps, records))


JSON_LOG = """
[datasets.log]
kind = "events"
unnest = "hits"
where = "kind = 'visit'"
computed = { price = "hits.cents::double / 100" }
time_format = "epoch_us"
[datasets.log.columns]
event_time = "hits.at"
event_type = "hits.verb"
product_id = "hits.sku"
user_id = "who.id"
user_session = "hits.visit"
"""
