"""A change makes stale what depends on it, and nothing else."""

import shutil
from datetime import date

import pytest

from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.selection import Selection, next_days
from ingest_assets_tests.events.rows import january, view
from ingest_assets_tests.shop import EVENTS, Shop

ACTIONS = ("clicks_extract", "actions")
OF_EVENTS = ("raw_events", "clean_events", *ACTIONS)
ENRICHED = "enriched_impressions"
HISTORIES = {"r2": [1], "r3": [2, 1], "r4": [4, 3, 2, 1]}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Events on days 1 to 3, one of them late on day 3, and rankings on days 2 to 4."""
    shop = Shop(tmp_path_factory.mktemp("template"))
    shop.put_events("events/a.csv", view(1, 1), view(2, 2), view(3, 4))
    shop.put_rankings("impressions/a.csv", *((f"2024-01-0{day}", f"r{day}", 1, [9]) for day in (2, 3, 4)))
    shop.load()
    shop.put_events("events/late.csv", view(3, 3, "09:00:00"))
    shop.load()
    return shop.root


@pytest.fixture
def built(template, tmp_path):
    return Shop(shutil.copytree(template, tmp_path / "copy"))


def day_numbers(days_by_asset):
    return {asset: sorted(day.day for day in days) for asset, days in days_by_asset.items() if days}


@pytest.mark.parametrize(
    ("setting", "stale"),
    [
        ({"past_actions_count": 2}, {**{asset: [1, 2, 3] for asset in ACTIONS}, ENRICHED: [2, 3, 4]}),
        ({"actions_lookback_days": 2}, {ENRICHED: [4]}),
        ({"actions_start_date": date(2024, 1, 2)}, {ENRICHED: [2, 3, 4]}),
        ({"zero_actions_padding": False}, {ENRICHED: [2, 3, 4]}),
        ({"late_rows": "hold"}, {**{asset: [3] for asset in ("clean_events", *ACTIONS)}, ENRICHED: [4]}),
        ({"first_day": date(2024, 1, 2)}, {ENRICHED: [2, 3, 4]}),
        ({"impressions_lookback_days": 1}, {}),
        ({"impressions_from": "files", "threads": 1, "memory_limit": "1GB", "settle_seconds": 0}, {}),
        ({"catalog_schema": "shop", "skip_tables": True, "actions_normalize_output_mode": "overwrite"}, {}),
    ],
    ids=str,
)
def test_a_setting_makes_exactly_its_dependants_stale(built, setting, stale):
    built.configure(**setting)
    plan = built.plan
    assert day_numbers({output.name: plan[output].stale for output in dailies_of(plan)}) == stale


@pytest.mark.parametrize(
    ("setting", "histories"),
    [
        ({"actions_start_date": date(2024, 1, 2)}, {"r2": [], "r3": [2], "r4": [4, 3, 2]}),
        ({"actions_lookback_days": 1, "late_rows": "hold"}, {"r2": [1], "r3": [2], "r4": [4]}),
        ({"first_day": date(2024, 1, 2), "zero_actions_padding": False}, {"r3": [2], "r4": [4, 3, 2]}),
        ({"impressions_lookback_days": 2}, {"r3": [2, 1], "r4": [4, 3, 2, 1]}),
        ({"impressions_date": date(2024, 1, 3)}, {"r3": [2, 1]}),
    ],
    ids=str,
)
def test_a_setting_takes_effect_in_the_next_run(built, setting, histories):
    built.configure(**setting)
    built.load()
    assert built.histories() == histories


def test_options_of_other_datasets_and_tables_rebuild_nothing(built):
    built.configure('[datasets.clicks]\ntime_zone = "Asia/Tokyo"', extra_columns="expand")
    report = built.load()
    assert (report.attempts, report.built) == ([], {})


def test_a_late_file_rebuilds_its_day_and_the_histories_that_reach_it(built):
    built.configure(actions_lookback_days=2)
    built.load()
    built.put_events("events/later.csv", view(1, 5))
    assert day_numbers(built.load().built) == {**{asset: [1] for asset in OF_EVENTS}, ENRICHED: [2, 3]}
    assert built.histories() == {"r2": [5, 1], "r3": [2, 5, 1], "r4": [4, 3, 2]}


@pytest.mark.parametrize("edit", ["9,1,s", "2,1,other"])
def test_an_edit_to_one_day_of_a_long_file_spares_the_other_days(shop, edit):
    shop.configure(actions_lookback_days=1)
    rows = {day: f"{view(day, day)},s" for day in (1, 2, 3, 4)}
    shop.put("events/a.csv", f"{EVENTS},user_session", *rows.values())
    shop.load()
    shop.put("events/a.csv", f"{EVENTS},user_session", *(rows | {2: f"2024-01-02 10:00:00,view,{edit}"}).values())
    rebuilt = day_numbers(shop.load().built)
    assert (rebuilt["actions"], rebuilt["impressions"], rebuilt[ENRICHED]) == ([2], [2], [2, 3])
    item, _, session = edit.split(",")
    assert shop.rows("select ranking_id, actions[1] from enriched_impressions order by dt") == [
        *(("s", 0), (session, 1), ("s", int(item)), ("s", 3))
    ]


def test_overwrite_and_force_rebuild_current_days_without_doubling(built):
    built.configure(actions_normalize_output_mode="overwrite")
    assert day_numbers(built.load(first=date(2024, 1, 3)).built) == {asset: [3] for asset in ACTIONS}
    built.configure(impressions_output_mode="overwrite")
    assert day_numbers(built.load().built) == {ENRICHED: [2, 3, 4]}
    built.configure()
    assert day_numbers(built.load(last=date(2024, 1, 1), force=True).built) == {a: [1] for a in OF_EVENTS}
    assert (built.histories(), built.items()) == (HISTORIES, [1, 2, 3, 4])


def test_stale_days_are_left_out_of_the_views_and_never_give_a_short_history(built):
    built.put_events("events/later.csv", view(2, 5))
    report = built.run(first=date(2024, 1, 3))
    assert report.errors == [
        f"{ENRICHED}, 2024-01-03 to 2024-01-04: needs actions for 2024-01-02; clean_events for 2024-01-02, "
        "which is stale; build that first"
    ]
    assert (built.histories(), built.items()) == ({"r2": [1]}, [1, 3, 4])
    assert built.column("select distinct dt from raw_events order by 1") == january(1, 3)
    assert built.column("select dt from days where current") == january(1)


def test_an_extract_has_a_day_only_while_that_day_has_such_an_action(built):
    built.configure(commit_retention_hours=0)
    built.put_events("events/carts.csv", "2024-01-02 11:00:00,cart,7,1", view(2, 8))
    assert day_numbers(built.load().built)["carts_extract"] == [2]
    assert built.column("select item_id from carts_extract") == [7]

    built.put_events("events/carts.csv", view(2, 8))
    assert not {"carts_extract", "orders_extract"} & day_numbers(built.load().built).keys()
    assert list(built.home.data.glob("*_extract/*dt=*")) == list(built.home.data.glob("clicks_extract/*dt=*")) != []
    assert built.column("select item_id from carts_extract") == []
    assert built.column("select item_id from actions order by 1") == [1, 2, 3, 4, 8]
    assert built.column("select dt from days where not current") == []


def test_a_damaged_day_is_rebuilt(built):
    next(built.home.data.glob("actions/*dt=2024-01-02/*.parquet")).write_bytes(b"cut")
    assert day_numbers(built.load().built) == {"actions": [2]}
    assert built.column("select item_id from actions order by 1") == [1, 2, 3, 4]


def test_a_history_field_comes_and_goes_without_typing_a_file_again(built):
    for fields in (["price"], []):
        built.configure(history_fields=fields, commit_retention_hours=0)
        report = built.load()
        assert (report.attempts, day_numbers(report.built)) == ([], {ENRICHED: [2, 3, 4]})


def test_one_run_takes_days_however_far_apart_but_none_that_needs_a_day_left_out(shop):
    shop.put_events("events/a.csv", *(view(day, 1) for day in (1, 9, 18)))
    shop.put_rankings("impressions/a.csv", ("2024-01-02", "r", 1, [9]), ("2024-01-19", "r", 1, [9]))
    plan = shop.load(last=date(2023, 1, 1)).plan

    def built_from(first):
        return day_numbers({output.name: days for output, days in next_days(plan, Selection(first=first)).items()})

    assert built_from(date.min) == {name: [1, 9, 18] for name in OF_EVENTS} | {
        "impressions": [2, 19],
        ENRICHED: [2, 19],
    }
    assert built_from(date(2024, 1, 2)) == {name: [9, 18] for name in OF_EVENTS} | {"impressions": [2, 19]}
