"""What the UI shows after a change, of the assets and days that the run was not for."""

import time
from datetime import date

import dagster as dg

from ingest_assets.build import files
from ingest_assets.build.update import updating
from ingest_assets_tests import sabotage
from ingest_assets_tests.defs.conftest import cells, values

DAYS = date(2025, 1, 1), date(2025, 1, 3)


def days_shown(deployment, asset):
    shown = {day: values(event.metadata) for day, event in sorted(deployment.events(asset).items())}
    return [(day["state"].partition(":")[0], day["dagster/row_count"]) for day in shown.values()]


def test_a_retracted_files_days_are_stale_or_empty_until_it_is_back(deployment, shop):
    sabotage.fill(shop)
    shop.put("events/bad.csv", "not,events", "1,2")
    deployment.launch("full_load", DAYS)
    with updating(shop.home) as update:
        files.retract(update, "events/a.csv")
    deployment.launch("land_files")
    assert days_shown(deployment, "clean_events") == [("no rows", 0)] * 3
    # The first day's histories never reached the file.
    assert days_shown(deployment, "enriched_impressions") == [("built", 1), ("stale", 0), ("stale", 0)]
    status = deployment.page("training_set_status")
    assert (status["current"], status["stale_days"]) == (False, "2025-01-02 to 2025-01-03")
    assert (status["newest_day"], deployment.page("landed_files")["retracted"]) == ("2025-01-01", 1)
    assert cells(status["files_needing_attention"], "file")[0].startswith("events/bad.csv: refused: lacks")
    assert deployment.check("enriched_impressions", "days_are_current").metadata["days"].value == status["stale_days"]
    assert not deployment.check("training_set_status", "outputs_are_current").passed
    assert deployment.check("landed_files", "files_are_readable").metadata["files"].value == "events/bad.csv"
    assert deployment.check("clean_events", "rows_are_accounted_for").passed

    with updating(shop.home) as update:
        files.reload(update, "events/a.csv")
    deployment.launch("land_files")
    assert deployment.check("landed_files", "files_are_readable").metadata["files"].value == "events/bad.csv"
    assert days_shown(deployment, "enriched_impressions") == [("built", 1), ("skipped", 1), ("skipped", 1)]
    assert deployment.check("enriched_impressions", "days_are_current").passed
    assert (shop.histories(), days_shown(deployment, "clean_events")) == (sabotage.HISTORIES, [("skipped", 2)] * 3)
    assert deployment.page("training_set_status")["current"] is True
    assert deployment.check("training_set_status", "outputs_are_current").passed


def test_a_warning_stands_while_its_cause_does_and_every_file_is_accounted_for(deployment, shop):
    def build(day):
        deployment.launch("full_load", assets=["landed_files", "raw_events", "clean_events"], partition_key=day)

    def warnings():
        names = ("files_do_not_overlap", "no_rows_behind_watermark")
        return [not deployment.check("clean_events", name).passed for name in names]

    sabotage.fill(shop)
    shop.load()
    shop.put_events("events/late.csv", "2025-01-01 10:00,view,11,7", *["2025-01-01 11:00,view,x,7"] * 7)
    with (shop.inbox / "events/late.csv").open("a") as file:
        file.write("2025-01-01 12:00,view,5,7\n" * 9)
    shop.put("events/sales.pdf", "")
    build("2025-01-01")
    page = deployment.page("landed_files")
    assert (page["rows_skipped"], cells(page["ignored_files"], "path")) == (1, ["events/sales.pdf"])
    assert page["rejects_shown"] == '5 of 7; for all: ingest-assets query "select * from rejects"'
    assert warnings() == [True, True]
    # Even once its day is stale again.
    shop.put_events("events/more.csv", "2025-01-01 13:00,view,6,7")
    build("2025-01-03")
    assert warnings() == [True, True]
    # And it goes with its cause, also within the very second of the asset's last run.
    last_run = deployment.instance.get_latest_materialization_event(dg.AssetKey("clean_events"))
    time.sleep(1 - time.time() % 1)
    deployment.instance.handle_new_event(last_run._replace(timestamp=time.time()))
    deployment.change("retract", "events/late.csv")
    assert warnings() == [False, True]
    deployment.change("retract", "events/more.csv")
    assert warnings() == [False, False]


def test_a_table_is_an_asset_of_its_own_until_it_is_retracted(deployment, shop):
    shop.configure(previews=True)
    shop.put("fish/README.md", "# Fish", "", "What was caught.", "## Schema", "- name (string): Its name")
    shop.put("fish/a.csv", "name", "cod")
    deployment.launch("land_files")
    deployment.launch("load_tables", partition_key="fish")
    key = dg.AssetKey(["tables", "fish"])
    [spec] = [spec for spec in deployment.definitions.resolve_all_asset_specs() if spec.key == key]
    assert (spec.description, spec.metadata["dagster/column_schema"].columns[0].name) == (r"What was caught\.", "name")
    assert cells(deployment.page("tables/fish")["preview"], "name") == ["cod"]
    shop.put("fish/a.csv", "name", "eel")
    deployment.launch("land_files")
    assert deployment.page("tables/fish")["state"].startswith("stale")
    deployment.change("retract", "fish/a.csv")
    assert key not in deployment.definitions.resolve_all_asset_keys()


def test_fail_on_fails_the_run_once_everything_is_built(deployment, shop):
    sabotage.fill(shop)
    shop.configure(first_day="2025-01-01", fail_on=["files_are_readable"])
    shop.put("events/bad.csv", "not,events", "1,2")
    [failure] = deployment.launch("full_load", DAYS).get_step_failure_events()
    assert (failure.step_key, shop.histories()) == ("training_set_status", sabotage.HISTORIES)
    assert "files_are_readable fails" in failure.step_failure_data.user_failure_data.description
    assert deployment.check("landed_files", "files_are_readable").severity == dg.AssetCheckSeverity.ERROR
    assert deployment.change("retract", "events/bad.csv").success
