from contextlib import closing
from time import sleep

import pytest

from ingest_assets.inputs.features import Features
from ingest_assets.serving import day_tables
from ingest_assets.serving.service import Service
from ingest_assets.storage.live import LiveActions

FEATURES = {
    "views": {"by": "item", "of": "click", "windows": ["1d", "all"]},
    "since": {"by": "item", "aggregate": "seconds_since"},
    "spent": {"by": "item", "aggregate": "sum", "column": "price"},
}


@pytest.fixture
def service(shop, monkeypatch):
    monkeypatch.setattr(day_tables, "REQUESTS_BEFORE_TABLES", 2)
    monkeypatch.setattr("ingest_assets.inputs.features.KEYS_AT_ONCE", 2)
    shop.configure(cutoff="ranking", features=FEATURES)
    rows = [
        ("2025-01-01 10:00", "view", 1, 7, 2.5),
        ("2025-01-02 10:00", "view", 1, 8, 1),
        ("2025-01-02 12:00", "cart", 3, 8, 4),
    ]
    shop.put_rows("events/a.csv", "event_time,event_type,product_id,user_id,price", rows)
    shop.load()
    with closing(LiveActions(shop.root / "live")) as live:
        live.create()
    return Service(shop.root, shop.root / "live", None)


def answers(service, monkeypatch, at):
    """The first answer, and the first that reads no totals."""
    reads, of_totals, found = [], Features.of_totals, []
    with monkeypatch.context() as patch:
        patch.setattr(Features, "of_totals", lambda *arguments: reads.append(1) or of_totals(*arguments))
        while not found or (reads and len(found) < 3000):
            reads.clear()
            answer = service.ranking({"customer_id": 9, "items": [3, 1, 2, 99, -5], "at": at})
            found.append(str([answer[name] for name in ("views_1d", "views_all", "since_all", "spent_all")]))
            sleep(0.01)
    assert 1 < len(found) < 3000
    return set(found)


def test_tables_give_the_same_answers_and_follow_days_posts_and_commits(service, shop, monkeypatch):
    assert answers(service, monkeypatch, "2025-01-03 09:00") == {
        "[[0, 1, 0, 0, 0], [0, 2, 0, 0, 0], [43200.0, 50400.0, nan, nan, nan], [4.0, 3.5, 0.0, 0.0, 0.0]]"
    }
    assert answers(service, monkeypatch, "2025-01-02 23:00") == {
        "[[0, 1, 0, 0, 0], [0, 1, 0, 0, 0], [nan, 50400.0, nan, nan, nan], [0.0, 2.5, 0.0, 0.0, 0.0]]"
    }

    for hour, count in ((22, 1), (23, 2)):
        late = {"customer_id": 5, "item_id": 2, "action": "click", "action_time": f"2025-01-02 {hour}:00"}
        service.add(service.read_actions({"actions": [late]}))
        since = 3600.0 * (24 - hour)
        assert answers(service, monkeypatch, "2025-01-03 09:00") == {
            f"[[0, 1, {count}, 0, 0], [0, 2, {count}, 0, 0], "
            f"[43200.0, 50400.0, {since}, nan, nan], [4.0, 3.5, 0.0, 0.0, 0.0]]"
        }

    shop.put_events("events/b.csv", "2025-01-02 23:30,view,99,8")
    shop.load()
    service.histories.follower.look()
    assert answers(service, monkeypatch, "2025-01-03 09:00") == {
        "[[0, 1, 0, 1, 0], [0, 2, 0, 1, 0], [43200.0, 50400.0, nan, 1800.0, nan], [4.0, 3.5, 0.0, 0.0, 0.0]]"
    }
