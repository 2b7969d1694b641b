import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from threading import Event
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import psutil
import pytest

from ingest_assets.core.ids import id_key
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.serving import Histories, StaleDayError
from ingest_assets.training import Vocabulary, batches
from ingest_assets_tests.shop import Shop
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
                    name: (batch[name].dtype, listed(batch[name][rows])) for name in [*HISTORY, "action_count"]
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


def test_a_stale_day_is_refused_until_a_run_has_finished(shop):
    histories = Histories(shop.root)
    assert items(histories, NOON) == [21, 11]
    shop.put_events("events/late.csv", "2025-01-02 09:00,cart,20,1")
    assert items(histories, NOON) == [21, 11]
    shop.land()
    with pytest.raises(StaleDayError, match="actions is stale on 2025-01-02"):
        histories.get([1], NOON)
    assert items(histories, NOON.date()) == [11]
    shop.load()
    assert items(histories, NOON) == [21, 20, 11]

    shop.configure(cutoff="ranking", past_actions_count=2, history_fields=["price"])
    with pytest.raises(StaleDayError, match="ingest-assets run"):
        histories.get([1], NOON)
    shop.load()
    assert listed(histories.get([1], NOON)["history_price"]) == [[None, None]]
    shutil.rmtree(shop.home.warehouse)
    with pytest.raises(StaleDayError):
        histories.get([1], NOON)


def test_refusals_plan_anew_only_now_and_then(shop, monkeypatch):
    day, aside = shop.home.partition("actions", "2025-01-02"), shop.root / "aside"
    histories = Histories(shop.root)
    day.rename(aside)
    monkeypatch.setattr("ingest_assets.serving.histories.SECONDS_BETWEEN_RETRIES", 3600)
    with pytest.raises(StaleDayError):
        histories.get([1], NOON)
    aside.rename(day)  # as a run that is still going would publish it
    with pytest.raises(StaleDayError):
        histories.get([1], NOON)
    monkeypatch.setattr("ingest_assets.serving.histories.SECONDS_BETWEEN_RETRIES", 0)
    assert items(histories, NOON) == [21, 11]


def test_the_inbox_is_needed_only_for_events_beside_a_readme(shop, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("ingest_assets.sources.folder.Folder.list")
        assert items(Histories(shop.root), NOON) == [21, 11]
    shop.put("more/README.md", "Our events.")
    shop.put_events("more/c.csv", "2025-01-01 09:00,view,10,1")
    shop.load()
    assert items(Histories(shop.root), NOON) == [21, 11, 10]


def test_threads_get_whole_answers_while_a_run_goes_on(shop):
    histories, has_ended = Histories(shop.root), Event()

    def ask(_):
        answers = set()
        while not has_ended.wait(0.01):
            try:
                answers.add(tuple(items(histories, NOON)))
            except StaleDayError:
                answers.add("stale")
        return answers, items(histories, NOON)

    shop.put_events("events/late.csv", "2025-01-01 09:00,cart,10,1", "2025-01-02 09:00,cart,20,1")
    with ThreadPoolExecutor(3) as pool:
        asked = pool.map(ask, range(3))
        try:
            shop.load()
        finally:
            has_ended.set()
    for answers, last in asked:
        assert answers <= {(21, 11), "stale", (21, 20, 11, 10)}
        assert last == [21, 20, 11, 10]


def test_the_files_of_replaced_days_are_let_go(shop):
    histories, held = Histories(shop.root), []
    for item in (30, 31):
        assert items(histories, NOON)[-1] == 11
        held.append(psutil.Process(os.getpid()).num_fds())
        shop.put_events(f"events/{item}.csv", f"2025-01-02 11:00,view,{item},1")
        shop.load()
    assert items(histories, NOON) == [21, 31, 30, 11]
    assert psutil.Process(os.getpid()).num_fds() <= min(held)


def test_a_damaged_day_is_named(shop):
    file = shop.home.partition("actions", "2025-01-01") / "data_0.parquet"
    file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(IngestError, match=r"dt=2025-01-01: can't be read.*verify"):
        Histories(shop.root).get([1], NOON)


def test_serving_imports_no_dagster(built):
    code = "import sys; from ingest_assets.serving import *; Histories(sys.argv[1]).get(1, '2025-01-03')"
    modules = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)", built.root], text=True)
    assert {"numpy", "dagster"}.intersection(modules.split()) == {"numpy"}
