import subprocess
import sys
from datetime import date, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingest_assets.errors import UsageError
from ingest_assets.training import IncompleteDayWarning, StaleDayError, batches, latest_commit, pools
from ingest_assets.training.days import Day
from ingest_assets_tests.training.stock import DAYS, deliver_late_file, examples, in_view

pytestmark = pytest.mark.filterwarnings("error::ingest_assets.training.IncompleteDayWarning")


@pytest.fixture(scope="module")
def expected(stocked):
    return in_view(stocked)


def test_batches_are_the_training_examples_in_order(stocked, expected):
    found = list(batches(str(stocked.root), batch_size=100))
    assert examples(found) == expected
    assert [len(batch["dt"]) for batch in found] == [100, 100, 100, 6] * 2
    assert {key: (str(values.dtype), values.shape[1:]) for key, values in found[0].items()} == {
        **dict.fromkeys(["item_id", "customer_id"], ("int64", ())),
        **dict.fromkeys(["position", "action_count"], ("int32", ())),
        "is_order": ("bool", ()),
        "dt": ("datetime64[D]", ()),
        "ranking_id": ("object", ()),
        "actions": ("int64", (3,)),
        "action_types": ("int8", (3,)),
    }


@pytest.mark.parametrize("days", [DAYS[1], date(2025, 1, 4), [datetime(2025, 1, 4)], iter([DAYS[1], DAYS[1]])])
def test_days_are_dates_or_text_alone_or_several(stocked, expected, days):
    assert examples(batches(stocked.root, days=days)) == expected[306:]


@settings(max_examples=10)
@given(st.integers(1, 5), st.integers(1, 120), st.booleans(), st.booleans(), st.sampled_from([1, 4000, 10**9]))
@example(4, 76, True, True, 4000)
@example(4, 1, False, True, 1)
def test_shards_give_each_example_once(stocked, expected, count, batch_size, shuffle, equal, pool_bytes):
    options = {"batch_size": batch_size, "shuffle": shuffle, "equal_batches": equal}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(pools, "POOL_BYTES", pool_bytes)
        shards = [list(batches(stocked.root, shard=(index, count), **options)) for index in range(count)]
    assert sorted(row for shard in shards for row in examples(shard)) == sorted(expected)
    sizes = {len(batch["dt"]) for shard in shards for batch in shard}
    assert max(sizes) <= batch_size
    assert min(sizes) > 0 or (equal and batch_size == 1)
    assert not equal or len({len(shard) for shard in shards}) == 1


def test_a_shard_with_no_examples_keeps_step_with_an_empty_batch(stocked):
    options = {"days": DAYS[0], "shard": (0, 1000), "shuffle": True}
    assert list(batches(stocked.root, **options)) == []
    assert [batch["actions"].shape for batch in batches(stocked.root, equal_batches=True, **options)] == [(0, 3)]


def test_shards_read_little_of_each_others_rows(stocked, monkeypatch):
    read, blocks = Day.rows, []
    monkeypatch.setattr(Day, "rows", lambda day, places: blocks.append(places[0]) or read(day, places))
    for index in range(3):
        list(batches(stocked.root, days=DAYS[0], shard=(index, 3), shuffle=True))
    assert len(set(blocks)) > 5
    assert len(blocks) <= len(set(blocks)) + 2


def test_a_shuffle_follows_its_seed_and_mixes_distant_customers_in_small_pools(stocked, monkeypatch):
    monkeypatch.setattr(pools, "POOL_BYTES", 6000)
    first, again, other = (examples(batches(stocked.root, shuffle=True, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert [row[0] for row in first] == sorted(row[0] for row in first)
    customers = [row[2] for row in first[:30]]
    assert max(customers) - min(customers) > 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2.5}, "batch_size"),
        ({"seed": -1}, "seed"),
        ({"shard": (2, 2)}, "below the count"),
        ({"shard": 1}, "index, count"),
        ({"days": "03/01/2025"}, "not a day"),
        ({"days": []}, "empty"),
        ({"days": [*DAYS, "2025-02-01"]}, "on 2025-02-01, only 2025-01-03 to 2025-01-04"),
        ({"snapshot": "none"}, "no such snapshot"),
    ],
)
def test_bad_arguments_raise_at_the_call(stocked, options, message):
    with pytest.raises(UsageError, match=message):
        batches(stocked.root, **options)


@pytest.mark.parametrize(
    "change", [{"past_actions_count": 4}, {"past_actions_count": 3, "day_time_zone": "Asia/Tokyo"}]
)
def test_a_changed_setting_raises_at_the_call_until_the_next_run(shop, change):
    shop.configure(**change)
    with pytest.raises(StaleDayError, match=r"to 2025-01-04.*ingest-assets run"):
        batches(shop.root)
    shop.load()
    assert examples(batches(shop.root)) == in_view(shop)


def test_only_the_chosen_days_must_be_current(shop, expected):
    shop.put_events("events/late.csv", "2025-01-03 23:00:00,cart,9,1")
    shop.land()
    with pytest.raises(StaleDayError, match="stale on 2025-01-04;"):
        batches(shop.root)
    assert examples(batches(shop.root, days=DAYS[0])) == expected[:306]


def test_an_incomplete_day_warns_and_a_day_without_examples_gives_nothing(shop):
    shop.put_rankings("impressions/b.csv", ("2025-01-08", "a", 1, []), ("2025-01-09", "b", 1, [5]))
    shop.load()
    with pytest.warns(IncompleteDayWarning, match="2025-01-08 to 2025-01-09"):
        stream = batches(shop.root, days=["2025-01-08", "2025-01-09"], shuffle=True)
    assert [batch["item_id"].tolist() for batch in stream] == [[5]]


def test_an_epoch_reads_its_commit_to_the_end_and_so_does_a_worker_that_names_it(shop, expected):
    stream = batches(shop.root, batch_size=1)
    seen, commit = [next(stream)], latest_commit(shop.root)
    deliver_late_file(shop)
    shop.load()
    (shop.root / "ingest.toml").write_text("past_actions_count = ")
    assert examples([*seen, *stream]) == examples(batches(shop.root, commit=commit)) == expected
    assert latest_commit(shop.root) > commit
    assert examples(batches(shop.root)) != expected

    shop.configure(past_actions_count=3, commit_retention_hours=0)
    shop.load()
    with pytest.raises(StaleDayError, match="commit_retention_hours"):
        batches(shop.root, commit=commit)


def test_an_epoch_goes_on_through_an_erasure_without_that_customer(shop, expected):
    stream, commit = batches(shop.root, batch_size=1), latest_commit(shop.root)
    first = next(stream)
    shop.forget(15)
    assert examples([first, *stream]) == [row for row in expected if row[2] != 15] != expected
    with pytest.raises(StaleDayError, match="an erasure or expiry has ended it"):
        batches(shop.root, commit=commit)


def test_the_loader_imports_no_dagster(stocked):
    code = "import sys; from ingest_assets.training import *; next(batches(sys.argv[1])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, stocked.root], text=True).split()
    assert "pyarrow" in modules
    assert "dagster" not in modules
