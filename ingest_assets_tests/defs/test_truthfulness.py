"""The UI says what holds, and what each figure covers."""

import dagster as dg
import pytest

from ingest_assets_tests.defs.conftest import cells, values

pytestmark = pytest.mark.slow

RANKINGS = "dt,ranking_id,customer_id,item_id,is_order"


def stock(shop, **settings):
    shop.configure(settle_seconds=0, **settings)
    shop.put_events(
        "events/a.csv", "2025-01-01 10:00,view,1,7", "2025-01-01 11:00,view,2,8", "2025-01-02 10:00,view,3,7"
    )
    shop.put_rows(
        "impressions/a.csv",
        RANKINGS,
        [("2025-01-02", f"r{n}", n, item, item == 1) for n in (7, 5, 6) for item in (1, 2)],
    )


def report(deployment):
    """One tick of the sensor that only reports, with its events stored as the daemon would."""
    with dg.build_sensor_context(deployment.instance, definitions=deployment.served) as context:
        result = deployment.served.resolve_sensor_def("status_sensor").evaluate_tick(context)
    for event in result.asset_events:
        deployment.instance.report_runless_asset_event(event)
    assert not result.run_requests
    return len(result.asset_events)


def test_the_status_names_an_unread_file_and_a_changed_setting_with_no_run(deployment, shop):
    stock(shop)
    deployment.settle()
    assert (report(deployment), deployment.page("training_set_status")["current"]) == (0, True)

    shop.put_events("events/b.csv", "2025-01-03 10:00,view,4,7")
    assert (report(deployment), report(deployment)) == (3, 0)
    page, check = deployment.page("training_set_status"), deployment.check("training_set_status", "outputs_are_current")
    assert (page["current"], page["unread_files"], check.passed) == (False, "events/b.csv", False)

    (shop.inbox / "events/b.csv").unlink()
    shop.configure(settle_seconds=0, past_actions_count=5)
    report(deployment)
    page = deployment.page("training_set_status")
    assert (page["current"], page["unread_files"], page["changed_settings"]) == (False, "none", "past_actions_count")

    deployment.settle()
    page, check = deployment.page("training_set_status"), deployment.check("training_set_status", "outputs_are_current")
    assert (report(deployment), page["current"], check.passed) == (0, True, True)
    assert (
        page["day_profiles"].count("data:image/svg+xml")
        == shop.column("select count(distinct figure) from day_profiles")[0]
    )


def first_partition(deployment):
    return deployment.definitions.resolve_job_def("full_load").partitions_def.get_first_partition_key()


def test_partitions_start_at_the_first_loaded_day_and_an_older_file_extends_them(deployment, shop):
    stock(shop)
    shop.load()
    assert (first_partition(deployment), deployment.settle()[1:]) == ("2025-01-01", [])
    shop.put_events("events/older.csv", "2024-06-01 10:00,view,9,7")
    assert all(has_succeeded for _, has_succeeded in deployment.settle())
    assert (first_partition(deployment), shop.histories()["r7"]) == ("2024-06-01", [1, 9])
    shop.configure(first_day="2024-01-01")
    assert first_partition(deployment) == "2024-01-01"


def test_figures_cover_only_the_rows_that_are_there(deployment, shop):
    stock(shop, zero_actions_padding=False)
    deployment.settle()
    page = deployment.page("enriched_impressions")
    assert [(page["history_length_median"], page["share_without_history"], page["rankings_left_out"])] == shop.rows(
        "select median(action_count), avg((action_count = 0)::int), (select count(*) from impressions) - count(*) "
        "from enriched_impressions"
    )
    shown = values(deployment.check("enriched_impressions", "training_set_is_usable").metadata)
    assert [(shown["days_checked"], shown["is_order_labelled_rankings"], shown["is_order_mixed"])] == shop.rows(
        "select count(distinct dt), count(*), count(*) filter (impressions[1].is_order <> impressions[2].is_order) "
        "from impressions"
    )


def test_one_good_ranking_among_many_days_is_not_enough(shop):
    rows = [(f"2025-01-0{day}", "r", 7, item, day == item == 1) for day in range(1, 10) for item in (1, 2)]
    shop.put_rows("impressions/a.csv", RANKINGS, rows)
    shop.load()
    assert "only 1 of 9 rankings have both a positive and a negative item, on 1 of 9 days" in shop.warnings()


def test_the_days_and_the_run_say_how_many_rows_were_erased(deployment, shop):
    stock(shop)
    deployment.settle()
    (shop.root / "ids.txt").write_text("8\n5\n")
    config = {"ops": {"forget_listed": {"config": {"ids_file": "ids.txt"}}}}
    assert deployment.launch("forget_customers", run_config=config).success
    days = {day: values(event.metadata) for day, event in deployment.events("clean_events").items()}
    assert (days["2025-01-01"]["state"], days["2025-01-01"]["rows_erased"]) == ("rebuilt: 1 row erased", 1)
    assert "rows_erased" not in days["2025-01-02"]
    assert deployment.page("enriched_impressions")["rows_erased"] == 1
    assert deployment.page("landed_files")["rows_erased_by_this_run"] == 3


def test_a_table_keeps_its_history_while_it_is_gone(deployment, shop):
    shop.configure(settle_seconds=0)
    shop.put("ports/README.md", "| Column | Type |", "|---|---|", "| port | text |", "| tons | integer |")
    shop.put("ports/a.csv", "port,tons", "Hull,3")
    deployment.settle()
    assert deployment.change("retract", "ports/a.csv").success
    assert deployment.page("tables/ports")["state"].startswith("gone")
    assert deployment.change("reload", "ports/a.csv").success
    history = deployment.instance.fetch_materializations(dg.AssetKey(["tables", "ports"]), 10).records
    assert (deployment.page("tables/ports")["dagster/row_count"], len(history)) == (1, 2)


def test_a_reload_that_is_refused_fails_with_the_reason(deployment, shop):
    shop.configure(settle_seconds=0)
    shop.put("events/a.csv", "event_time,product_id", "2025-01-01,1")
    result = deployment.change("reload", "events/a.csv")
    assert "lacks a required column" in result.failure_data_for_node("reload_path").error.message


def test_a_long_reason_is_shown_whole(deployment, shop):
    pattern = "%Y-%m-%d " + "a very long pattern " * 8
    shop.configure(f'[datasets.events]\ntime_format = "{pattern}"', settle_seconds=0)
    shop.put_events("events/a.csv", "2025-01-01,view,1,7", "2025-01-01,view,2,7", "soon,view,3,7")
    deployment.settle()
    assert cells(deployment.page("landed_files")["sample_rejects"], "reason") == shop.column(
        "select reason from rejects"
    )
