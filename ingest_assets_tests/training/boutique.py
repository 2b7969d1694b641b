"""A shop that uses every type of history field and kept column, each with gaps, and an item whose id is 0."""

import random
from datetime import date, datetime, timedelta

import numpy as np

from ingest_assets.core.ids import id_key
from ingest_assets.history import enrichment

KEPT = {"quantity": "integer", "gift": "boolean", "due": "date", "paid_at": "timestamp", "tax": "decimal(6,2)"}
FIELDS = ["price", "action_time", "brand", *KEPT]
SHOWN = {"score": "double", "slot": "text", "boosted": "boolean", "stock": "integer", "since": "date"}
HISTORY = ["actions", "action_types", *(f"history_{name}" for name in FIELDS)]
MASKS = {name: f"{name}_is_missing" for name in ("history_quantity", "history_gift", "boosted", "stock")}
LENGTH = 6
# January is one segment, and February has one a day.
EVENT_DAYS = [date(2025, 1, 5), date(2025, 1, 31), date(2025, 2, 1), date(2025, 2, 2)]
RANKING_DAYS = EVENT_DAYS[2:]


def configure(shop, **settings):
    datasets = {"events": {"keep": KEPT}, "impressions": {"keep": SHOWN}}
    shop.configure(**{"past_actions_count": LENGTH, "history_fields": FIELDS, "datasets": datasets, **settings})


def stock_boutique(shop, monkeypatch, **settings):
    monkeypatch.setattr(enrichment, "CELLS_IN_A_SLICE", 600)
    monkeypatch.setattr(enrichment, "CELLS_IN_A_ROW_GROUP", 30)
    configure(shop, **settings)
    pick = random.Random(14).choice

    def hour_of(day):
        return datetime(day.year, day.month, day.day, pick([0, 6, 12, 23]))

    def values(*choices):
        return [pick([None, *each]) for each in choices]

    shop.put_rows(
        "events/a.csv",
        f"event_time,event_type,product_id,user_id,price,brand,{','.join(KEPT)}",
        [
            [
                *(hour_of(day), pick(["view", "view", "purchase"]), pick(range(pick([2, 30]))), customer),
                *values([0, 9.5], ["Acme", "acme"], [-1, 3], [True, False], [day], [hour_of(day)], ["0.19"]),
            ]
            for day in EVENT_DAYS
            for customer in range(12)
            for _ in range(pick([0, 1, 2]) if customer else 4 * LENGTH)
        ],
    )
    shop.put_rows(
        "impressions/a.csv",
        f"dt,ranking_id,customer_id,shown_at,position,item_id,is_order,{','.join(SHOWN)}",
        [
            [
                *(day, f"r{number}", number % 14, shown_at, 3 * place + 2, (number + 7 * place) % 35, place == 1),
                *values([0.25], ["Top", "side"], [True, False], [4], [day]),
            ]
            for day in RANKING_DAYS
            for number in range(28)
            for shown_at in values([hour_of(day), hour_of(day) + timedelta(minutes=30)])
            for place in range(1 + number % 4)
        ],
    )
    shop.put_rankings("impressions/plain.csv", (RANKING_DAYS[0], "plain", 3, [0, 1]), (RANKING_DAYS[0], "bare", 4, []))
    shop.load()
    return shop


def as_number(value, name):
    """What a batch holds for a view's value, with None for NaN."""
    if value is None:
        return None if name.removeprefix("history_") in ("price", "tax", "score") else 0
    if isinstance(value, date):
        return np.datetime64(value, "us").astype(np.int64).item()
    return id_key(value) if isinstance(value, str) else value


def listed(array):
    """With None for NaN, which equals nothing."""
    return np.where(np.isnan(array), None, array).tolist() if array.dtype.kind == "f" else array.tolist()


def records(shop, view, names, order):
    rows = shop.rows(f"select {', '.join(names)} from {view} order by {order}")
    return [dict(zip(names, row, strict=True)) for row in rows]


def padded_history(record):
    histories = {name: [as_number(value, name) for value in record[name]] for name in HISTORY}
    return {name: values + [0] * (LENGTH - len(values)) for name, values in histories.items()}
