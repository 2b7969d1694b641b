"""`history_fields`: their order, the fingerprints that cover them, and the check on them."""

from datetime import date

import pytest

from ingest_assets.core.ids import id_key
from ingest_assets.errors import UsageError
from ingest_assets.inputs.reader import Inputs

HEADER = "event_time,event_type,product_id,user_id,price,category_id,brand"


def put(shop, *lines, path="events/a.csv"):
    shop.put(path, HEADER, *lines)
    if not (shop.inbox / "impressions").exists():
        shop.put_rankings("impressions/a.csv", ("2025-01-02", "early", 1, [5]), ("2025-02-09", "late", 1, [5]))


def history(shop, *names):
    lists = ", ".join(f"history_{name}" for name in names)
    return shop.rows(f"select actions[:action_count], {lists} from enriched_impressions where ranking_id = 'late'")[0]


def test_ties_sort_by_the_fields_as_listed_even_at_the_cap(shop):
    put(shop, *(f"2025-01-01 10:00,view,3,1,{values}," for values in ("1.5,9", ",9", "2.5,", "2.5,-4")))
    shop.configure(past_actions_count=3, history_fields=["price", "category_id"])
    shop.load()
    assert history(shop, "price", "category_id")[1:] == ([2.5, 2.5, 1.5], [-4, None, 9])
    shop.configure(past_actions_count=3, history_fields=["category_id", "price"])
    shop.load()
    assert history(shop, "price", "category_id")[1:] == ([1.5, None, 2.5], [9, 9, -4])


def test_a_corrected_price_rebuilds_only_the_histories_that_hold_it(shop):
    shop.configure(history_fields=["price"])
    put(shop, "2025-02-01 10:00,view,9,2,,,", path="events/february.csv")

    def send(price, brand):
        put(shop, "2025-01-01 10:00,view,3,1,1,,", f"2025-01-05 10:00,view,4,1,{price},,{brand}")
        return shop.load().built.get("enriched_impressions")

    send(2, "acme")
    assert send(2.5, "acme") == {date(2025, 2, 9)}
    assert history(shop, "price") == ([4, 3], [2.5, 1])
    assert not send(2.5, "no field")


def test_a_corrected_row_is_noticed_when_its_field_and_its_session_are_both_empty(shop):
    shop.configure(history_fields=["brand"])
    for item in (3, 4):
        put(shop, f"2025-01-01 10:00,view,{item},1,,,", "2025-01-01 11:00,view,8,1,,,acme")
        shop.load()
        assert history(shop, "brand") == ([8, item], [id_key("acme"), None])


def test_the_least_integer_is_missing_as_numpy_writes_it_for_nan(shop):
    shop.configure(history_fields=["category_id"])
    put(shop, *(f"2025-01-01 10:00,view,3,1,,{category}," for category in (-(2**63), 1 - 2**63, "")))
    shop.load()
    assert history(shop, "category_id")[1] == [1 - 2**63, None, None]


def test_a_wrong_field_fails_the_blocking_check(shop, monkeypatch):
    shop.configure(history_fields=["price"])
    put(shop, "2025-01-05 10:00,view,3,1,1.5,,")
    histories = Inputs.histories

    def double_the_prices(*arguments):
        found = histories(*arguments)
        found.columns["price"] *= 2
        return found

    monkeypatch.setattr(Inputs, "histories", double_the_prices)
    [error] = shop.run().errors
    assert error.startswith("enriched_impressions, 2025-02-09: the histories of 1 sampled customer differ")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"history_fields": ["prize"]}, "'prize' is no field; use action_time, .*price"),
        ({"history_fields": ["slot"], "datasets": {"impressions": {"keep": {"slot": "text"}}}}, "'slot' is no field"),
        ({"history_fields": ["price", "price"]}, "names a field twice"),
        ({"cutoff": "hour"}, "cutoff: .*'day' or 'ranking'"),
        ({"cutoff": "ranking", "cutoff_delay_seconds": 86_401}, "cutoff_delay_seconds"),
    ],
)
def test_bad_settings_are_named(shop, settings, message):
    shop.configure(**settings)
    with pytest.raises(UsageError, match=message):
        shop.load()
