"""The oracle's rows as the lines of each dataset's files."""

import json
from datetime import datetime

HEADERS = {
    "events": "event_time,event_type,product_id,user_id,user_session",
    "clicks": "click_time,dt,item_id,customer_id",
    "add_to_carts": "occurred_at,dt,config_id,customer_id",
    "previous_orders": "occurred_at,order_date,config_id,customer_id",
    "impressions": "dt,ranking_id,customer_id,impressions",
}


def cells(dataset, row):
    if dataset == "impressions":
        return *row[:3], json.dumps([{"item_id": item, "is_order": ordered} for item, ordered in row.items])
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
