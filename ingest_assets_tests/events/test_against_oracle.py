"""One build of random files equals the oracle's."""

import itertools
import os
from datetime import date, datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingest_assets.history.explanation import explain
from ingest_assets.serving import Histories
from ingest_assets_tests.events import layouts
from ingest_assets_tests.oracle import Event, File, Oracle, Ranking, key_of
from ingest_assets_tests.shop import Shop

BIG = 2**53 + 1
# Month ends, a leap day, the day on which New York's clocks change, and both sides of a year's lookback.
DAYS = [date(2023, 3, 1), date(2023, 3, 2), *(date(2024, m, d) for m, d in ((1, 31), (2, 1), (2, 29), (3, 1), (3, 10)))]
# Midnight and the moment before it, in each zone.
CLOCKS = [time(0), time(4, 59, 59), time(5), time(18, 29, 59), time(18, 30), time(23, 59, 59, 999999)]

days = st.sampled_from(DAYS)
times = st.builds(datetime.combine, days, st.sampled_from(CLOCKS))
items = st.sampled_from([1, 2, BIG, 2**63 - 1])
customers = st.sampled_from([BIG, BIG - 1])
types = st.sampled_from(["view", "click", "cart", "add_to_cart", "purchase", "order", "remove_from_cart", "wishlist"])
rankings = st.builds(
    Ranking,
    st.sampled_from([*DAYS[3:], date(2024, 3, 11)]),
    st.sampled_from(["r", "R"]),
    st.sampled_from([BIG, BIG - 1, 7]),
    st.lists(st.tuples(items, st.booleans()), min_size=1, max_size=3).map(tuple),
    st.none() | times,
)


def rows_of(row, most):
    return st.lists(row, min_size=most // 3, max_size=most).map(tuple)


def single(event_type):
    return rows_of(st.builds(Event, times | days, st.just(event_type), items, customers, st.none(), st.none()), 6)


events = rows_of(
    st.builds(
        Event, times, types, items, customers, st.sampled_from(["s", "t", None]), st.sampled_from([None, 1.5, 2.5])
    ),
    24,
)
inboxes = st.fixed_dictionaries(
    {"events/a.csv": events, "impressions/a.csv": rows_of(rankings, 9)},
    optional={
        "events/b.csv": events,
        "log/a.jsonl": events,
        "clicks/a.csv": single("click"),
        "add_to_carts/a.csv": single("cart"),
        "previous_orders/a.csv": single("order"),
        "previous_orders/b.csv": single("order"),
        "impressions/b.csv": rows_of(rankings, 3),
    },
)
choices = st.fixed_dictionaries(
    {
        "past_actions_count": st.sampled_from([2, 1, 5, 1000]),
        "actions_lookback_days": st.sampled_from([365, 1, 29, 30]),
        "day_time_zone": st.sampled_from(["America/New_York", "UTC", "Asia/Kolkata"]),
        "zero_actions_padding": st.booleans(),
        "impressions_from": st.sampled_from(["files", "sessions"]),
        "customer_ids": st.sampled_from(["text", "integer"]),
        "item_ids": st.sampled_from(["text", "integer"]),
        "action_types": st.sampled_from([{"wishlist": 9, "remove_from_cart": 4}, {}]),
        "session_gap_minutes": st.sampled_from([300, None, 0]),
        "history_fields": st.sampled_from([("price", "action_time"), ("action_time",), ()]),
        "cutoff": st.sampled_from(["ranking", "day"]),
        "cutoff_delay_seconds": st.sampled_from([1, 0, 18_000, 86_400]),
    }
)
EDGES = {
    "events/a.csv": (
        Event(datetime(2023, 3, 1, 23, 59, 59), "view", 1, BIG),
        Event(datetime(2023, 3, 2), "view", 2, BIG),
        *(Event(datetime(2024, 2, 29), kind, item, BIG - 1) for kind in ("view", "cart") for item in (1, 2, 2, BIG)),
        Event(datetime(2024, 3, 1), "view", 3, BIG),
    ),
    "clicks/a.csv": (Event(datetime(2024, 2, 29, 23, 59, 59), "click", 4, BIG),),
    "add_to_carts/a.csv": (Event(date(2024, 2, 1), "cart", 5, BIG),),
    "previous_orders/a.csv": (Event(date(2024, 2, 29), "order", 6, BIG - 1),),
    "impressions/a.csv": tuple(Ranking(DAYS[5], name, c, ((BIG, True),)) for name in "rR" for c in (BIG, BIG - 1, 7)),
}


@settings(max_examples=int(os.environ.get("EXAMPLES", 14)))
@given(inboxes, choices)
@example(EDGES, {"past_actions_count": 3})
def test_a_build_equals_the_oracle(inbox, chosen):
    with TemporaryDirectory() as folder:
        shop, files = Shop(Path(folder)), {}
        shop.configure(layouts.JSON_LOG, **chosen)
        for path, rows in sorted(inbox.items()):
            (layouts.put_as_json_log if path.endswith(".jsonl") else layouts.put)(shop, path, rows)
            dataset = path.partition("/")[0]
            files.setdefault((dataset, rows), File(dataset, rows, path))
        shop.load()
        oracle = Oracle(list(files.values()), **chosen)
        oracle.assert_matches(shop)
        assert_served_and_explained_alike(shop, oracle)


def assert_served_and_explained_alike(shop, oracle):
    served, plan = Histories(shop.root), shop.plan
    for customer, when in itertools.product((BIG, 7), (DAYS[5], *(datetime.combine(DAYS[6], c) for c in CLOCKS[1:4]))):
        shown_at = when if isinstance(when, datetime) else None
        day, key = oracle.day(Event(when, "", None, None)), key_of(customer, oracle.customer_ids)
        history, batch = oracle.history(key, day, shown_at), served.get([customer], when)
        assert batch["actions"][0, : batch["action_count"][0]].tolist() == [row[4] for row in history]
        if "price" in oracle.history_fields:
            assert np.nan_to_num(batch["history_price"][0, : len(history)]).tolist() == [
                r[5].price or 0 for r in history
            ]
        if customer == BIG:
            explained = explain(plan, key, day, shown_at)
            assert [(a.action_time, key_of(a.item_id, oracle.item_ids)) for a in explained] == [
                (r[2], r[4]) for r in history
            ]
