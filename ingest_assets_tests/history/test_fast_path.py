"""The fast path against sorted Python lists, with its sizes shrunk so that every boundary is crossed."""

import gc
import random
from collections import defaultdict
from datetime import date, datetime, timedelta

import numpy as np
import pyarrow.parquet as pq
import pytest

from ingest_assets.history import enrichment, extracts, month_merge, segments
from ingest_assets.history.kernel import Slots, runs_of

TYPES = {"view": 1, "cart": 2, "purchase": 3}


def test_runs_are_appended_until_a_history_is_full():
    histories = Slots(np.array([1, 2, 2, 9]), np.array([9, 0, 3, 6]), np.full(4, 3))
    everyone = np.arange(4)
    histories.extend(everyone, runs_of(np.array([0, 2, 2]), np.array([70, 21, 22]), np.int8([1, 2, 3])))
    histories.extend(everyone, runs_of(np.array([1, 2, 2, 5]), np.array([11, 23, 24, 50]), np.int8([1, 1, 1, 1])))
    assert histories.items.reshape(4, 3).tolist() == [[21, 22, 23], [21, 22, 23], [0, 0, 0], [11, 0, 0]]
    assert histories.types.reshape(4, 3).tolist() == [[2, 3, 1], [2, 3, 1], [0, 0, 0], [1, 0, 0]]
    assert histories.filled.tolist() == [1, 3, 3, 0]


def test_ranges_cover_each_ranking_once_even_for_one_customer(monkeypatch):
    monkeypatch.setattr(enrichment, "CELLS_IN_A_RANGE", 20)
    first, second = date(2025, 1, 1), date(2025, 1, 2)
    ranges = enrichment.split({first: np.array([1, 7, 7, 7]), second: np.array([2, 9])}, history_length=10)
    assert ranges == [{first: (0, 1), second: (0, 1)}, {first: (1, 3)}, {first: (3, 4), second: (1, 2)}]


@pytest.mark.parametrize("largest_item", [10**6, 2**63 - 1])
def test_histories_cross_row_groups_ranges_and_roll_ups(shop, monkeypatch, largest_item):
    monkeypatch.setattr(extracts, "GROUP_ROWS", 2048)
    monkeypatch.setattr(month_merge, "ROWS_IN_A_RANGE", 6000)
    monkeypatch.setattr(segments, "GROUPS_AT_ONCE", 1)
    monkeypatch.setattr(segments, "MAPPED_ROWS", 4000)
    monkeypatch.setattr(enrichment, "CELLS_IN_A_RANGE", 3000 * 40)
    generator = random.Random(1)
    customers = [-(2**63), 2**63 - 1, *range(-50, 250)]
    weights = [1, 1, *([1] * 150), 200, *([1] * 149)]
    days = [date(2025, 1, 29) + timedelta(days=offset) for offset in (0, 1, 2, 3, 15, 30, 31, 32)]
    events = [
        (datetime(day.year, day.month, day.day) + timedelta(minutes=generator.randrange(1440)), kind, item, customer)
        for day in days
        for customer in generator.choices(customers, weights, k=7000)
        for kind, item in [(generator.choice(list(TYPES)), largest_item - generator.randrange(50))]
    ]
    ranking_days = [date(2025, 2, 1), date(2025, 3, 2), date(2025, 3, 3)]
    shop.configure(past_actions_count=3000, actions_lookback_days=32)
    shop.put_rows("events/all.csv", "event_time,event_type,product_id,user_id", events)
    shown = [*customers[::3], 2**63 - 1, 100, 999]
    shop.put_rankings("impressions/all.csv", *((day, f"{day} {c}", c, [1]) for day in ranking_days for c in shown))
    shop.load()

    by_customer = defaultdict(list)
    for time, kind, item, customer in events:
        by_customer[customer].append((time, TYPES[kind], item))
    written = shop.rows("select dt, customer_id, actions, action_types, action_count from enriched_impressions")
    assert sorted(row[:2] for row in written) == sorted((day, c) for day in ranking_days for c in set(shown))
    for day, customer, items, types, count in written:
        reached = [action for action in by_customer[customer] if 0 < (day - action[0].date()).days <= 32]
        latest = sorted(reached, reverse=True)[:3000]
        padding = [0] * (3000 - len(latest))
        assert (items, types, count) == (
            [a[2] for a in latest] + padding,
            [a[1] for a in latest] + padding,
            len(latest),
        )
    assert sorted(folder.name for folder in shop.home.rollups.iterdir()) == ["2025-01", "2025-02"]
    assert len(list(shop.home.partition("enriched_impressions", ranking_days[0]).glob("*.parquet"))) > 1


def test_parquet_footers_are_freed_without_the_garbage_collector(shop):
    def footers():
        return sum(type(each) is pq.FileMetaData for each in gc.get_objects())

    days = [date(2025, 1, 30), date(2025, 1, 31), date(2025, 2, 1)]
    events = [(f"{day} 10:00:00", "view", day.day, 7) for day in days]
    shop.put_rows("events/all.csv", "event_time,event_type,product_id,user_id", events)
    shop.put_rankings("impressions/all.csv", (date(2025, 2, 2), "r", 7, [1]))
    gc.collect()
    gc.disable()
    try:
        before = footers()
        shop.load()
        assert footers() == before
    finally:
        gc.enable()
    assert [folder.name for folder in shop.home.rollups.iterdir()] == ["2025-01"]
    assert shop.rows("select action_count from enriched_impressions") == [(3,)]


def test_days_whose_events_are_no_actions_leave_histories_whole(shop):
    shop.put_events(
        "events/a.csv",
        "2025-01-01,remove_from_cart,1,7",
        "2025-01-02,remove_from_cart,2,7",
        "2025-02-01,view,3,7",
        "2025-02-02,remove_from_cart,4,7",
        "2025-03-01,remove_from_cart,5,7",
    )
    shop.put_rankings("impressions/a.csv", ("2025-03-02", "r", 7, [1]))
    shop.load()
    assert shop.histories() == {"r": [3]}


def test_a_damaged_roll_up_is_made_again(shop):
    shop.put_events("events/a.csv", "2025-01-01,view,1,7", "2025-01-02,view,2,7", "2025-02-01,view,3,7")
    shop.load()
    (shop.home.rollups / "2025-01" / "items.npy").write_bytes(b"")
    shop.put_rankings("impressions/a.csv", ("2025-02-02", "r", 7, [1]))
    shop.load()
    assert shop.histories() == {"r": [3, 2, 1]}
