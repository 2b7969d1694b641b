import multiprocessing
import shutil
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from ingest_assets.core.ids import id_key
from ingest_assets.errors import UsageError
from ingest_assets.serving import Histories, StaleDayError
from ingest_assets.training import Vocabulary, batches
from ingest_assets_tests.shop import EVENTS, Shop, caught_up
from ingest_assets_tests.training.boutique import HISTORY, listed, stock_boutique

NOON = datetime(2025, 1, 2, 12)


def items(histories, at, customer=1):
    found = histories.get([customer], at)
    return found["actions"][0, : found["action_count"][0]].tolist()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("served"))
    shop.configure(cutoff="ranking", past_actions_count=4)
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,11,1", "2025-01-01 10:00,view,12,2")
    shop.put_events("events/b.csv", "2025-01-02 11:59:59,view,21,1", "2025-01-02 12:00:00,view,22,1")
    shop.load()
    return shop


@pytest.fixture
def shop(built, tmp_path):
    return Shop(shutil.copytree(built.root, tmp_path / "home"))


@pytest.mark.parametrize(
    "settings",
    [{"actions_lookback_days": 27}, {"cutoff": "ranking", "cutoff_delay_seconds": 1800}],
)
def test_every_history_equals_the_one_in_training(tmp_path, monkeypatch, settings):
    shop = stock_boutique(Shop(tmp_path), monkeypatch, **settings)
    shown = {(day, ranking): at for day, ranking, at in shop.rows("select dt, ranking_id, shown_at from impressions")}
    for vocabulary in (None, Vocabulary.build(shop.root, before="2025-02-01", min_count=2)):
        histories = Histories(shop.root, vocabulary)
        for batch in batches(shop.root, vocabulary=vocabulary, shuffle=True):
            day = batch["dt"][0].item()
            moments = np.array([shown[day, ranking] or day for ranking in batch["ranking_id"]], object)
            for at in set(moments):
                rows = moments == at
                served = histories.get(batch["customer_id"][rows], at)
                assert {name: (values.dtype, listed(values)) for name, values in served.items()} == {
                    name: (batch[name].dtype, listed(batch[name][rows]))
                    for name in [*HISTORY, "action_count", "history_quantity_is_missing", "history_gift_is_missing"]
                }


@pytest.mark.parametrize(
    ("at", "expected"),
    [
        (NOON, [21, 11]),
        (NOON.replace(microsecond=1), [22, 21, 11]),
        (NOON.replace(tzinfo=UTC).astimezone(ZoneInfo("Asia/Tokyo")), [21, 11]),
        (np.datetime64(NOON, "ns"), [21, 11]),
        (pd.Timestamp(NOON, tz="UTC"), [21, 11]),
        ("2025-01-02T13:00:00+01:00", [21, 11]),
        ("2025W014T12", [21, 11]),
        ("2025W14T18", [22, 21, 11]),
        ("2025-01-02", [11]),
        (np.datetime64("2025-01-02"), [11]),
        (date(2026, 1, 2), [22, 21]),
        (date.min, []),
        (datetime.max.replace(tzinfo=ZoneInfo("America/Lima")), []),
    ],
)
def test_a_moment_may_be_given_in_many_ways(built, at, expected):
    assert items(Histories(built.root), at) == expected


def test_rows_follow_the_customers_given_and_an_unknown_one_gets_zeros(built):
    histories = Histories(str(built.root))
    found = histories.get(iter([2, 99, "1", 2.0]), NOON)
    assert found["actions"].tolist() == [[12, 0, 0, 0], [0, 0, 0, 0], [21, 11, 0, 0], [12, 0, 0, 0]]
    assert found["action_count"].tolist() == [1, 0, 2, 1]
    assert [histories.get(given, NOON)["actions"].shape for given in ([], 1, "12")] == [(0, 4), (1, 4), (1, 4)]


@pytest.mark.parametrize(
    ("customers", "at", "message"),
    [
        (["c1"], NOON, "'c1' is no integer id"),
        ([None], NOON, "None is no integer id"),
        (b"12", NOON, "is no integer id"),
        ([1], "noon", "at: 'noon' is no day or time"),
        ([1], None, "at: None"),
        ([1], pd.NaT, "at: NaT"),
        ([1], 1735819200, "at: 1735819200"),
    ],
)
def test_bad_arguments_are_errors_and_not_zeros(built, customers, at, message):
    with pytest.raises(UsageError, match=message):
        Histories(built.root).get(customers, at)


def test_an_empty_folder_is_an_error_and_not_zeros(tmp_path):
    with pytest.raises(UsageError, match="is the home mounted"):
        Histories(tmp_path).get([1], NOON)


def test_text_customers_are_asked_for_by_their_source_ids(shop):
    shop.configure(customer_ids="text", item_ids="text")
    shop.put_events("events/c.csv", "2025-01-01 10:00,view,A-1,007", "2025-01-01 10:00,view,B-2,Ann")
    shop.load()
    found = Histories(shop.root).get(["007", "7", " Ann", "ann", 2], NOON)
    assert found["actions"][:, 0].tolist() == [id_key("A-1"), 0, id_key("B-2"), 0, id_key("12")]


def test_it_serves_the_last_whole_commit_until_there_is_a_newer_one(shop):
    histories = Histories(shop.root)
    assert (items(histories, NOON), histories.loaded_until) == ([21, 11], NOON)
    shop.put_events("events/late.csv", "2025-01-02 09:00,cart,20,1", "2025-01-03 09:00,cart,20,2")
    shop.land()
    assert items(Histories(shop.root), NOON) == items(histories, NOON) == [21, 11]
    shop.load()
    assert items(caught_up(histories, shop), NOON) == [21, 20, 11]
    assert histories.loaded_until == datetime(2025, 1, 3, 9)

    (shop.root / "ingest.toml").write_text("cutoff = ")
    assert items(Histories(shop.root), NOON) == [21, 20, 11]
    shop.configure(cutoff="ranking", past_actions_count=2, history_fields=["price"])
    shop.load()
    assert listed(caught_up(histories, shop).get([1], NOON)["history_price"]) == [[None, None]]
    shutil.rmtree(shop.home.warehouse)
    assert items(histories, NOON) == [21, 20]


def test_a_day_that_no_commit_has_is_refused_and_never_left_out(tmp_path):
    shop = Shop(tmp_path)
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,11,1", "2025-01-02 10:00,view,21,1")
    shop.load(last=date(2025, 1, 1))
    assert items(Histories(shop.root), "2025-01-02") == [11]
    with pytest.raises(StaleDayError, match="2025-01-02 are stale"):
        Histories(shop.root).get([1], "2025-01-03")


def test_a_customer_gets_zeros_from_the_moment_of_the_request_and_the_others_go_on(shop):
    histories = Histories(shop.root)
    shop.forget(1, run=False)
    assert (items(histories, NOON), items(histories, NOON, customer=2)) == ([], [12])
    shop.load()
    assert (items(histories, NOON), items(histories, NOON, customer=2)) == ([], [12])


def follow_in_a_fork(histories, shop, answers):
    answers.put(items(histories, NOON))
    while (answer := items(histories, NOON)) == [21, 11]:
        time.sleep(0.02)
    answers.put(answer)


def test_it_moves_on_after_a_fork(shop):
    forks = multiprocessing.get_context("fork")
    worker = forks.Process(target=follow_in_a_fork, args=(Histories(shop.root), shop, answers := forks.Queue()))
    worker.start()
    try:
        assert answers.get(timeout=60) == [21, 11]
        shop.put_events("events/late.csv", "2025-01-02 09:00,cart,20,1")
        shop.load()
        assert answers.get(timeout=60) == [21, 20, 11]
    finally:
        worker.kill()


def test_the_files_of_replaced_days_are_let_go(shop):
    shop.configure(cutoff="ranking", past_actions_count=4, commit_retention_hours=0)
    histories = Histories(shop.root)
    shop.put_events("events/late.csv", "2025-01-02 11:00,view,30,1")
    shop.load()
    assert items(caught_up(histories, shop), NOON) == [21, 30, 11]
    mapped = [line for line in Path("/proc/self/maps").read_text().splitlines() if str(shop.root) in line]
    assert mapped and not any(line.endswith("(deleted)") for line in mapped)


def test_a_damaged_segment_is_named(shop):
    next(shop.home.data.glob("store/*/heads.bin")).write_bytes(b"cut")
    with pytest.raises(StaleDayError, match=r"heads\.bin.*verify"):
        Histories(shop.root).get([1], NOON)


def test_serving_imports_no_dagster(built):
    code = "import sys; from ingest_assets.serving import *; Histories(sys.argv[1]).get(1, '2025-01-03')"
    modules = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)", built.root], text=True)
    assert {"numpy", "dagster"}.intersection(modules.split()) == {"numpy"}


def test_recent_actions_of_every_type_of_field_give_what_their_file_gives(tmp_path, monkeypatch):
    shop = stock_boutique(Shop(tmp_path), monkeypatch, cutoff="ranking")
    fields = {"price": 2.5, "brand": " ACME", "quantity": "4", "gift": True, "due": "2025-03-01", "tax": "0.1"}
    recent = [
        {"customer_id": 0, "item_id": 5, "action": "click", "action_time": "2025-02-02T13:00:00+01:00", **fields},
        {
            "customer_id": 0,
            "item_id": 5,
            "action": "click",
            "action_time": "2025-02-02T12:00:00",
            "paid_at": "2025-02-02T12:30:00Z",
        },
        {"customer_id": "3", "item_id": 6, "action": "order", "action_time": "2025-02-01"},
    ]
    names = ["action_time", "action", "item_id", "customer_id", *fields, "paid_at"]
    histories, moments = Histories(shop.root), ["2025-02-01T20:00:00", "2025-02-02T12:00:01"]
    before = [histories.get([0, 3], at, recent) for at in moments]
    shop.put_rows("events/b.csv", ",".join([EVENTS, *names[4:]]), [list(map(each.get, names)) for each in recent])
    shop.load()
    for at, served in zip(moments, before, strict=True):
        np.testing.assert_equal(served, caught_up(histories, shop).get([0, 3], at))
        np.testing.assert_equal(served, histories.get([0, 3], at, recent))
    with pytest.raises(UsageError, match=r"recent\[1\]\.quantity: is not of its type"):
        histories.get([0], moments[0], [recent[0], recent[0] | {"quantity": 1.5}])
