"""The catalog's views."""

from datetime import date

import duckdb
import pytest

from ingest_assets.core import sql
from ingest_assets.core.settings import Settings
from ingest_assets.outputs import VIEWS, daily_outputs
from ingest_assets_tests.events.rows import view

COLUMNS = {
    each.name: each.columns(Settings())
    for each in (*daily_outputs(Settings()), *VIEWS)
    if not getattr(each, "parameters", None)
}


def shapes(shop):
    return {name: [tuple(row[:2]) for row in shop.rows(f"describe {name}")] for name in COLUMNS}


def test_every_view_has_the_same_columns_empty_as_full(shop):
    shop.load()
    declared = {name: [(column.name, column.type) for column in columns] for name, columns in COLUMNS.items()}
    assert shapes(shop) == declared
    assert [name for name in (*COLUMNS, "latest_actions('2024-01-01')") if shop.rows(f"from {name}")] == []
    shop.put_events("events/a.csv", view(1, 1), view(1, "x"))
    shop.put_rankings("impressions/a.csv", ("2024-01-02", "r", 1, [9]))
    shop.load()
    assert shapes(shop) == declared


def test_raw_events_shows_each_layout_under_the_names_of_events(shop):
    shop.put("add_to_carts/a.csv", "simple_id,config_id,customer_id,dt", "s,1,7,2024-01-01", "t,2,7,2024-01-02")
    shop.put("add_to_carts/b.csv", "simple_id,config_id,customer_id,dt", "u,3,7,2024-01-03")
    shop.put_parquet("clicks/dt=2024-01-01/a.parquet", "select 8 as customer_id, 4 as item_id")
    shop.load()
    assert shop.rows("select product_id, user_id, other_columns, day(dt), _file, _line from raw_events order by 1") == [
        ("1", "7", {"simple_id": "s", "dt": "2024-01-01"}, 1, "add_to_carts/a.csv", 2),
        ("2", "7", {"simple_id": "t", "dt": "2024-01-02"}, 2, "add_to_carts/a.csv", 3),
        ("3", "7", {"simple_id": "u", "dt": "2024-01-03"}, 3, "add_to_carts/b.csv", 2),
        ("4", "8", {}, 1, "clicks/dt=2024-01-01/a.parquet", 1),
    ]


def test_days_counts_rows_and_marks_a_day_incomplete_until_the_rest_arrives(shop):
    shop.put_events("events/a.csv", view(1, 1), view(1, 2, customer=""), view(2, 3))
    shop.put_events("events/b.csv", view(1, 1))
    shop.put("clicks/a.csv", "customer_id,item_id,dt", "1,4,2024-01-01")
    shop.put_rankings("impressions/a.csv", ("2024-01-03", "r", 1, [9]))
    shop.load()
    assert shop.rows("from days order by dt") == [
        (date(2024, 1, 1), True, True, 4, 3, 1, 0, 2, 0, 0, 0),
        (date(2024, 1, 2), True, True, 1, 1, 0, 0, 1, 0, 0, 0),
        (date(2024, 1, 3), True, False, 0, 0, 0, 0, 0, 1, 1, 0),
    ]
    assert shop.histories() == {"r": [3, 1, 4]}
    shop.put("clicks/b.csv", "customer_id,item_id,dt", "1,5,2024-01-02")
    shop.load()
    assert (shop.column("select complete from days"), shop.histories()) == ([True] * 3, {"r": [3, 5, 1, 4]})


def test_days_counts_the_days_of_the_lookback_that_a_daily_dataset_skips(shop):
    shop.configure(actions_lookback_days=3)
    shop.put_events("events/a.csv", *(view(day, day) for day in (1, 2, 3, 6, 7, 8, 9)))
    shop.land()
    assert shop.column("select missing_days from days order by dt") == [0, 0, 0, 2, 2, 1, 0]


def test_latest_actions_and_training_examples_also_for_an_analyst(shop):
    shop.configure(past_actions_count=2, actions_lookback_days=2)
    carts = [f"2024-01-0{day} 09:00:00,cart,{day}0,1" for day in (1, 2)]
    shop.put_events("events/a.csv", *carts, view(2, 1), view(3, 2), view(3, 3), view(4, 4))
    shop.put_rankings("impressions/a.csv", ("2024-01-04", "r", 1, [9, 8]))
    shop.load()
    with duckdb.connect(shop.home.catalog, read_only=True) as analyst:
        latest = "select action_type, item_id from latest_actions(date '2024-01-04') order by all"
        assert sql.rows(analyst, latest) == [(1, 2), (1, 3), (2, 20)]
        assert sql.rows(analyst, "from training_examples order by position") == [
            (date(2024, 1, 4), "r", 1, position, item, False, [3, 2], [1, 1], None, None)
            for position, item in ((1, 9), (2, 8))
        ]
        shop.put_events("events/b.csv", view(3, 5))
        shop.load()
    assert shop.histories() == {"r": [5, 3]}


def test_the_views_work_attached_under_another_name(shop, connection):
    shop.put_events("events/a.csv", view(1, 1), view(1, "x"))
    shop.put_rankings("impressions/a.csv", ("2024-01-02", "r", 1, [9]))
    shop.load()
    connection.execute(f"attach {sql.literal(shop.home.catalog)} as shop (read_only)")
    names = ("raw_events", "rejects", "training_examples", "latest_actions('2024-01-02')")
    assert [len(sql.rows(connection, f"from shop.{name}")) for name in names] == [2, 1, 1, 1]


def test_a_connection_left_open_sees_its_commit_until_an_erasure_ends_it(shop):
    shop.put_events("events/a.csv", view(1, 1), view(2, 2), "never,view,1,1")
    shop.put_rankings("impressions/a.csv", ("2024-01-03", "r", 1, [9]))
    shop.load()
    with duckdb.connect(shop.home.catalog, read_only=True) as analyst:

        def everything():
            return {name: sql.rows(analyst, f"from {name} order by all") for name in COLUMNS}

        before = everything()
        shop.put_events("events/b.csv", view(4, 4))
        shop.put_events("events/a.csv", view(1, 1), view(2, 22))
        shop.load()
        shop.configure(past_actions_count=1)
        shop.load(force=True)
        assert (everything(), shop.items()) == (before, [1, 4, 22])

        shop.forget(1)
        with pytest.raises(duckdb.IOException):
            sql.rows(analyst, "from training_examples")
