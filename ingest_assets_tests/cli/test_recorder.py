"""The command's runs as the UI gets them, also when either process fails or is stopped."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import dagster as dg
import psutil
import pytest

from ingest_assets.cli.run import bring_up_to_date
from ingest_assets.planning.selection import Selection
from ingest_assets.reporting.own_instance import instance_folder
from ingest_assets_tests import sabotage
from ingest_assets_tests.shop import DAILY_ASSETS

pytestmark = pytest.mark.slow


def instance_of(shop):
    return dg.DagsterInstance.from_config(str(instance_folder(shop.home)))


def runs_of(instance):
    return [(run.job_name, run.status.value) for run in reversed(instance.get_runs())]


def test_the_runs_have_the_steps_in_order_with_their_logs_days_and_failures(shop, monkeypatch):
    sabotage.fill(shop)
    with monkeypatch.context() as patch:
        sabotage.misplace_an_action(patch)
        assert bring_up_to_date(shop.home, Selection()).report.failed
    with instance_of(shop) as instance:
        assert runs_of(instance) == [("land_files", "SUCCESS"), ("full_load", "FAILURE")]
        log = instance.all_logs(instance.get_runs()[0].run_id)
        started = [e.step_key for e in log if e.dagster_event_type == dg.DagsterEventType.STEP_START]
        assert started == list(DAILY_ASSETS)
        assert [e.step_key for e in log if e.user_message.startswith("clicks_extract: 3 days")] == ["clicks_extract"]
        [failure] = [e.dagster_event for e in log if e.dagster_event_type == dg.DagsterEventType.STEP_FAILURE]
        assert failure.step_failure_data.error.message.count(f"enriched_impressions, {sabotage.BAD_DAY}") == 1
        enriched = dg.AssetKey("enriched_impressions")
        assert instance.get_materialized_partitions(enriched) == {"2025-01-01", "2025-01-03"}

        assert bring_up_to_date(shop.home, Selection()).report.errors == []
        assert runs_of(instance)[2:] == [("full_load", "SUCCESS")]
        assert len(instance.get_materialized_partitions(enriched)) == 3


def told(shop, asset):
    """Its events, oldest first: the day, the rows and the time of each."""
    with instance_of(shop) as instance:
        records = instance.fetch_materializations(dg.AssetKey(asset), 99, ascending=True).records
    rows = (each.asset_materialization.metadata["dagster/row_count"].value for each in records)
    return [(each.partition_key, count, each.timestamp) for each, count in zip(records, rows, strict=True)]


def test_an_extracts_empty_days_are_told_before_those_of_actions_and_hide_none_with_rows(shop):
    def deliver(name, *events):
        rows = (f"2025-01-0{day} 10:00:00 UTC,{type},1,7" for day, type in events)
        shop.put(f"events/{name}.csv", "event_time,event_type,product_id,user_id", *rows)
        assert bring_up_to_date(shop.home, Selection()).report.errors == []

    deliver("a", (1, "view"), (2, "cart"), (3, "view"))
    built = {day: time for day, _, time in told(shop, "actions")}
    for extract in ("carts_extract", "orders_extract"):
        assert {day for day, _, time in told(shop, extract) if time <= built[day]} == built.keys()
    assert told(shop, "carts_extract")[-1][:2] == ("2025-01-02", 1)

    before = told(shop, "orders_extract")
    deliver("b", (4, "cart"))
    assert told(shop, "orders_extract") == before
    deliver("b", (4, "view"))
    [lost] = [time for day, rows, time in told(shop, "carts_extract") if (day, rows) == ("2025-01-04", 0)]
    assert lost <= told(shop, "actions")[-1][2]


def test_an_instance_that_cannot_be_opened_fails_the_command_and_keeps_the_work(shop, tmp_path_factory, monkeypatch):
    sabotage.fill(shop)
    (broken := tmp_path_factory.mktemp("dagster")).joinpath("dagster.yaml").write_text("no_such_key: 1")
    monkeypatch.setenv("DAGSTER_HOME", str(broken))
    ran = shop.command("run")
    assert ran.returncode == 1 and "Dagster could not record this run" in ran.stderr and "Traceback" not in ran.stderr
    assert shop.histories() == sabotage.HISTORIES
    # The next run has nothing to build, and tells Dagster all the same.
    monkeypatch.delenv("DAGSTER_HOME")
    assert bring_up_to_date(shop.home, Selection()).report.errors == []
    with instance_of(shop) as instance:
        assert len(instance.get_materialized_partitions(dg.AssetKey("enriched_impressions"))) == 3
    assert not shop.home.untold_mark.exists()


def test_a_cache_that_is_built_last_fails_the_run(shop):
    sabotage.fill(shop)
    shop.load()
    [file] = (shop.home.data / "profiles").glob("*/first_seen.parquet")
    file.write_bytes(bytes(file.stat().st_size))
    shop.put_events("events/b.csv", "2025-01-04 10:00,view,1,7")
    [error] = bring_up_to_date(shop.home, Selection()).report.errors
    with instance_of(shop) as instance:
        assert str(error).startswith("profiles") and runs_of(instance)[-1] == ("full_load", "FAILURE")


def test_damaged_rows_to_show_hold_back_no_day(shop):
    shop.put_events("events/bad.csv", "2024-12-01 10:00,view,1,9", "2024-12-01 10:00,view,2,9", "never,view,3,9")
    shop.load()
    [rejects] = shop.home.typed.glob("*/_rejects.pq")
    whole = rejects.read_bytes()
    footer = whole[-8 - int.from_bytes(whole[-8:-4], "little") :]
    rejects.write_bytes(b"PAR1".ljust(len(whole) - len(footer), b"\0") + footer)
    sabotage.fill(shop)
    assert bring_up_to_date(shop.home, Selection()).report.errors == []
    assert shop.histories() == sabotage.HISTORIES
    with instance_of(shop) as instance:
        shown = instance.get_latest_materialization_event(dg.AssetKey("landed_files")).asset_materialization.metadata
        assert shown["sample_rejects"].value.startswith("can't be read")


def test_a_run_with_nothing_to_do_tells_dagster_nothing_and_leaves_no_process(shop):
    sabotage.fill(shop)
    assert shop.command("run").returncode == 0
    files = {file: file.stat().st_mtime_ns for file in instance_folder(shop.home).rglob("*")}
    with subprocess.Popen([sys.executable, "-m", "ingest_assets", "--home", shop.root, "run"]) as command:
        while command.poll() is None and not (children := psutil.Process(command.pid).children()):
            time.sleep(0.005)
    assert command.returncode == 0 and not any(child.is_running() for child in children)
    assert files == {file: file.stat().st_mtime_ns for file in instance_folder(shop.home).rglob("*")}


@contextmanager
def run_that_waits(shop):
    """The command and its recorder, once the UI shows that landing waits for a file to settle."""
    sabotage.fill(shop)
    shop.configure('[datasets.requests]\nkind = "erasures"', first_day="2025-01-01", settle_seconds=600)
    shop.put("requests/a.csv", "customer_id", "8")
    line = [sys.executable, "-m", "ingest_assets", "--home", shop.root, "run"]
    with instance_of(shop) as instance, subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as command:
        try:
            assert "Waiting for requests/a.csv" in command.stderr.readline()
            [recorder] = psutil.Process(command.pid).children()
            deadline = time.monotonic() + 120
            while "Waiting for" not in str([instance.all_logs(run.run_id) for run in instance.get_runs()]):
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield command, recorder
        finally:
            command.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_ends_both_processes_and_the_run(shop, stop):
    with run_that_waits(shop) as (command, recorder):
        command.send_signal(stop)
        assert command.wait(60) == 130 and "Traceback" not in command.stderr.read()
        assert not recorder.is_running()
    with instance_of(shop) as instance:
        assert [run.is_finished and not run.is_success for run in instance.get_runs()] == [True]


def test_the_recorder_does_not_outlive_a_killed_command(shop):
    with run_that_waits(shop) as (command, _):
        command.kill()
        # Both write to this pipe, so it ends only once both are gone.
        assert command.communicate(timeout=60)[1] == ""
    shop.configure('[datasets.requests]\nkind = "erasures"', first_day="2025-01-01")
    assert shop.command("run").returncode == 0
    assert shop.histories() == sabotage.HISTORIES
