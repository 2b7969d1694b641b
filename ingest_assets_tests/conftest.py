import gc
import os
import re
import shutil
import time
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, settings

from ingest_assets.engines.engine import connect
from ingest_assets.errors import Refused, in_full
from ingest_assets_tests import minio
from ingest_assets_tests.postgres import Postgres, find_programs, free_port
from ingest_assets_tests.shop import Shop

# No result may depend on the host's zone, so every test runs in one that is far from UTC.
os.environ["TZ"] = "Pacific/Chatham"
time.tzset()
os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ["DATAHUB_TELEMETRY_ENABLED"] = "false"
for name in [name for name in os.environ if name.startswith(("INGEST_ASSETS_", "DAGSTER_HOME", "AWS_"))]:
    del os.environ[name]
# A client with no endpoint or keys would look for them at other addresses. No test may, whatever it gets wrong.
os.environ |= minio.environment(free_port())

# As in the command: with Dagster imported, frequent collections are costly.
gc.set_threshold(100_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def connection():
    with connect() as connection:
        yield connection


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "home")


@pytest.fixture(scope="session")
def postgres_cluster():
    if not (programs := find_programs()):
        pytest.skip("no PostgreSQL server is installed (initdb was not found)")
    server = Postgres(programs)
    yield server
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture
def postgres(postgres_cluster):
    postgres_cluster.start()
    return postgres_cluster


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    if not (program := minio.find_program()):
        pytest.skip("MinIO is not installed (minio was not found)")
    server = minio.Minio(program, tmp_path_factory.mktemp("minio"))
    yield server
    server.stop()


@pytest.fixture
def bucket(minio_server, monkeypatch):
    """An empty bucket, which the product reaches through a relay."""
    minio_server.start()
    with minio.Relay(minio_server) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.server_port}")
        yield minio.Bucket(relay, *minio_server.new_bucket())
        relay.shutdown()


@contextmanager
def refused(pattern):
    """As `pytest.raises`, but for the message with its cell."""
    with pytest.raises(Refused) as caught:
        yield
    assert re.search(pattern, in_full(caught.value.problem))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_skipped((yield))


def failed_if_skipped(report):
    """CI installs all that any test needs, so a skip there means that something was never run."""
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"skipped, though FAIL_ON_SKIP is set: {report.longrepr}"
    return report
