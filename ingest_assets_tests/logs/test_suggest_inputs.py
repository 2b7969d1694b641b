"""What `suggest` makes of catalogues and unlabelled impressions, and what it leaves as a question."""

import re

import pytest

from ingest_assets.suggest.document import as_toml
from ingest_assets.suggest.proposal import propose
from ingest_assets_tests.logs.test_suggest import written


def at(number):
    return f"2025-03-{1 + number // 10:02} {10 + number % 10}:00:00"


def put_actions(shop):
    rows = [(at(n), "purchase" if n % 3 == 0 else "view", 100 + n % 5, n % 4) for n in range(40)]
    shop.put_rows("shop/actions.csv", "ts,action,sku,user_id", rows)


def test_a_catalogue_and_impressions_with_no_label_give_a_rankers_inputs(shop):
    put_actions(shop)
    shown = [(f"q{n}", n % 4, at(n), place, 100 + (n + place) % 5) for n in range(0, 40, 3) for place in (0, 1)]
    shop.put_rows("shop/served.csv", "request_id,user_id,ts,position,sku", shown)
    products = [(100 + n, f"Thing {n}", "ab"[n % 2], n + 0.5, "2025-02-01 08:00:00") for n in range(30)]
    shop.put_rows("shop/feed.csv", "sku,title,category,price,updated_at", products)
    shop.put_rows("shop/members_2025-02-01.csv", "id,email,tier", [(n, f"{n}@example.com", "gold") for n in range(4)])
    settings, _ = written(shop, "shop")
    assert {name: section["kind"] for name, section in settings["datasets"].items()} == {
        "shop_actions": "events",
        "shop_served": "impressions",
        "shop_feed": "items",
        "shop_members": "customers",
    }
    assert settings["labels"] == {"bought": {"of": "order", "within": "1d"}}
    shop.load()
    columns = "item_id, label_bought, item_category, item_price, customer_tier, seen_all, affinity_30d"
    assert shop.rows(f"select {columns} from training_examples where ranking_id = 'q21' order by position") == [
        (101, True, "b", 1.5, "gold", 1, 2),
        (102, False, "a", 2.5, "gold", 1, 3),
    ]


def test_what_the_sample_cannot_settle_is_a_comment_that_asks(shop):
    shop.put_rows("shop/products.csv", "sku,category", [(100 + n, "ab"[n % 2]) for n in range(5)])
    rows = [(f"0{1 + n % 9}/03/2025 10:00", 1 + (n % 5 == 0), 100 + n % 5, n % 4) for n in range(40)]
    shop.put_rows("shop/log.csv", "time,action_type,sku,user_id", rows)
    for _ in range(2):
        settings, _ = written(shop, "shop")
    text = (shop.root / "ingest.toml").read_text()
    for key in ("static", "time_format", "event_types"):
        assert not any(key in section for section in settings["datasets"].values())
        assert len(re.findall(rf"(?m)^# {key} = .*\?", text)) == 1
    (shop.root / "ingest.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text))
    shop.load()
    assert shop.rows("select (select count(*) from actions), count(*) from item_attributes") == [(40, 5)]


def test_it_counts_what_a_run_then_gives(shop):
    put_actions(shop)
    printed = as_toml(propose(shop.home, "shop"))
    assert "features" not in {name for name, keys in written(shop, "shop")[0].items() if keys}
    shop.load()
    [counts] = shop.rows(
        "select count(distinct customer_id), count(distinct item_id), count(distinct (ranking_id, customer_id)), "
        "sum(is_order::int) from training_examples"
    )
    assert "They give {} customers, {} items, {} rankings, {} positives.".format(*counts) in printed


def test_it_warns_where_its_filter_drops_most_rows(shop):
    rows = [(at(n), "view", "" if n % 4 else n, n % 3) for n in range(40)]
    shop.put_rows("log/a.csv", "ts,action,sku,user_id", rows)
    assert "warning: `where` drops most rows of [datasets.log]" in as_toml(propose(shop.home, "log"))


def test_order_lines_are_orders_and_their_basket_is_the_session(shop):
    rows = [(n // 2, "" if n % 2 else "paid", at(n // 2), 100 + n % 5, n // 2 % 3, 1) for n in range(40)]
    shop.put_rows("till/lines.csv", "basket_id,status,created_at,sku,customer_id,quantity", rows)
    written(shop, "till")
    shop.load()
    assert shop.column("select count(*) from orders_extract") == [40]
    assert shop.column("select ranking_id::int from impressions order by 1") == list(range(20))


def test_a_flag_beats_a_models_score_and_a_choice_of_clocks_is_told(shop):
    rows = [(at(n), at(n + 1), n % 4, 100 + n % 5, n / 41, int(n == 7)) for n in range(40)]
    shop.put_rows("log/a.csv", "client_ts,server_ts,user_id,item_id,propensity_score,click", rows)
    written(shop, "log")
    assert 'event_time = "server_ts" # chosen over client_ts' in (shop.root / "ingest.toml").read_text()
    shop.load()
    assert shop.column("select item_id from orders_extract") == [102]


@pytest.mark.parametrize(
    ("header", "key"),
    [
        ("session_id", lambda n, place: n // 3),
        ("impression_id", lambda n, place: 10 * n + place),
        ("score", lambda n, place: 0.5),
    ],
)
def test_rankings_are_told_apart_by_time_where_no_id_does(shop, header, key):
    rows = [(at(n), n // 3, 100 + n + place, place, key(n, place)) for n in range(12) for place in (1, 2, 3)]
    shop.put_rows("log/a.csv", f"ts,user_id,item_id,rank,{header}", rows)
    written(shop, "log")
    shop.load()
    assert shop.column("select len(impressions) from impressions") == [3] * 12


def test_cancelled_lines_are_no_orders_and_a_date_needs_no_dashes(shop):
    rows = [(n, ["shipped", "cancelled"][n % 2], at(n), 100 + n % 5, n % 3, 1) for n in range(40)]
    shop.put_rows("till/lines.csv", "line_no,status,created_at,sku,customer_id,quantity", rows)
    for day in (1, 2):
        shop.put_rows(f"till/products_2025030{day}.csv", "sku,price", [(100, day + 0.5)])
    written(shop, "till")
    shop.load()
    assert shop.column("select count(*) from orders_extract") == [20]
    assert shop.rows("select day(valid_from), item_price from item_attributes order by 1") == [(2, 1.5), (3, 2.5)]
