import shutil
import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from ingest_assets.defs.reloading import ADDRESS_VARIABLE
from ingest_assets.defs.scope import Scope
from ingest_assets_tests import sabotage

pytestmark = pytest.mark.slow


def fill(shop, **settings):
    sabotage.fill(shop)
    shop.configure(**{"first_day": "2025-01-01", "settle_seconds": 0, **settings})


def later(monkeypatch, seconds):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


def test_the_sensor_takes_files_to_enriched_impressions_and_tables(deployment, shop):
    fill(shop)
    shop.put("fish/README.md", "## Schema", "- weight (integer): grams")
    shop.put("fish/a.csv", "weight", "12")
    jobs = ["land_files", "daily_increment"]
    assert deployment.settle() == [(job, True) for job in jobs]
    assert (shop.histories(), shop.column("from fish")) == (sabotage.HISTORIES, [12])

    shop.put("fish/README.md", "## Schema", "- weight (string): grams")
    assert deployment.settle() == [("land_files", True)]
    assert shop.column("from fish") == ["12"]


def test_the_sensor_waits_for_a_file_to_settle(deployment, shop):
    shop.load()
    fill(shop, settle_seconds=3600)
    shop.put("fish/README.md", "## Schema")
    deployment.settle()
    assert shop.items() == []
    assert "2 files are still being written" in deployment.tick().skip_message


def test_the_sensor_never_asks_twice_and_leaves_a_hopeless_file_alone(deployment, shop, monkeypatch):
    fill(shop)
    shop.put("events/bad.csv", "not,events", "1,2")
    [request] = deployment.tick().run_requests
    assert deployment.tick().run_requests == []
    deployment.run_request(request)
    deployment.settle()
    later(monkeypatch, 10**6)
    monkeypatch.setattr("ingest_assets.formats.delivered.Delivered.open", None)
    assert deployment.tick().skip_message == "Everything is current."
    assert shop.statuses()["events/bad.csv"] == "refused"


def test_a_failed_day_waits_longer_each_time_while_the_others_are_built(deployment, shop, monkeypatch):
    fill(shop)
    with monkeypatch.context() as patch:
        sabotage.lose_clean_rows(patch)
        deployment.settle()
        assert shop.histories() == {"r1": [], "r2": [12, 11]}
        later(monkeypatch, 45)
        assert deployment.settle() == [("daily_increment", False)]
    later(monkeypatch, 35)
    assert deployment.tick().skip_message == "Failed work waits for its retry."
    later(monkeypatch, 30)
    deployment.settle()
    assert shop.histories() == sabotage.HISTORIES


def test_the_sensor_waits_for_a_live_run_but_not_for_a_killed_one(deployment, shop, monkeypatch):
    fill(shop)
    job = deployment.definitions.resolve_job_def("land_files")
    run = deployment.instance.create_run_for_job(
        job, status=dg.DagsterRunStatus.STARTED, tags=Scope(shop.home).run_tags
    )
    assert deployment.tick().run_requests == []
    monkeypatch.setenv(ADDRESS_VARIABLE, "http://127.0.0.1:1")
    later(monkeypatch, 90)
    assert [request.job_name for request in deployment.tick().run_requests] == ["land_files"]
    assert deployment.instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.FAILURE


def test_a_run_that_waits_for_a_slow_executor_is_not_taken_for_killed(deployment, shop, monkeypatch):
    job, instance = deployment.definitions.resolve_job_def("land_files"), deployment.instance
    instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED, tags=Scope(shop.home).run_tags)
    later(monkeypatch, 600)
    assert deployment.tick().skip_message == "A run is in progress."


def test_the_sensor_rebuilds_a_deleted_warehouse(deployment, shop):
    fill(shop)
    shop.load()
    shutil.rmtree(shop.home.warehouse)
    deployment.settle()
    assert shop.histories() == sabotage.HISTORIES


def test_the_schedule_only_decides_and_its_run_lands_and_builds_everything(deployment, shop):
    fill(shop)
    shop.put("fish/README.md", "## Schema", "- weight (integer): grams")
    shop.put("fish/a.csv", "weight", "12")
    definitions = deployment.definitions

    def tick():
        context = dg.build_schedule_context(
            deployment.instance,
            repository_def=definitions.get_repository_def(),
        )
        return definitions.resolve_schedule_def("daily_increment").evaluate_tick(context)

    [request] = tick().run_requests
    assert (shop.copies(), shop.home.warehouse.exists()) == ([], False)
    assert deployment.run_request(request, "daily_increment").success
    assert (shop.histories(), shop.column("from fish")) == (sabotage.HISTORIES, [12])
    assert (deployment.page("tables/fish")["dagster/row_count"], deployment.page("actions")["state"]) == (1, "built")
    assert tick().skip_message == "Everything is current."


def test_a_dataset_becomes_overdue_while_nothing_arrives(deployment, shop, monkeypatch):
    shop.configure("[datasets.events]\nmax_delay_hours = 2", settle_seconds=0, fail_on=["datasets_are_fresh"])
    shop.put_events("events/a.csv", f"{datetime.now(UTC) - timedelta(hours=1):%F %T},view,1,7")
    shop.load()
    assert deployment.settle() == []

    class InTwoHours(datetime):
        @staticmethod
        def now(zone):
            return datetime.now(zone) + timedelta(hours=2)

    monkeypatch.setattr("ingest_assets.catalog.freshness.datetime", InTwoHours)
    assert deployment.settle() == [("land_files", False)]
    assert "events is overdue" in deployment.check("landed_files", "datasets_are_fresh").description
    assert deployment.page("training_set_status")["overdue_datasets"] == "events"
    assert deployment.tick().skip_message == "Everything is current."


def test_an_idle_tick_makes_no_plan_yet_misses_no_change(deployment, shop, monkeypatch):
    fill(shop)
    shop.load()
    day = shop.home.output("actions") / "dt=2025-01-01"
    changes = [
        lambda: shop.put_events("events/b.csv", "2025-01-03 11:00,view,5,7"),
        lambda: (shop.inbox / "events/b.csv").unlink(),
        lambda: shop.configure(first_day="2025-01-01", settle_seconds=0, past_actions_count=9),
        lambda: (day / "clicks_extract.parquet").write_bytes(b"cut"),
        lambda: shop.home.catalog.unlink(),
        lambda: (shop.home.state / "csv_hashes.json").write_text("{"),
    ]
    for change in changes:
        assert deployment.settle() == []
        with monkeypatch.context() as patch:
            patch.setattr("ingest_assets.defs.sensor.Plan", None)
            assert deployment.tick().skip_message == "Everything is current."
        change()
        assert deployment.settle()
    assert shop.histories() == sabotage.HISTORIES
