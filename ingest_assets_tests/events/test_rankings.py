"""Histories, and impressions in both layouts and from sessions."""

import pytest

from ingest_assets.events.split_rankings import MOST_ITEMS
from ingest_assets_tests.events.rows import view
from ingest_assets_tests.shop import EVENTS

LISTED = "dt,ranking_id,customer_id,impressions"
PER_ITEM = "dt,ranking_id,customer_id,item_id,is_order,position"
BIG = 2**53 + 1


def rankings(shop):
    rows = shop.rows("select ranking_id, impressions from impressions")
    assert len(dict(rows)) == len(rows)
    return {name: [(item["item_id"], item["is_order"]) for item in items] for name, items in rows}


def dropped_lines(shop):
    return shop.rows("select parse_filename(path), line from rejects where dropped order by all")


def test_a_history_is_the_lookback_before_the_day_newest_first_cut_and_padded(shop):
    shop.configure(past_actions_count=6, actions_lookback_days=2)
    ties = [f"2024-01-03 10:00:00,{name},{item},1" for name, item in [("view", 4), ("view", 5), ("cart", 3)]]
    edges = [view(1, 1, "23:59:59"), view(2, 2, "00:00:00"), view(4, 6, "00:00:00")]
    shop.put_events("events/a.csv", *edges, *ties, view(3, 5), *(view(3, item, customer=2) for item in range(1, 9)))
    shop.put_rankings("impressions/a.csv", *(("2024-01-04", "r", customer, [9]) for customer in (1, 2, 3)))
    shop.load()
    assert shop.rows("select actions, action_types, action_count from enriched_impressions order by customer_id") == [
        ([3, 5, 5, 4, 2, 0], [2, 1, 1, 1, 1, 0], 5),
        ([8, 7, 6, 5, 4, 3], [1] * 6, 6),
        ([0] * 6, [0] * 6, 0),
    ]


def test_lists_are_read_as_json_pandas_and_numpy_write_them(shop):
    lists = {
        "JSON": f'[{{"item_id": {BIG}, "is_order": true, "note": "it\'s"}}, {{"is_order": false, "item_id": 2}}]',
        "pandas": f"[{{'item_id': {BIG}, 'is_order': True}}, {{'item_id': 2, 'is_order': False}}]",
        "numpy": f"[{{'item_id': np.int64({BIG}), 'is_order': np.True_}}\n {{'item_id': 2, 'is_order': np.False_}}]",
        "007": f'[{{"item_id": "{BIG}", "is_order": 1}}, {{"item_id": 2.0, "is_order": "0"}}]',
    }
    shop.put_rows("impressions/a.csv", LISTED, [("2024-01-01", name, 1, text) for name, text in lists.items()])
    native = f"[{{'is_order': true, 'item_id': {BIG}}}, {{'is_order': false, 'item_id': 2}}]"
    shop.put_parquet(
        "impressions/dt=2024-01-01/b.parquet", f"select 5 as ranking_id, 1 as customer_id, {native} as impressions"
    )
    shop.load()
    assert rankings(shop) == {name: [(BIG, True), (2, False)] for name in (*lists, "5")}


def test_one_bad_item_drops_a_listed_ranking(shop):
    bad = [
        '[{"item_id": 1, "is_order": true}, {"item_id": 1.5, "is_order": true}]',
        f'[{{"item_id": {BIG}.0, "is_order": true}}]',
        f'[{{"item_id": {2**63}, "is_order": true}}]',
        '[{"item_id": 1}]',
        '[{"item_id": 1, "is_order": 2}]',
        '{"item_id": 1, "is_order": true}',
        '[{"item_id": 1, "is_order": true}',
        "[1, 2]",
        "[null]",
        "",
    ]
    texts = [*bad, *["[]"] * len(bad)]
    shop.put_rows("impressions/a.csv", LISTED, [("2024-01-01", index, 1, text) for index, text in enumerate(texts)])
    shop.load()
    assert rankings(shop) == {str(index): [] for index in range(10, 20)}
    assert dropped_lines(shop) == [("a.csv", line) for line in range(2, 12)]


@pytest.mark.parametrize("id_type", ["bigint", "integer"])
def test_a_typed_list_loses_its_bad_rankings_and_lacks_what_another_dataset_keeps(shop, id_type):
    shop.configure('[datasets.ads]\nkind = "impressions"\nkeep = { bid = "integer" }')
    lists = ["[(7, true), (-2, false)]", "[]", "[]", "[]", "[(null, true)]", "[(1, null)]", "[null]", "null"]
    typed = f"struct(item_id {id_type}, is_order boolean)[]"
    rows = ", ".join(f"({index}, 1, {items}::{typed})" for index, items in enumerate(lists))
    shop.put_parquet(
        "impressions/dt=2024-01-01/a.parquet", f"from (values {rows}) t(ranking_id, customer_id, impressions)"
    )
    shop.put("ads/a.csv", f"{PER_ITEM},bid", "2024-01-01,ad,1,3,0,1,50")
    shop.load()
    assert rankings(shop) == {"0": [(7, True), (-2, False)], "1": [], "2": [], "3": [], "ad": [(3, False)]}
    assert shop.rows("select value, reason from rejects where dropped order by line") == [
        ('[{"item_id":null,"is_order":true}]', "an item has no integer item_id"),
        ('[{"item_id":1,"is_order":null}]', "an item has no true or false is_order"),
        ("[null]", "an item has no integer item_id"),
        (None, "not a JSON list of items"),
    ]
    assert shop.rows("select item_id, bid from training_examples order by all") == [(-2, None), (3, 50), (7, None)]


def test_items_on_their_own_rows_are_ordered_by_position_then_line(shop):
    rows = ["r,1,3,false,10", "R,1,9,0,1", "r,1,2,1,9", "r,1,1,False,10"]
    shop.put("impressions/a.csv", PER_ITEM, *(f"2024-01-01,{row}" for row in rows))
    shop.put("impressions/dt=2024-01-01/b.csv", "ranking_id,customer_id,item_id,is_order", "s,1,5,0", "s,1,4,1")
    shop.load()
    assert rankings(shop) == {"r": [(2, True), (3, False), (1, False)], "R": [(9, False)], "s": [(5, False), (4, True)]}
    assert shop.rows("select rows_appended, rows_skipped from files order by path") == [(4, 0), (2, 0)]


def test_one_bad_row_drops_every_row_of_its_ranking(shop):
    bad = ["item,1,x,0,2", "flag,1,2,,2", "place,1,2,0,x", "long,1,2,0,2,extra", "short,1,2"]
    rows = [*(f"{row.split(',')[0]},1,1,0,1" for row in bad), *["good,1,1,0,1"] * 10, *bad]
    shop.put("impressions/a.csv", PER_ITEM, *(f"2024-01-01,{row}" for row in rows))
    shop.load()
    assert list(rankings(shop)) == ["good"]
    assert dropped_lines(shop) == [("a.csv", line) for line in (*range(2, 7), *range(17, 22))]


def test_a_resent_ranking_comes_whole_from_the_later_arrival_then_path_then_line(shop):
    day = "2024-01-01"
    shop.put("impressions/z.csv", PER_ITEM, f"{day},arrival,1,1,0,1", f"{day},arrival,1,2,0,2")
    shop.load()
    shop.put_rankings("impressions/a.csv", (day, "arrival", 1, [3]), (day, "path", 1, [4]))
    shop.put_rankings("impressions/b.csv", (day, "path", 1, [5]), (day, "line", 1, [6]), (day, "line", 1, [7]))
    shop.load()
    assert rankings(shop) == {"arrival": [(3, False)], "path": [(5, False)], "line": [(7, False)]}
    assert dropped_lines(shop) == [("a.csv", 3), ("b.csv", 3), ("z.csv", 2), ("z.csv", 3)]
    assert shop.rows("select rows_appended, rows_skipped from files order by path") == [(1, 1), (2, 1), (0, 2)]


def test_a_ranking_past_the_item_limit_refuses_its_file(shop):
    for name, count in (("at", MOST_ITEMS), ("past", MOST_ITEMS + 1)):
        shop.put("impressions/" + name + ".csv", PER_ITEM, *(f"2024-01-01,{name},1,{i},0,{i}" for i in range(count)))
    assert shop.run().failed
    assert shop.rows("select ranking_id, len(impressions) from impressions") == [("at", MOST_ITEMS)]
    assert "line 2: a ranking has 10,001 items" in shop.message("impressions/past.csv")


def test_sessions_stand_in_only_until_an_impressions_file_has_ever_loaded(shop):
    rows = ["view,3,1,S", "purchase,2,1,s", "view,2,1,s", "like,4,1,s", "like,4,1,idle", "view,5,1,", "view,6,,t"]
    shop.put("events/a.csv", f"{EVENTS},user_session", *(f"2024-01-01 10:00:00,{row}" for row in rows))
    shop.load()
    derived = {"s": [(2, True), (3, False)]}
    assert rankings(shop) == derived
    shop.put_rankings("impressions/a.csv", ("2024-01-02", "r", 1, [9]))
    shop.load()
    assert rankings(shop) == {"r": [(9, False)]}
    shop.configure(impressions_from="sessions")
    shop.load()
    assert rankings(shop) == derived
    assert "impressions_from" in shop.message("impressions/a.csv")
    shop.configure()
    shop.load(("retract", "impressions/a.csv"))
    assert rankings(shop) == {}


@pytest.mark.parametrize("layout", ["text", "list", "items"])
def test_long_rankings_are_typed_and_sorted_in_slices(shop, monkeypatch, layout):
    for module in ("ranking_job", "impressions"):
        monkeypatch.setattr(f"ingest_assets.events.{module}.ITEMS_AT_ONCE", 2 * MOST_ITEMS)
    items = f"list_transform(range({MOST_ITEMS}), lambda n: {{item_id: n + range, is_order: n = 3}})"
    keys = "date '2024-01-02' as dt, 'r' as ranking_id, nullif(range * 3 % 7, 2) as customer_id"
    rankings = f"select {keys}, {items} as shown from range(7)"
    columns = {
        "text": "to_json(shown)::varchar as impressions",
        "list": "shown as impressions",
        "items": "unnest(shown, recursive := true)",
    }
    shop.put_parquet("impressions/a.parquet", f"select * exclude (shown), {columns[layout]} from ({rankings})")
    shop.load()
    wanted = f"select customer_id, shown from ({rankings}) where customer_id is not null order by 1"
    assert shop.rows("select customer_id, impressions from enriched_impressions") == shop.rows(wanted)
    assert shop.column("select min(line) from rejects") == [3 * MOST_ITEMS + 1 if layout == "items" else 4]


def test_slices_of_an_erased_copy_keep_their_lines(shop, monkeypatch):
    monkeypatch.setattr("ingest_assets.events.ranking_job.ITEMS_AT_ONCE", 2 * MOST_ITEMS)
    items = f"list_transform(range({MOST_ITEMS}), lambda n: {{item_id: n, is_order: false}}) as impressions"
    keys = "date '2024-01-02' as dt, 'r' as ranking_id, nullif(range, 5) as customer_id"
    shop.put_parquet("impressions/a.parquet", f"select {keys}, {items} from range(7)")
    shop.load()
    shop.forget(1)
    assert shop.column("select customer_id from impressions order by 1") == [0, 2, 3, 4, 6]
    assert shop.column("select line from rejects") == [6]
