"""Many rows are put aside and read back in pieces, here of a few hundred."""

import random
from collections import Counter

import pytest

from ingest_assets.history import capping, grouping, segments
from ingest_assets.history.store import STORE

BY_ITEM = {"seen": {"by": "item", "windows": ["1d", "all"]}}


def test_a_busy_customer_and_a_busy_item_are_cut_into_pieces_and_stay_whole(shop, monkeypatch):
    sizes, read = [], grouping._read
    monkeypatch.setattr(grouping, "ROWS_AT_ONCE", 512)
    monkeypatch.setattr(grouping, "_read", lambda spans: sizes.append(len((piece := read(spans))[0])) or piece)
    shop.configure(past_actions_count=50, features=BY_ITEM)
    # In no order of time. Customer 7 has five actions in six, and item 0 three in four.
    rows = [(n * 7 % 6000, n % 4 == 1 and n, 7 if n % 6 else n % 30) for n in range(6000)]
    shop.put_events(
        "events/a.csv",
        *(
            f"2025-01-0{1 + at // 3000} 10:{at % 3000 // 60:02}:{at % 60:02},view,{item:d},{who}"
            for at, item, who in rows
        ),
        "2025-02-01,view,0,1",
    )
    shop.put_rankings("impressions/a.csv", *(("2025-01-03", str(who), who, [0, 1]) for who in (6, 7, 12)))

    shop.load()

    latest = sorted(rows, reverse=True)
    assert shop.histories() == {str(c): [item for _, item, who in latest if who == c][:50] for c in (6, 7, 12)}
    second_day = sum(at >= 3000 and not item for at, item, _ in rows)
    assert set(shop.rows("select item_id, seen_1d, seen_all from example_features")) == {
        (0, second_day, 4500),
        (1, 0, 1),
    }
    assert shop.rows(
        "select max(action_time)::varchar, count(*) from actions where customer_id = 7 group by dt order by dt"
    ) == [(f"2025-01-0{day} 10:49:59", 50) for day in (1, 2)]
    assert len(sizes) > 20 and max(sizes) < 1000


@pytest.mark.parametrize("rows_held", [100, 10_000])
def test_an_extract_in_many_pieces_has_each_customers_latest(shop, monkeypatch, rows_held):
    monkeypatch.setattr(grouping, "ROWS_AT_ONCE", 512)
    monkeypatch.setattr(capping, "ROWS_HELD", rows_held)
    # So few that quiet customers share them with busy ones, and yet some are not full.
    monkeypatch.setattr(capping, "BUCKET_BITS", 7)
    shop.configure(past_actions_count=20)
    draw = random.Random(3)
    rows = [(int(400 ** draw.random()) - 5, draw.randrange(60), draw.randrange(9)) for _ in range(3000)]
    shop.put_events("events/a.csv", *(f"2025-01-01 10:{at:02},view,{item},{who}" for who, at, item in rows))

    shop.load()

    seen = Counter()
    latest = [row for row in sorted(rows, reverse=True) if seen.update([row[0]]) or seen[row[0]] <= 20]
    assert len(latest) < 2000
    assert shop.rows("select customer_id, minute(action_time), item_id from actions order by all desc") == latest


@pytest.mark.parametrize("output", ["store", "totals"])
def test_a_row_that_is_lost_on_its_way_in_fails_the_segment(shop, monkeypatch, output):
    batches_of = segments.batches_of

    def fewer(connection, actions, fields):
        is_hit = "order by" not in actions and ("select * replace" in actions) == (output == "totals")
        for keys, rows in batches_of(connection, actions, fields):
            yield keys[is_hit:], {name: values[is_hit:] for name, values in rows.items()}

    monkeypatch.setattr(segments, "batches_of", fewer)
    monkeypatch.setattr(segments, "_sampled_keys", lambda store, day: store.segments[0].keys[-1:])
    shop.configure(features=BY_ITEM)
    shop.put_events("events/a.csv", *(f"2025-01-01 10:00,view,{n},{n}" for n in range(5)))

    assert [error.split(",")[0] for error in shop.run().errors] == [output]


def test_totals_follow_the_days_of_their_files_where_a_zones_rules_are_new(shop):
    shop.configure(day_time_zone="America/Vancouver", features=BY_ITEM)
    times = "2026-11-10T20:00Z", "2026-11-11T07:30Z", "2026-11-11T20:00Z", "2026-12-01T20:00Z"
    shop.put_events("events/a.csv", *(f"{time},view,1,1" for time in times))
    shop.put_rankings("impressions/a.csv", ("2026-11-13", "r", 1, [1]))

    shop.load()

    assert shop.rows("select seen_all from example_features") == [(3,)]


def test_a_segment_that_cannot_be_opened_spares_the_days_that_do_not_reach_it(shop):
    shop.put_events("events/a.csv", "2025-01-01,view,1,1", "2025-03-01,view,2,1")
    shop.load()
    contents = shop.plan[STORE].folder("2025-03-01_2025-03-01") / "segment.json"
    contents.write_text(contents.read_text().replace('"rows":1', '"rows":2'))
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "early", 1, [1]), ("2025-03-02", "late", 1, [1]))

    [error] = shop.run().errors

    assert error.startswith("enriched_impressions, 2025-03-02: ") and shop.histories() == {"early": [1]}
