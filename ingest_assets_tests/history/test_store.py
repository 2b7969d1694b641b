"""The store against sorted Python lists, with its sizes shrunk so that every boundary is crossed."""

import random
from collections import defaultdict
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from ingest_assets.history import enrichment, grouping
from ingest_assets.history.store import STORE
from ingest_assets.inputs.packing import DTYPES, Extent
from ingest_assets.inputs.row_lists import RowLists, offsets_of
from ingest_assets.inputs.segment import write_segment
from ingest_assets.inputs.store import Store

TYPES = {"view": 1, "cart": 2, "purchase": 3}


@pytest.mark.parametrize("seed", range(24))
def test_any_rows_come_back_for_any_keys_spans_and_limits(tmp_path, seed):
    generator = random.Random(seed)
    unit, span = generator.choice([1, 1000, 10**6]), generator.choice([3, 5000, 2**20])
    keys, rows = [-(2**63), 3, 4, 9, 2**63 - 1], []
    for number in range(3):
        items = generator.choice([[5], range(300), range(10**6, 2 * 10**6), [-(2**40), 7], [-(2**63), 0, 2**63 - 1]])
        has_dates = generator.random() < 0.5
        drawn = sorted(
            (generator.choice(keys), -unit * (generator.randrange(span) + span * (number - 1)))
            for _ in range(generator.choice([1, 40, 700]))
        )
        drawn = [(key, -time, generator.choice([1, 3, 100]), generator.choice(items)) for key, time in drawn]
        drawn = [(*row, has_dates and generator.random() < 0.5) for row in drawn]
        owners, *columns = map(np.array, zip(*drawn, strict=True))
        columns = dict(zip(DTYPES, columns, strict=True))
        present, counts = np.unique(owners, return_counts=True)
        (tmp_path / str(number)).mkdir()
        write_segment(
            tmp_path / str(number), Extent.of(columns), {}, [(present, RowLists(offsets_of(counts), columns))]
        )
        rows = drawn + rows

    store = Store(tmp_path.iterdir(), {})
    for count in (1, 1, 1, 7, 3000):
        times = [generator.choice(rows)[1] + generator.randrange(-1, 2) for _ in range(2 * count)]
        asked = [(generator.choice([*keys, 5]), *sorted(times[2 * n : 2 * n + 2])) for n in range(count)]
        most = generator.choice([None, 1, 20])
        found = store.read(*map(np.array, zip(*asked, strict=True)), DTYPES, most)
        values = list(zip(*(found[name].tolist() for name in DTYPES), strict=True))
        for (key, since, until), start, stop in list(zip(asked, found.offsets, found.offsets[1:], strict=False))[:60]:
            assert values[start:stop] == [row[1:] for row in rows if row[0] == key and since <= row[1] < until][:most]


@pytest.mark.parametrize("largest_item", [10**6, 2**63 - 1])
def test_histories_cross_pieces_row_groups_slices_and_segments(shop, monkeypatch, largest_item):
    monkeypatch.setattr(grouping, "ROWS_AT_ONCE", 2048)
    monkeypatch.setattr(enrichment, "CELLS_IN_A_ROW_GROUP", 3000 * 20)
    monkeypatch.setattr("ingest_assets.storage.mapping.MOST_RESIDENT_BYTES", 1)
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
    assert len(shop.plan[STORE].expected) == 4
    assert len(list((shop.home.output("enriched_impressions") / f"dt={ranking_days[0]}").glob("*.parquet"))) > 1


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


def test_a_damaged_segment_is_made_again(shop):
    shop.put_events("events/a.csv", "2025-01-01,view,1,7", "2025-01-02,view,2,7", "2025-02-01,view,3,7")
    shop.load()
    (shop.plan[STORE].folder("2025-01-01_2025-01-02") / "heads.bin").write_bytes(b"")
    shop.put_rankings("impressions/a.csv", ("2025-02-02", "r", 7, [1]))
    shop.load()
    assert shop.histories() == {"r": [3, 2, 1]}
