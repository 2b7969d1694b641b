"""S3 as it behaves: slow, throttled, archived, behind a private authority, and with keys from a container's agent."""

import json
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import pytest
from deltalake import DeltaTable

from ingest_assets.training import batches, latest_commit
from ingest_assets_tests import minio
from ingest_assets_tests.defs.conftest import Deployment
from ingest_assets_tests.exports.test_mirror import NAME, assert_mirrored, fill, first_items, rank
from ingest_assets_tests.shop import EVENTS


def put_events(bucket, item, name="{}.json"):
    bucket.put(
        name.format(item), json.dumps(dict(zip(EVENTS.split(","), ("2025-01-01", "view", item, 7), strict=True)))
    )


def items_at(url, **options):
    return sorted(item for batch in batches(url, **options) for item in batch["item_id"])


def test_a_tick_only_lists_and_a_run_fetches_side_by_side(shop, bucket):
    shop.configure(csv_data_location=bucket.url, input_base_path=bucket.url, settle_seconds=0)
    for item in range(4):
        put_events(bucket, item)
    with dg.DagsterInstance.ephemeral() as instance:
        assert len(Deployment(shop, instance).tick().run_requests) == 1
    assert {method for method, _ in bucket.requests()} == {"LIST"}
    # No download is answered until all four have been asked for.
    together = threading.Barrier(4, timeout=20)
    bucket.relay.before = lambda method, path: ".json" in path and together.wait() < 0
    shop.load()
    assert (shop.items(), together.broken) == ([0, 1, 2, 3], False)


@pytest.mark.parametrize("name", ["{}.json", "events/{}.json"])
def test_an_archived_object_is_one_failed_file_until_it_is_restored(shop, bucket, name):
    shop.configure(csv_data_location=bucket.url, input_base_path=bucket.url)
    for item in (1, 2):
        put_events(bucket, item, name)
    bucket.relay.before = lambda method, path: method == "GET" and "1.json" in path and (403, "InvalidObjectState")
    [failure] = [attempt for attempt in shop.run().attempts if attempt.status != "loaded"]
    assert (shop.items(), "restore it" in str(failure.line)) == ([2], True)
    bucket.relay.before = lambda method, path: None
    shop.load()
    assert shop.items() == [1, 2]


def test_an_upload_may_take_longer_than_a_read_may_be_silent(shop, bucket, monkeypatch):
    monkeypatch.setattr("ingest_assets.storage.objects.SILENT_SECONDS", 0.5)
    bucket.relay.before = lambda method, path: method == "PUT" and ".parquet" in path and time.sleep(1)
    fill(shop, f"{bucket.url}/out")
    assert not shop.load().warnings
    assert first_items(f"{bucket.url}/out/{NAME}") == [20, 30]


def test_training_from_a_url_outlasts_throttling_and_asks_once_a_file(shop, bucket):
    fill(shop, url := f"{bucket.url}/out")
    shop.load()
    commit, _ = latest_commit(url), bucket.requests()
    assert items_at(url, commit=commit) == [20, 21, 30, 31]
    read = [each for each in bucket.requests() if each[0] == "GET" and each[1].endswith(".parquet")]
    assert len(read) == len(set(read)) == 2
    rank(shop, 3, 40)
    shop.load()
    answers = iter([(503, "SlowDown")] * 3 + [None] + [(503, "SlowDown"), None] * 20)
    bucket.relay.before = lambda method, path: next(answers, None)
    assert items_at(url, commit=commit) == [20, 21, 30, 31]


def test_a_question_mark_in_the_url_is_part_of_the_name(shop, bucket):
    fill(shop, url := f"{bucket.url}/why?not")
    assert not shop.load().warnings
    assert (items_at(url), {name.partition("/")[0] for name in bucket.names()}) == ([20, 21, 30, 31], {"why?not"})


def in_a_new_process(shop, url):
    """The clients read some variables only once."""
    result = shop.command("run")
    assert (result.returncode, "behind" in result.stderr) == (0, False), result.stderr
    code = f"from ingest_assets.training import batches; print(sum(len(batch['dt']) for batch in batches({url!r})))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()


@pytest.mark.slow
def test_every_client_takes_its_keys_from_a_containers_agent(shop, bucket, monkeypatch):
    class Agent(BaseHTTPRequestHandler):
        def do_GET(self):
            keys = {
                "AccessKeyId": minio.KEY,
                "SecretAccessKey": minio.SECRET,
                "Token": "",
                "Expiration": "2100-01-01T00:00:00Z",
            }
            self.send_response_only(200 if self.headers["Authorization"] == "open" else 401)
            self.end_headers()
            self.wfile.write(json.dumps(keys).encode())

    with HTTPServer(("127.0.0.1", 0), Agent) as agent:
        threading.Thread(target=agent.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"http://127.0.0.1:{agent.server_port}/keys")
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "open")
        # A client that passed over the agent must not go on to the cloud's metadata address.
        for name in ("AWS_METADATA_ENDPOINT", "AWS_EC2_METADATA_SERVICE_ENDPOINT"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{agent.server_port}")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        fill(shop, url := f"{bucket.url}/out")
        assert in_a_new_process(shop, url) == "4"
        agent.shutdown()


@pytest.mark.slow
def test_every_client_trusts_the_authority_in_aws_ca_bundle(shop, bucket, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("tls")
    new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2"
    leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for line in (
        f"{new} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"{new} -subj /CN=s3 -keyout s3.key -out s3.pem {leaf}",
    ):
        subprocess.run(line.split(), cwd=folder, check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(folder / "s3.pem", folder / "s3.key")
    accept = bucket.relay.get_request

    def accept_with_tls():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    bucket.relay.get_request = accept_with_tls
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{bucket.relay.server_port}")
    monkeypatch.setenv("AWS_CA_BUNDLE", str(folder / "ca.pem"))
    fill(shop, url := f"{bucket.url}/out")
    assert in_a_new_process(shop, url) == "4"


def test_new_columns_keep_the_tables_id_and_no_commit_adds_what_it_removes(shop, tmp_path_factory):
    place = tmp_path_factory.mktemp("published")
    fill(shop, str(place), publish=[NAME, "clean_events"])
    shop.load()
    ids = {name: DeltaTable(place / name).metadata().id for name in (NAME, "clean_events")}
    keep = {"events": {"keep": {"seen_at": "timestamp"}}}
    fill(shop, str(place), publish=[NAME, "clean_events"], history_fields=["action_time"], datasets=keep)
    shop.load()
    for name, before in ids.items():
        assert_mirrored(shop, place / name, name)
        assert DeltaTable(place / name).metadata().id == before
        for commit in (place / name / "_delta_log").glob("*.json"):
            actions = list(map(json.loads, commit.read_text().splitlines()))
            added, removed = ({each[kind]["path"] for each in actions if kind in each} for kind in ("add", "remove"))
            assert not added & removed


def test_someone_elses_delete_is_seen_and_mended_also_after_the_log_is_cleaned_up(shop, tmp_path_factory):
    place = tmp_path_factory.mktemp("published")
    fill(shop, str(place))
    shop.load()
    DeltaTable(table := place / NAME).delete("dt = '2024-03-02'")
    DeltaTable(table).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
    DeltaTable(table).create_checkpoint()
    (table / "_delta_log" / f"{0:020}.json").unlink()
    assert "a published table is behind" in shop.command("status").stdout
    assert not shop.load().warnings
    assert_mirrored(shop, table)
