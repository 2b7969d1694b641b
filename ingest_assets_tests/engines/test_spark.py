import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil
import pytest

from ingest_assets.catalog.files import file_rows
from ingest_assets.core import sql
from ingest_assets.engines import open_engine, spark
from ingest_assets.errors import IngestError
from ingest_assets_tests.events import layouts
from ingest_assets_tests.examples.market import Market, assert_equal, examples_in
from ingest_assets_tests.oracle import Event
from ingest_assets_tests.postgres import free_port
from ingest_assets_tests.shop import DAILY_ASSETS, EVENTS, Shop, treat_files_as_large

CLUSTER = "local-cluster[2,1,1024]"
SHAPE = {"past_actions_count": 4, "history_fields": ["action_time", "price"], "cutoff": "ranking"}
needs_java = pytest.mark.skipif(
    not (os.environ.get("JAVA_HOME") or shutil.which("java")), reason="Spark needs Java, which is not installed"
)
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def one_session_on_loopback():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        # Executors import the units below. The Java options shorten a start, and allow for a busy machine.
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        patch.setenv("JAVA_TOOL_OPTIONS", f"-XX:TieredStopAtLevel=1 -D{spark.PATIENCE}=300s")
        yield
        spark.SESSION.close()


class SparkShop(Shop):
    """Runs on the engine that the settings choose, with each unit passed through `wrapper`."""

    wrapper = None

    @contextmanager
    def engine(self):
        with open_engine(self.home) as self.chosen:
            yield self if self.wrapper else self.chosen

    def run(self, change=None, **selection):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("ingest_assets.build.update.open_engine", lambda _: self.engine())
            return super().run(change, **selection)

    @property
    def connection(self):
        return self.chosen.connection

    def map(self, units, at_once=1):
        return self.chosen.map([partial(self.wrapper, unit) for unit in units], at_once)


def stocked(root, **settings):
    shop = SparkShop(root)
    shop.configure(**SHAPE, **settings)
    shop.put_events("events/a.csv", "2025-01-30 10:00:00,view,1,7", "2025-01-30 11:00:00,cart,2,7", "never,view,3,7")
    busy = [f"2025-02-01 1{n}:00:00,view,{n},8,{n}.5" for n in range(6)]
    shop.put("events/b.csv", f"{EVENTS},price", "2025-02-01 09:00:00,purchase,2,7,9.99", *busy)
    shop.put_rankings("impressions/a.csv", ("2025-02-02", "r1", 7, [1, 2]))
    shop.put("impressions/b.csv", "ranking_id,customer_id,shown_at,item_id,is_order", "r2,8,2025-02-01 12:00:00,3,0")
    return shop


def outputs(shop):
    return {view: shop.rows(f"select * from {view} order by all") for view in (*DAILY_ASSETS, "rejects", "days")}


def executor():
    return next(process for process in psutil.Process().parents() if process.name() == "java")


def sign_and_run(folder, unit, connection):
    (folder / str(executor().pid)).touch()
    return unit(connection)


def run_and_lose_executor_once(flag, unit, connection):
    result = unit(connection)
    try:
        flag.mkdir()
    except FileExistsError:
        return result
    os.kill(executor().pid, signal.SIGKILL)
    return os._exit(1)


def meet(folder, mine, other, connection):
    """Ends only once `other` exists, and so only if whatever makes it can go on meanwhile."""
    (folder / mine).touch()
    for _ in range(3000):
        if (folder / other).exists():
            return mine, sql.rows(connection, "select current_setting('threads'), current_setting('memory_limit')")[0]
        time.sleep(0.1)
    raise AssertionError(f"{other} never came")


def audit_url(home, connection):
    return home.settings.audit_url.get_secret_value()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    shop = stocked(tmp_path_factory.mktemp("duckdb"))
    shop.load()
    assert shop.histories() == {"r1": [2, 2, 1], "r2": [1, 0]}
    return outputs(shop)


@needs_java
def test_tasks_run_side_by_side_and_report_as_they_end(tmp_path):
    shop = stocked(tmp_path / "home", engine="spark", spark_master=CLUSTER, memory_limit="512MiB")
    with shop.engine() as engine:
        results = engine.map([partial(meet, tmp_path, "a", "b"), partial(meet, tmp_path, "b", "a was seen")])
        assert next(results) == ("a", (1, "256.0 MiB"))
        (tmp_path / "a was seen").touch()
        assert [name for name, _ in results] == ["b"]


@needs_java
def test_text_ids_and_a_reshaped_log_give_the_same_rows(tmp_path):
    found = []
    for name, engine in (("duckdb", {}), ("spark", {"engine": "spark", "spark_master": CLUSTER})):
        shop = SparkShop(tmp_path / name)
        shop.configure(layouts.JSON_LOG, customer_ids="text", item_ids="text", session_gap_minutes=30, **engine)
        events = [Event(datetime(2025, 2, day, 9), "view", item, "Ann") for day, item in ((1, "007"), (2, "cap"))]
        layouts.put_as_json_log(shop, "log/a.jsonl", events)
        shop.load()
        assert shop.column("select source_id from enriched_impressions join item_keys on item_id = actions[1]") == [
            "007"
        ]
        found.append(outputs(shop))
    assert found[0] == found[1]


@needs_java
def test_both_executors_build_the_same_rows_and_switching_rebuilds_nothing(tmp_path, expected, monkeypatch):
    treat_files_as_large(monkeypatch)
    shop = stocked(tmp_path / "home", engine="spark", spark_master=CLUSTER)
    (signed := tmp_path / "signed").mkdir()
    shop.wrapper = partial(sign_and_run, signed)
    shop.load()
    assert outputs(shop) == expected
    assert len(list(signed.iterdir())) == 2

    shop.configure(**SHAPE)
    report = shop.load()
    assert not report.built and not report.attempts

    shop.configure(**SHAPE, engine="spark", spark_master=CLUSTER)
    shop.forget(8)
    assert (shop.histories(), shop.items()) == ({"r1": [2, 2, 1]}, [1, 2, 2])


@needs_java
def test_a_bad_file_is_refused_as_on_one_machine(tmp_path):
    shop = SparkShop(tmp_path)
    shop.configure(engine="spark", spark_master=CLUSTER)
    shop.put_events("events/a.csv", "never,view,1,7")
    assert shop.run().failed
    assert shop.statuses() == {"events/a.csv": "refused"}


@needs_java
def test_passwords_stay_off_the_cluster(tmp_path):
    shop = stocked(tmp_path, engine="spark", spark_master=CLUSTER, audit_url="postgresql://a:secret@127.0.0.1/a")
    with shop.engine() as engine:
        assert list(engine.map([partial(audit_url, shop.home)])) == [""]


@needs_java
def test_executors_that_lack_a_module_or_the_home_give_one_line(tmp_path, monkeypatch):
    shop = stocked(tmp_path / "home", engine="spark", spark_master=CLUSTER)
    (tmp_path / "only_on_the_driver.py").write_text("def unit(connection): ...")
    monkeypatch.syspath_prepend(tmp_path)
    with shop.engine() as engine:
        with pytest.raises(IngestError, match=r"\A.*executors lack ingest-assets.*only_on_the_driver.*\Z"):
            list(engine.map([__import__("only_on_the_driver").unit]))
        # What the driver has just made is then not there for the executors.
        monkeypatch.setattr(type(shop.home), "stage", lambda home: home.staging / "elsewhere")
        with pytest.raises(IngestError, match=r"\A.*can't see or write .*warehouse; mount the home.*\Z"):
            list(engine.map([repr]))


@needs_java
def test_a_run_that_loses_an_executor_ends_right(tmp_path, expected):
    shop = stocked(tmp_path / "home", engine="spark", spark_master=CLUSTER)
    shop.wrapper = partial(run_and_lose_executor_once, tmp_path / "lost")
    shop.load()
    assert (tmp_path / "lost").exists()
    assert outputs(shop) == expected


@needs_java
def test_tasks_that_no_executor_takes_are_given_up(tmp_path, monkeypatch):
    shop = stocked(tmp_path, engine="spark", spark_master=CLUSTER)
    context = spark.SESSION.context(shop.home)
    monkeypatch.setattr(spark.SESSION, "patience", 1)
    context._jsc.sc().requestTotalExecutors(0, 0, context._jvm.scala.collection.immutable.HashMap())
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # the workers of a lost executor end in their own time
            if "--executor-id" in process.cmdline():
                process.kill()
    with shop.engine() as engine, pytest.raises(IngestError, match="no executor took a task for 1 s"):
        list(engine.map([repr]))


@needs_java
def test_the_command_runs_on_spark_without_noise(tmp_path, expected):
    spark.SESSION.close()
    shop = stocked(tmp_path, engine="spark", spark_master=CLUSTER)
    result = shop.command("run")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Starting Spark") == 1
    assert not any(noise in result.stdout + result.stderr for noise in ("WARN", "Warning", "Picked up", "java"))
    assert outputs(shop) == expected


@needs_java
def test_the_command_runs_under_spark_submit(tmp_path, expected):
    shop = stocked(tmp_path / "home", engine="spark", spark_master="local[1]")
    (job := tmp_path / "job.py").write_text("import ingest_assets.__main__\n")
    line = [Path(sys.executable).with_name("spark-submit"), job, "--home", shop.root, "run"]
    environment = os.environ | dict.fromkeys(["PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON"], sys.executable)
    result = subprocess.run(line, capture_output=True, text=True, check=False, env=environment)
    assert result.returncode == 0 and "Traceback" not in result.stdout + result.stderr, result.stdout
    assert outputs(shop) == expected


def assert_fails_and_refuses_nothing(shop, cause):
    report = shop.run()
    assert len(report.errors) == 1 and cause in report.errors[0]
    assert {file.status for file in file_rows(shop.plan)} <= {"waiting"}
    assert shop.plan.days == []


def test_missing_java_fails_the_run_and_the_files_load_later(tmp_path, monkeypatch, expected):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "nowhere"))
    shop = stocked(tmp_path, engine="spark", spark_master=CLUSTER)
    spark.SESSION.close()
    assert_fails_and_refuses_nothing(shop, "Java was not found")
    shop.configure(**SHAPE)
    shop.load()
    assert outputs(shop) == expected

    # With nothing to run, Spark is not even started.
    shop.configure(**SHAPE, engine="spark", spark_master=CLUSTER)
    assert not shop.load().built


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    spark.SESSION.close()
    monkeypatch.setitem(sys.modules, "pyspark", None)
    shop = stocked(tmp_path, engine="spark", spark_master=CLUSTER)
    assert_fails_and_refuses_nothing(shop, "install ingest-assets[spark]")


@needs_java
def test_a_master_that_is_down_is_named(tmp_path):
    shop = stocked(tmp_path, engine="spark", spark_master=f"spark://127.0.0.1:{free_port()}")
    assert_fails_and_refuses_nothing(shop, "no master answers there")


@needs_java
def test_a_master_that_stays_silent_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-XX:TieredStopAtLevel=1 -D{spark.PATIENCE}=2s")
    with socket.create_server(("127.0.0.1", 0)) as server:
        shop = stocked(tmp_path, engine="spark", spark_master=f"spark://127.0.0.1:{server.getsockname()[1]}")
        assert_fails_and_refuses_nothing(shop, "the master did not answer in 2 s")


@needs_java
def test_labels_attributes_and_features_equal_the_oracles(tmp_path):
    market = Market.random(1, cutoff="ranking", more_settings={"engine": "spark", "spark_master": CLUSTER})
    shop, expected = market.stock(SparkShop(tmp_path)), market.oracle.examples()
    assert_equal(examples_in(shop, list(next(iter(expected.values())))), expected)
