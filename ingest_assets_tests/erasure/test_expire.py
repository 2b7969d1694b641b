import json
import shutil
from datetime import date, timedelta

import pytest

from ingest_assets.build.erasing import expiring, forecast
from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.build.update import dry_run
from ingest_assets.erasure.remains import snapshots_reaching_before
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.history.explanation import explain
from ingest_assets.serving import Histories
from ingest_assets.storage.home import Home
from ingest_assets_tests.erasure.search import places_holding, state_of

TODAY, OLD = date(2025, 3, 31), 987654321987


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    monkeypatch.setattr(Home, "today", lambda _: TODAY)


def ago(days):
    return TODAY - timedelta(days=days)


def counts(shop):
    return {
        path: tuple(n) for path, *n in shop.rows("select path, rows_appended, rows_skipped, rows_expired from files")
    }


def test_old_rows_go_for_good_and_no_history_is_rebuilt_shorter(shop):
    shop.configure(retention_days=10, actions_lookback_days=3, past_actions_count=4)
    shop.put_events(
        "events/old.csv", f"{ago(20)} 10:00:00,view,{OLD},7", f"{ago(19)},view,{OLD},7", f"never,view,{OLD},7"
    )
    shop.put_events(
        "events/both.csv", f"{ago(11)} 23:59:59,view,{OLD},7", f"{ago(10)} 00:00:00,view,1,7", "never,view,2,7"
    )
    shop.put_rankings("impressions/a.csv", *((ago(n), f"r{n}", 7, [OLD if n > 10 else 1]) for n in (11, 9, 8, 7)))
    shop.load()
    make_snapshot(shop.home, "old", date.min, ago(8))
    make_snapshot(shop.home, "new", ago(7), date.max)
    before = state_of(shop.root)
    with dry_run(shop.home) as update:
        found = forecast(update, expiring(update.ledger))
    assert (found.enriched_days, state_of(shop.root)) == ([ago(11), ago(9), ago(8)], before)

    shop.expire()
    expected = {"events/old.csv": (0, 0, 3), "events/both.csv": (1, 1, 1), "impressions/a.csv": (3, 0, 1)}
    assert (shop.histories(), counts(shop)) == ({"r7": [1]}, expected)
    assert {path: removed.expired for path, removed in found.files.items()} == {p: n[2] for p, n in expected.items()}
    assert {place.rpartition("/dt=")[0] for place in places_holding(shop.root, OLD)} == {"snapshots/old"}
    assert snapshots_reaching_before(shop.home, ago(10)) == ["old"]
    for ask in (lambda: explain(shop.plan, 7, ago(8)), lambda: Histories(shop.root).get([7], ago(8))):
        with pytest.raises(StaleDayError, match="expired"):
            ask()

    shutil.rmtree(shop.home.snapshots)
    shop.configure(actions_lookback_days=3)
    shop.put_events("events/both.csv", f"{ago(10)} 00:00:00,view,1,7")
    shop.put_events("events/late.csv", f"{ago(30)} 10:00:00,view,{OLD},7")
    shop.load(("reload", "events/old.csv"))
    assert (shop.histories(), shop.items(), places_holding(shop.root, OLD)) == ({"r7": [1]}, [1], [])


def test_a_day_whose_lookback_had_no_expired_row_stays(shop):
    shop.configure(retention_days=10, actions_lookback_days=3)
    shop.put_events("events/a.csv", f"{ago(15)} 10:00:00,view,1,7", f"{ago(10)} 10:00:00,view,2,7")
    shop.put_rankings("impressions/a.csv", (ago(9), "r", 7, [1]))
    shop.expire()
    assert shop.histories() == {"r": [2]}


def test_a_file_that_expired_while_it_was_retracted_shortens_no_history(shop):
    shop.configure(retention_days=10, actions_lookback_days=3)
    shop.put_events("events/a.csv", f"{ago(11)},view,1,7", f"{ago(10)},view,2,7")
    shop.put_rankings("impressions/a.csv", (ago(9), "r", 7, [1]))
    shop.land()
    (shop.inbox / "events/a.csv").unlink()
    shop.load(("retract", "events/a.csv"))
    shop.expire()
    shop.load(("reload", "events/a.csv"))
    assert (shop.items(), shop.histories()) == ([2], {})


def test_a_list_loses_only_its_old_elements_and_filtered_rows_expire_too(shop):
    section = """
        [datasets.events]
        unnest = "hits"
        where = "hits.type <> 'bot'"
        columns = { event_time = "hits.at", event_type = "hits.type", product_id = "hits.item" }
    """
    shop.configure(section, retention_days=10, actions_lookback_days=3)
    hits = [(12, "view", OLD), (11, "bot", OLD), (5, "view", 1), (4, "bot", 2)]
    elements = [{"at": f"{ago(n)} 10:00:00", "type": type, "item": item} for n, type, item in hits]
    shop.put("events/a.jsonl", json.dumps({"user_id": 7, "hits": elements}))
    shop.load()
    shop.expire()
    assert (shop.items(), places_holding(shop.root, OLD)) == ([1], [])
    assert shop.rows("select rows_appended, rows_filtered, rows_expired from files") == [(1, 1, 2)]


def test_an_old_row_that_was_dropped_expires_from_a_recent_file(shop):
    shop.configure(retention_days=10, actions_lookback_days=3)
    shop.put_rankings("impressions/a.csv", (ago(20), "old", OLD, ["no number"]), (ago(2), "new", 7, [1]))
    shop.load()
    shop.expire()
    assert (counts(shop), places_holding(shop.root, OLD)) == ({"impressions/a.csv": (1, 0, 1)}, [])


def test_a_slip_in_the_settings_expires_nothing(shop):
    shop.configure('[datasets.events]\ntime_format = "epoch_s"', retention_days=10, actions_lookback_days=3)
    shop.put_events("events/a.csv", "1743328800,view,1,7")
    shop.expire()
    (shop.inbox / "events/a.csv").unlink()
    for unit, items in (("epoch_ms", []), ("epoch_s", [1])):
        shop.configure(f'[datasets.events]\ntime_format = "{unit}"', first_day="1970-01-01")
        shop.load()
        assert shop.items() == items


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "is not set"),
        ({"retention_days": 365}, "must exceed"),
        ({"retention_days": 400, "actions_start_date": "2020-01-01"}, "actions_start_date"),
    ],
)
def test_retention_must_exceed_the_lookback(shop, settings, said):
    shop.configure(**settings)
    with pytest.raises(UsageError, match=said):
        shop.expire()
