import random
import re
from datetime import date, timedelta

import pytest

from ingest_assets.catalog.profiles import complete_days, days_look_usual
from ingest_assets.engines.engine import connect
from ingest_assets.profiles import measuring
from ingest_assets_tests.shop import EVENTS, Shop

DAYS = [date(2025, 1, 6) + timedelta(days=number) for number in range(26)]
SETTINGS = {"session_gap_minutes": 30, "past_actions_count": 50, "impressions_lookback_days": 3}
FAULTS = {
    "actions_click": lambda rows: [row for at, row in enumerate(rows) if row[1] != "view" or at % 10 == 0],
    "actions_order": lambda rows: [row for row in rows if row[1] != "purchase"],
    "median_price": lambda rows: [(*row[:4], row[4] * 100) for row in rows],
    "share_null_price": lambda rows: [(*row[:4], None) for row in rows],
    "share_new_items": lambda rows: [(*row[:2], row[2] + 1000, *row[3:]) for row in rows],
    "customers": lambda rows: [(*row[:3], 1, row[4]) for row in rows],
}


def rows_of(day):
    """Weekends are three times as busy."""
    pick = random.Random(day.toordinal())
    return [
        (
            f"{day} {pick.randrange(24):02}:{pick.randrange(60):02}:00",
            pick.choice(["view"] * 9 + ["purchase"]),
            item,
            pick.randrange(300),
            5.0 + item,
        )
        for item in pick.choices(range(60), k=pick.randrange(280, 320) * (3 if day.weekday() > 4 else 1))
    ]


def put(shop, day, rows):
    shop.put_rows(f"events/{day}.csv", f"{EVENTS},price", rows)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("usual"))
    shop.configure(**SETTINGS, fail_on=["days_look_usual"])
    for day in DAYS:
        put(shop, day, rows_of(day))
    shop.load()
    return shop


def assert_figures_equal_sql(shop):
    expected = shop.rows(
        """
        with acted as (select *, min(dt) over (partition by product_id) = dt as is_new from clean_events),
        of_actions as (
            select dt, count(*) filter (event_type = 'view') as actions_click, count(distinct user_id) as customers,
                median(price) as median_price, avg((price is null)::int) as share_null_price,
                count(distinct product_id) filter (is_new) / count(distinct product_id) as share_new_items
            from acted group by dt),
        of_rankings as (
            select dt, count(*) as rankings,
                avg(list_bool_or([item.is_order for item in impressions])::int) as share_positive_is_order
            from impressions group by dt),
        of_histories as (
            select dt, quantile_disc(action_count, 0.5) as history_length_median from enriched_impressions group by dt)
        unpivot (
            select dt, columns(* exclude (dt))::double
            from of_actions left join of_rankings using (dt) left join of_histories using (dt)
        ) on columns(* exclude (dt))"""
    )
    figures = {row[:2]: row[2] for row in shop.rows("select dt, figure, value from day_profiles")}
    assert {row[:2]: figures[row[:2]] for row in expected} == pytest.approx({row[:2]: row[2] for row in expected})


def test_usual_days_pass_whatever_their_weekday(usual):
    assert_figures_equal_sql(usual)
    assert (days_look_usual.find(usual.plan), complete_days(usual.plan)) == ([], DAYS)
    judged = (
        "select count(*) from day_profiles where figure = 'actions_click' and value between usual_low and usual_high"
    )
    assert usual.column(judged) == [9]


@pytest.mark.parametrize("figure", FAULTS)
def test_a_planted_fault_is_named_with_its_day_and_both_values(usual, figure):
    day = DAYS[-2]
    put(usual, day, FAULTS[figure](rows_of(day)))
    [error] = usual.run(("reload", f"events/{day}.csv")).errors
    assert_figures_equal_sql(usual)
    [finding] = days_look_usual.find(usual.plan)
    assert finding.days == [day]
    assert re.search(rf"^{day} looks unusual: .*{figure} is [\d,.]+, and usually [\d,.]+ to [\d,.]+", finding.message)
    assert finding.message in usual.warnings()
    assert finding.message in error


def test_a_day_that_has_only_begun_is_not_judged(usual):
    put(usual, DAYS[-2], rows_of(DAYS[-2]))
    put(usual, next_day := DAYS[-1] + timedelta(days=1), sorted(rows_of(next_day))[:20])
    usual.load(("reload", f"events/{DAYS[-2]}.csv"))
    assert (days_look_usual.find(usual.plan), complete_days(usual.plan)) == ([], DAYS)


def test_items_are_new_once_whichever_share_their_lowest_bits(shop, monkeypatch):
    monkeypatch.setattr(measuring, "SLOTS", 4)
    shop.configure(session_gap_minutes=30)
    for day, items in enumerate([(0, 1, 5), (1, 4, 5, -3), (0, 2, 9, -3), (0, 1, 2, 4, 5, 9, -3)], 1):
        shop.put(f"events/{day}.csv", EVENTS, *(f"2025-01-0{day} 10:00,view,{item},7" for item in items))
    shop.load()
    assert shop.column("select value from day_profiles where figure = 'share_new_items' order by dt") == [
        1,
        0.5,
        0.5,
        0,
    ]


def test_an_older_file_and_an_erasure_change_which_items_are_new(shop):
    shop.configure(session_gap_minutes=30)
    shop.put("events/b.csv", f"{EVENTS},price", "2025-01-02 10:00,view,1,7,1", "2025-01-03 10:00,view,2,8,1")
    shop.load()
    shop.put("events/a.csv", f"{EVENTS},price", "2025-01-01 10:00,view,2,9,1")
    new = "select value from day_profiles where figure = 'share_new_items' order by dt"
    shop.load()
    assert shop.column(new) == [1, 1, 0]
    shop.forget(9)
    assert shop.column(new) == [1, 1]


def test_the_median_price_of_a_day_needs_no_memory_for_each_row():
    prices = "select (range % 1000)::double as price from range(8000000)"
    with connect({"memory_limit": "40MB", "threads": "1"}) as connection:
        assert measuring._median_price(connection, prices, 8_000_000) == 499.5
