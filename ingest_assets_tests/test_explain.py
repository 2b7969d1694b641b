import random
import shutil
import sys
from datetime import date

import pytest

from ingest_assets.cli.explain import print_explanation
from ingest_assets.core.actions import ACTION_TYPES
from ingest_assets.errors import IngestError
from ingest_assets.history.explanation import explain
from ingest_assets_tests.shop import Shop

DAY = date(2025, 1, 4)
HEADER = "position,action_time,action_type,item_id,path,line"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("explained"))
    shop.configure(past_actions_count=4)
    repeated = "2025-01-03 10:00:00,view,5,1"
    shop.put_events("events/a.csv", "2025-01-01 09:00:00,view,3,1", "2025-01-02 09:00:00,view,4,1", repeated, repeated)
    shop.put_events(
        "events/it's [b].csv",
        repeated,
        "2025-01-03 10:00:00,purchase,2,1",
        "2025-01-03 11:00:00,remove_from_cart,6,1",
        "2025-01-03 12:00:00,view,,1",
        "2025-01-04 00:00:00,view,7,1",
    )
    shop.load()
    return shop


def test_a_pipe_gets_each_action_with_its_file_and_line(loaded, capsys):
    print_explanation(loaded.home, 1, DAY)
    assert capsys.readouterr().out.splitlines() == [
        HEADER,
        "1,2025-01-03 10:00:00,order,2,events/it's [b].csv,3",
        "2,2025-01-03 10:00:00,click,5,events/a.csv,4",
        "3,2025-01-03 10:00:00,click,5,events/a.csv,5",
        "4,2025-01-02 09:00:00,click,4,events/a.csv,3",
    ]


def test_a_terminal_gets_a_table(loaded, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "120")
    print_explanation(loaded.home, 1, date(2025, 1, 9))
    printed = capsys.readouterr()
    assert "│ events/it's [b].csv" in printed.out
    assert "2025-01-09 is incomplete" in printed.err


@pytest.mark.parametrize(("customer", "day"), [(2, DAY), (1, date(2025, 1, 1)), (1, date.min)])
def test_an_empty_history_says_so(loaded, capsys, customer, day):
    print_explanation(loaded.home, customer, day)
    printed = capsys.readouterr()
    assert printed.out == f"{HEADER}\n"
    assert "The history is empty" in printed.err


def test_an_id_beyond_64_bits_is_a_usage_error(loaded):
    result = loaded.command("explain", 2**63, DAY)
    assert (result.returncode, "CUSTOMER" in result.stderr) == (2, True)


def test_stale_days_are_named(loaded, tmp_path):
    shop = Shop(shutil.copytree(loaded.root, tmp_path / "copy"))
    for output in ("store", "clean_events"):
        shutil.rmtree(next(shop.home.data.glob(f"{output}/*2025-01-02")))
        with pytest.raises(IngestError, match=f"{output} is stale on 2025-01-02;"):
            explain(shop.plan, 1, DAY)
    shop.configure(past_actions_count=4, day_time_zone="Asia/Tokyo")
    with pytest.raises(IngestError, match="settings have changed"):
        explain(shop.plan, 1, DAY)


def test_it_equals_the_enriched_history_and_each_line_holds_its_action(shop):
    draw = random.Random(0).choice
    shop.configure(past_actions_count=6, actions_lookback_days=2, day_time_zone="Asia/Tokyo")
    for name in "ab":
        events = [
            f"2025-01-0{draw('123')} {draw(['03', '20'])}:00:00 UTC,"
            f"{draw(list(ACTION_TYPES))},{draw('12')},{draw('11123')}"
            for _ in range(20)
        ]
        shop.put_events(f"events/{name}.csv", *events)
    shop.put("clicks/c.csv", "dt,item_id,customer_id", "2025-01-03,8,3")
    shop.put_rankings("impressions/a.csv", *((f"2025-01-0{d}", "r", c, [1]) for d in (2, 4, 5) for c in (1, 2, 3)))
    shop.load()
    query = "select customer_id, dt, actions[:action_count], action_types[:action_count] from enriched_impressions"
    enriched = shop.rows(query)
    assert len(enriched) == 9
    for customer, day, items, types in enriched:
        history = explain(shop.plan, customer, day)
        assert [(a.item_id, ACTION_TYPES[a.action_type]) for a in history] == list(zip(items, types, strict=True))
        assert len({(action.path, action.line) for action in history}) == len(history)
        for action in history:
            line = (shop.inbox / action.path).read_text().splitlines()[action.line - 1]
            assert line.endswith(f",{action.item_id},{customer}")
            assert action.path == "clicks/c.csv" or line.startswith(str(action.action_time))
