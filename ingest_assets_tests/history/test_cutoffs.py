"""`shown_at`, and histories that end where a ranking was shown."""

from datetime import date, datetime

import pytest

from ingest_assets.catalog.findings import all_findings
from ingest_assets.cli.explain import parse_when, print_explanation
from ingest_assets.errors import UsageError
from ingest_assets.history.explanation import explain
from ingest_assets.serving import Histories


def put_shown(shop, **times):
    """A ranking of customer 1 for each name. Its day follows from its time."""
    rows = [(name, 1, time, 5, False) for name, time in times.items()]
    shop.put_rows("impressions/a.csv", "ranking_id,customer_id,shown_at,item_id,is_order", rows)


def put_views(shop, path="events/a.csv", **times):
    """Customer 1 views item N at the time given as `iN`."""
    shop.put_events(path, *(f"{time},view,{name[1:]},1" for name, time in times.items()))


def histories(shop):
    """As built, once serving and `explain` have given the same."""
    shop.load()
    built, served, plan = shop.histories(), Histories(shop.root), shop.plan
    for day, ranking, customer, shown_at in shop.rows("select dt, ranking_id, customer_id, shown_at from impressions"):
        answer = served.get([customer], shown_at or day)
        assert answer["actions"][answer["action_types"] != 0].tolist() == built[ranking]
        assert [action.item_id for action in explain(plan, customer, day, shown_at)] == built[ranking]
    return built


def test_an_action_at_the_cut_off_is_left_out_and_the_default_is_the_day(shop):
    noon = "2025-01-02 12:00:00"
    put_views(shop, i1="2025-01-01 23:59:59.999999", i2="2025-01-02 00:00:00", i3=noon, i4=noon)
    put_shown(shop, midnight="2025-01-02 00:00:00", noon=noon, just_after=f"{noon}.000001")
    shop.put_rankings("impressions/b.csv", ("2025-01-02", "untimed", 1, [5]))
    assert histories(shop) == {"midnight": [1], "noon": [1], "just_after": [1], "untimed": [1]}
    shop.configure(cutoff="ranking")
    assert histories(shop) == {"midnight": [1], "noon": [2, 1], "just_after": [4, 3, 2, 1], "untimed": [1]}


def test_a_delay_reaches_back_across_midnight_and_a_date_counts_once_its_day_has_ended(shop):
    shop.configure(cutoff="ranking", cutoff_delay_seconds=3600, actions_lookback_days=2)
    put_views(shop, i9="2025-01-29 23:59:59", i1="2025-01-30 00:00:00", i2="2025-01-31 22:59:59")
    put_views(shop, "events/b.csv", i3="2025-01-31 23:29:59", i4="2025-01-31 23:30:00", i5="2025-02-01 00:10:00")
    shop.put("clicks/a.csv", "dt,item_id,customer_id", "2025-01-31,7,1", "2025-02-01,8,1")
    put_shown(shop, early="2025-02-01 00:30:00", one="2025-02-01 01:00:00", late="2025-02-01 23:59:59")
    shop.put_rankings("impressions/b.csv", ("2025-02-01", "untimed", 1, [5]))
    assert histories(shop) == {
        "untimed": [2, 1],
        "early": [3, 2, 1],
        "one": [4, 3, 2, 7, 1],
        "late": [5, 4, 3, 2, 7, 1],
    }


def test_a_delay_is_elapsed_time_when_the_clocks_change(shop):
    shop.configure(cutoff="ranking", cutoff_delay_seconds=86_400, day_time_zone="America/New_York")
    # 10 March has 23 hours there, and 3 November has 25.
    put_views(shop, i1="2024-03-09 23:29:59-05:00", i2="2024-03-09 23:30:00-05:00")
    put_views(shop, "events/b.csv", i3="2024-11-03 01:30:00-04:00", i4="2024-11-03 01:10:00-05:00")
    shop.put("clicks/a.csv", "dt,item_id,customer_id", "2024-03-09,7,1", "2024-11-03,8,1")
    put_shown(
        shop,
        spring="2024-03-11 00:30:00-04:00",
        repeated_hour="2024-11-04 01:00:00-05:00",
        last_hour="2024-11-04 23:59:59-05:00",
        ended="2024-11-05 00:00:00-05:00",
    )
    assert histories(shop) == {
        "spring": [1],
        "repeated_hour": [3, 2, 1, 7],
        "last_hour": [4, 3, 2, 1, 7],
        "ended": [4, 3, 8, 2, 1, 7],
    }


def test_a_change_of_zone_moves_the_cut_off_even_if_no_row_changes_its_day(shop):
    put_views(shop, i1="2025-01-01 22:30:00 UTC")
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "untimed", 1, [5]))
    for zone, expected in (("UTC", [1]), ("Europe/Berlin", [])):
        shop.configure(cutoff="ranking", cutoff_delay_seconds=3600, day_time_zone=zone)
        assert histories(shop) == {"untimed": expected}


def test_a_customer_may_act_more_often_after_a_ranking_than_a_history_holds(shop):
    shop.configure(cutoff="ranking", past_actions_count=3)
    # Enough to span row groups.
    busy = "select timestamp '2025-01-02' + to_seconds(n), 'view', n, 1 from range(40000) as seconds(n)"
    others = "values ('2025-01-01 00:00', 'view', 50, 1), ('2025-01-02 00:00', 'cart', 60, 1)"
    others += ", ('2025-01-02 00:00', 'view', 70, 2)"
    shop.put_parquet(
        "events/a.parquet", f"from ({busy} union all {others}) e(event_time, event_type, product_id, user_id)"
    )
    put_shown(shop, first="2025-01-02 00:00:01", later="2025-01-02 02:00:34", next_day="2025-01-03 00:00:00")
    shop.put("impressions/b.csv", "ranking_id,customer_id,shown_at,item_id,is_order", "other,2,2025-01-02 09:00,5,0")
    assert histories(shop) == {
        "first": [60, 0, 50],
        "later": [7233, 7232, 7231],
        "next_day": [39999, 39998, 39997],
        "other": [70],
    }
    assert shop.column("select count(*) from clicks_extract where dt = '2025-01-02' and customer_id = 1") == [3]


def test_a_late_action_of_the_rankings_own_day_rebuilds_it(shop):
    shop.configure(cutoff="ranking", session_gap_minutes=30)
    put_views(shop, i1="2025-01-02 09:00:00", i2="2025-01-02 18:00:00", i3="2025-01-02 18:05:00")
    assert histories(shop) == {"2025-01-02T09:00:00": [], "2025-01-02T18:00:00": [1]}
    put_shown(shop, logged="2025-01-02 18:01:00")
    assert histories(shop) == {"logged": [2, 1]}
    put_views(shop, "events/late.csv", i4="2025-01-02 12:00:00")
    assert histories(shop) == {"logged": [2, 4, 1]}


def test_a_ranking_has_its_earliest_time_and_its_logged_positions_and_unused_columns_are_named(shop):
    shop.put(
        "impressions/a.csv",
        "ranking_id,customer_id,shown_at,position,item_id,is_order,widget",
        "r,1,2025-01-02 10:00:02,20,13,0,home",
        "r,1,2025-01-02 10:00:01,3,11,0,home",
        "r,1,2025-01-02 10:00:03,7,12,1,home",
    )
    shop.load()
    ranking = date(2025, 1, 2), datetime(2025, 1, 2, 10, 0, 1)
    assert shop.rows("select dt, shown_at, position, logged_position, item_id from training_examples order by all") == [
        (*ranking, 1, 3, 11),
        (*ranking, 2, 7, 12),
        (*ranking, 3, 20, 13),
    ]
    assert any("impressions/a.csv: nothing uses widget" in finding.message for finding in all_findings(shop.plan))


def test_explain_takes_a_time_and_shows_the_fields(shop, capsys):
    shop.configure(cutoff="ranking", history_fields=["brand", "action_time"])
    header = "event_time,event_type,product_id,user_id,brand"
    shop.put("events/a.csv", header, "2025-01-02 09:00,view,1,1,acme", "2025-01-02 10:00,cart,2,1,")
    shop.load()
    printed = {}
    for when in ("2025-01-02", "2025-01-02T11:00+01:00", "2025-01-02 10:00:01"):
        print_explanation(shop.home, "1", parse_when(when))
        names, *printed[when] = capsys.readouterr().out.splitlines()
        assert names == "position,action_time,action_type,item_id,path,line,brand"
    click = "2025-01-02 09:00:00,click,1,events/a.csv,2,acme"
    assert list(printed.values()) == [
        [],
        [f"1,{click}"],
        ["1,2025-01-02 10:00:00,cart,2,events/a.csv,3,", f"2,{click}"],
    ]
    with pytest.raises(UsageError, match="'noon' is no day or time"):
        parse_when("noon")


def test_a_day_that_is_sorted_in_ranges_gives_the_same_histories(shop, monkeypatch):
    monkeypatch.setattr("ingest_assets.history.grouping.ROWS_AT_ONCE", 1000)
    lines = (f"2025-01-01 10:{n // 60:02}:{n % 60:02},view,{n},{n % 9 - 4}" for n in range(3600))
    shop.put_events("events/a.csv", *lines)
    shop.put_rankings("impressions/a.csv", *(("2025-01-02", str(n), n - 4, [1]) for n in range(9)))
    shop.load()
    assert shop.histories() == {str(n): list(range(n, 3600, 9))[::-1] for n in range(9)}
