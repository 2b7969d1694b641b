from datetime import date

import pytest

from ingest_assets.errors import UsageError
from ingest_assets.examples.explanation import explain_item
from ingest_assets.training import IncompleteDayWarning, batches
from ingest_assets_tests.shop import EVENTS

BOUGHT = '[labels]\nbought = { of = "order", within = "1d" }\n'
pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")


@pytest.fixture
def shop(shop):
    shop.configure(BOUGHT, past_actions_count=1)
    rows = [f"2025-01-0{day} 10:00,r{day},7,{item}" for day in (1, 2, 3) for item in (1, 2)]
    shop.put("impressions/a.csv", "shown_at,ranking_id,customer_id,item_id", *rows)
    shop.put_events(
        "events/a.csv", "2025-01-01 11:00,purchase,1,7", "2025-01-01 12:00,purchase,3,7", "2025-01-03 10:00,view,1,7"
    )
    return shop


def labels(shop):
    return shop.column("select list(label_bought order by position) from training_examples group by dt order by dt")


def test_the_cap_loses_no_label_and_an_open_ranking_is_null_and_left_out(shop):
    shop.load()
    assert labels(shop) == [[True, False], [False, False], [None, None]]
    assert shop.column("select distinct is_order from training_examples") == [None]
    assert [(list(b["ranking_id"]), "is_order" in b) for b in batches(shop.root)] == [
        (["r1"] * 2, False),
        (["r2"] * 2, False),
    ]
    assert len(list(batches(shop.root, labels=[]))) == 3
    with pytest.warns(IncompleteDayWarning, match="the label bought is open"):
        assert list(batches(shop.root, days="2025-01-03")) == []


def test_a_late_action_rebuilds_the_labels_that_it_touches_and_no_earlier_history(shop):
    shop.load()
    shop.put_events("events/late.csv", "2025-01-03 09:00,purchase,2,7")
    built = shop.load().built
    assert (built["example_labels"], "enriched_impressions" in built) == ({date(2025, 1, 2)}, False)
    assert labels(shop)[1] == [False, True]


def test_a_new_label_or_feature_rebuilds_no_history(shop):
    shop.load()
    more = 'seen = { of = "click", within = "1h" }\n'
    more += '[features]\nspend = { by = "customer", aggregate = "sum", column = "price" }'
    shop.configure(BOUGHT + more, past_actions_count=1)
    assert set(shop.load().built) == {"example_labels", "example_features"}


def test_a_dataset_that_has_ended_holds_nothing_back(shop):
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "7,1,2024-12-30 10:00")
    shop.configure(BOUGHT + "[datasets.clicks]\nmax_delay_hours = 1")
    shop.load()
    assert (labels(shop)[0], "clicks is overdue" in shop.warnings()) == ([None, None], True)
    assert "all are open" in shop.warnings()
    shop.configure(
        BOUGHT + "[datasets.clicks]\nmax_delay_hours = 1\nends = 2024-12-30\n[datasets.events]\nends = 2025-01-03"
    )
    shop.load()
    assert labels(shop) == [[True, False], [False, False], [False, False]]
    assert (shop.column("select bool_and(complete) from days"), "overdue" in shop.warnings()) == ([True], False)


@pytest.mark.parametrize("layout", ["rows", "lists"])
def test_with_no_label_the_refusal_shows_the_lines_that_load_the_file(shop, layout):
    if layout == "lists":
        shop.put("impressions/a.csv", "dt,ranking_id,customer_id,impressions", '2025-01-01,r,7,"[{""item_id"": 1}]"')
    shop.configure()
    assert shop.run().failed
    shop.configure(shop.message("impressions/a.csv").partition(":\n")[2].replace("7d", "1d"))
    shop.load()
    assert labels(shop)[0][0] is True


@pytest.mark.parametrize("session", ["s", ""])
def test_a_session_that_runs_past_midnight_is_one_ranking_until_three_or_a_gap(shop, session):
    (shop.inbox / "impressions/a.csv").unlink()
    shop.configure(session_gap_minutes=100)
    nights = {7: ["01 23:50", "02 01:30", "02 02:59", "02 03:00"], 8: ["01 23:00", "02 00:41"]}
    rows = [
        f"2025-01-{at},view,{item},{who},{session}" for who, times in nights.items() for item, at in enumerate(times)
    ]
    shop.put("events/a.csv", f"{EVENTS},user_session", *(row for row in rows if "01-01" in row))
    shop.load()
    shop.put("events/b.csv", f"{EVENTS},user_session", *(row for row in rows if "01-02" in row))
    shop.load()
    items = "list_transform(impressions, lambda item: item.item_id)"
    assert shop.rows(f"select customer_id, day(dt), {items} from impressions order by all") == [
        *((7, 1, [0, 1, 2]), (7, 2, [3]), (8, 1, [0]), (8, 2, [1]))
    ]


def test_explaining_a_day_gives_the_values_of_its_ranking(shop):
    shop.configure('[features]\nseen = { by = "customer" }', cutoff="ranking")
    shop.put_events("events/a.csv", "2025-01-02 09:00,view,1,7")
    rows = [("a", 7, "2025-01-02 10:00", 1, 0), ("a", 7, "2025-01-02 10:00", 2, 0), ("b", 7, "2025-01-02 11:00", 2, 0)]
    shop.put_rows("impressions/a.csv", "ranking_id,customer_id,shown_at,item_id,is_order", rows)
    shop.load()
    assert [each.value for each in explain_item(shop.plan, 7, 1, date(2025, 1, 2), None)] == [1]
    with pytest.raises(UsageError, match="2025-01-02 10:00:00, 2025-01-02 11:00:00"):
        explain_item(shop.plan, 7, 2, date(2025, 1, 2), None)
