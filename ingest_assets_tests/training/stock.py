"""A small shop whose days have many row groups, and rankings of very different lengths."""

from ingest_assets.history import enrichment

DAYS = ["2025-01-03", "2025-01-04"]
KEYS = ["dt", "ranking_id", "customer_id", "position", "item_id", "is_order", "actions", "action_types", "action_count"]
LENGTHS = [0, 0, 0, 0, 1, 40, 2, 3, 0, 5]


def stock(shop, monkeypatch):
    monkeypatch.setattr(enrichment, "CELLS_IN_A_SLICE", 60)
    monkeypatch.setattr(enrichment, "CELLS_IN_A_ROW_GROUP", 9)
    shop.configure(past_actions_count=3)
    events = [
        f"2025-01-0{day} 0{hour}:00:00,{kind},{2**60 + customer * 100 + day * 10 + hour},{customer}"
        for customer in range(1, 50)
        for day in (2, 3)
        for hour, kind in enumerate(["view", "purchase"][: customer % 3])
    ]
    shop.put_events("events/a.csv", *events)
    shop.put_parquet(
        "impressions/a.parquet",
        f"""select dt, 'R' || n as ranking_id, n as customer_id, list_transform(
            range({LENGTHS}[n % 10 + 1]), lambda i: {{'item_id': n * 100 + i, 'is_order': (n + i) % 3 = 0}}
        ) as impressions from range(60) as customers (n), unnest({DAYS}::date[]) as days (dt)""",
    )
    shop.load()
    return shop


def examples(stream):
    return [row for batch in stream for row in zip(*(batch[key].tolist() for key in KEYS), strict=True)]


def in_view(shop):
    return shop.rows(
        f"select {', '.join(KEYS[:-1])}, len(list_filter(action_types, lambda t: t > 0)) "
        "from training_examples order by dt, customer_id, position"
    )


def deliver_late_file(shop):
    shop.put_events("events/late.csv", *(f"2025-01-02 23:00:00,cart,9,{customer}" for customer in range(60)))
