"""Where a home and its outputs are, and what they are called."""

import shutil
from datetime import date

from ingest_assets.core import sql
from ingest_assets.outputs import view_names
from ingest_assets.storage.home import Home
from ingest_assets_tests.events.rows import view
from ingest_assets_tests.shop import Shop


def fill(shop):
    shop.put_events("events/it's [a].csv", view(1, 1), view(2, 2), "never,view,3,1", "2001-01-01,view,4,1")
    shop.put_events("events/b.csv", view(2, 2), "2024-02-01 10:00:00,view,5,1")
    shop.put_rankings("impressions/a.csv", *[("2024-02-02", "r", 1, [9])] * 2)
    return shop


def assert_filled(shop):
    assert shop.histories() == {"r": [5, 2, 1]}
    assert shop.column("select dt::varchar from clean_events order by 1") == ["2024-01-01", "2024-01-02", "2024-02-01"]
    assert shop.rows("select count(*), count(distinct dt) from raw_events") == [(6, 4)]
    assert shop.column("select line from rejects order by 1") == [2, 4, 5]
    assert shop.column("select item_id from training_examples") == [9]
    assert shop.column("select item_id from latest_actions('2024-01-02')") == [1]


def test_any_path_serves_as_a_home(tmp_path):
    shop = fill(Shop(tmp_path / 'it\'s "a" $b {c} [d]* ?é%20'))
    shop.load()
    assert_filled(shop)


def test_folders_above_the_home_give_no_column_its_value(tmp_path):
    shop = Shop(tmp_path / "dt=2020-01-01/user_id=5")
    shop.put_events("events/a.csv", view(1, 1), view(2, 2))
    shop.put_rankings("impressions/a.csv", ("2024-01-03", "r", 1, [9]))
    shop.load()
    assert shop.rows("select day(dt), actions[:action_count] from enriched_impressions") == [(3, [2, 1])]
    for name in ("raw_events", "clean_events"):
        assert shop.rows(f"select day(dt), user_id::bigint from {name} order by 1") == [(1, 1), (2, 1)]


def test_a_moved_home_and_a_moved_warehouse_work_after_a_run_that_builds_nothing(shop, tmp_path):
    fill(shop).load()
    moved = Shop(shop.root.rename(tmp_path / "moved"))
    assert not moved.load().built
    assert_filled(moved)
    moved.home.warehouse.rename(tmp_path / "elsewhere")
    moved.configure(output_base_path=tmp_path / "elsewhere")
    assert not moved.load().built
    assert_filled(moved)


def test_a_copied_home_is_independent(shop, tmp_path):
    fill(shop).load()
    copy = Shop(shutil.copytree(shop.root, tmp_path / "copy"))
    assert not copy.load().attempts
    shutil.rmtree(shop.root)
    assert_filled(copy)


def test_a_deleted_warehouse_is_rebuilt_without_the_inbox(shop):
    fill(shop).load()
    shutil.rmtree(shop.home.warehouse)
    shutil.rmtree(shop.inbox)
    assert not shop.load().attempts
    assert_filled(shop)


def test_outputs_renames_folders_and_views(shop):
    fill(shop).load()
    shop.configure("[outputs]\n" + "\n".join(f'{name} = "my {name}"' for name in view_names(shop.home.settings)))
    shop.load()
    assert shop.rows('select item_id, actions[:3] from "my training_examples"') == [(9, [5, 2, 1])]
    assert shop.column("select item_id from \"my latest_actions\"('2024-01-02')") == [1]
    assert shop.column('select distinct table_name from "my files" order by 1') == ["my clean_events", "my impressions"]
    assert [(shop.home.warehouse / name).exists() for name in ("actions", "my actions")] == [False, True]


def test_catalog_schema_and_skip_tables(shop):
    fill(shop).load()
    for schema in ("my shop", "catalog", "temp"):
        shop.configure(catalog_schema=schema)
        shop.load()
        assert shop.column("select schema_name from duckdb_views() where view_name = 'actions'") == [schema]
        assert_filled(shop)
    shop.configure(skip_tables=True)
    shop.load()
    assert not shop.home.catalog.exists()
    with shop.engine() as engine:
        files = sql.literal(shop.home.output("enriched_impressions") / "*/*.parquet")
        assert sql.rows(engine.connection, f"select dt, action_count from {files}") == [(date(2024, 2, 2), 3)]


def test_rows_outside_first_day_and_today_are_listed_and_load_once_in_range(shop, monkeypatch):
    monkeypatch.setattr(Home, "today", lambda _: date(2024, 1, 2))
    shop.configure(first_day="2024-01-02")
    shop.put_events("events/a.csv", view(1, 1), view(2, 2), view(3, 3), "9999-12-31 00:00:00,view,4,1")
    shop.put_rankings("impressions/a.csv", ("2024-01-01", "old", 1, [9]), ("2024-01-03", "new", 1, [9]))
    report = shop.load()
    assert (shop.items(), shop.histories()) == ([2], {})
    assert shop.column("select line from rejects where reason like '%first_day%' order by path, 1") == [2, 4, 5, 2, 3]
    assert shop.rows("select rows_appended, rows_skipped from files order by path") == [(1, 3), (0, 2)]
    assert report.plan.loaded.watermarks["events"].day == 2

    monkeypatch.setattr(Home, "today", lambda _: date(2024, 1, 3))
    shop.load()
    assert shop.histories() == {"new": [2]}
    shop.configure()
    shop.load()
    assert (shop.histories(), shop.column("select line from rejects")) == ({"old": [], "new": [2, 1]}, [5])
