"""An inbox on S3, against a real MinIO."""

import gzip
import io
import os
import traceback
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyarrow.fs import S3FileSystem

from ingest_assets.errors import IngestError, UsageError
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.survey import survey
from ingest_assets.outputs import open_home
from ingest_assets.storage import objects
from ingest_assets.suggest.proposal import propose
from ingest_assets_tests.minio import KEY, SECRET
from ingest_assets_tests.shop import EVENTS

pytestmark = pytest.mark.slow

README = "# Stock", "", "| Column | Type |", "|---|---|", "| sku | text |", "| units | integer |"


def view(item, day=1):
    return f"2024-03-{day:02} 10:00:00,view,{item},7"


@pytest.fixture(autouse=True)
def inbox_on_s3(shop, bucket, monkeypatch):
    monkeypatch.setattr(objects, "RETRIES", 0)
    shop.configure(csv_data_location=f"{bucket.url}/in box/", input_base_path=f"{bucket.url}/in box")


def test_keys_of_any_spelling_and_every_format_load(shop, bucket):
    names = ["a b+c.csv", "100%25 #1?.csv", "größe [x]*.csv", f"{'n' * 240}.csv"]
    for item, name in enumerate(names, 1):
        bucket.put(f"in box/events/{name}", EVENTS, view(item))
    bucket.store.put("in box/events/packed.csv.gz", gzip.compress(f"{EVENTS}\n{view(5)}\n".encode()))
    shop.put_parquet("p", "select '2024-03-01' as event_time, 'view' as event_type, 6 as product_id, 7 as user_id")
    bucket.store.put("in box/events/000000_0", shop.inbox / "p")
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for item in (7, 8, 9):
            archive.writestr(f"{item}.csv", f"{EVENTS}\n{view(item)}\n")
    bucket.store.put("in box/events/all.zip", packed.getvalue())
    for other in ("in box2/events/a.csv", "in box/events/_temporary/a.csv", "in box/events/.a.csv"):
        bucket.put(other, EVENTS, view(99))
    bucket.put("in box/events_$folder$")

    assert not shop.load().warnings
    assert shop.items() == list(range(1, 10))
    assert {f"events/{name}" for name in names} < shop.statuses().keys()
    assert bucket.requests().count(("GET", "in box/events/all.zip")) == 1
    assert not shop.home.staging.exists()


def test_the_objects_that_stand_for_folders_leave_nothing_waiting(shop, bucket):
    console = S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1")
    for folder in ("events/out.csv", "events/emptied.csv", "1.1_Stock/deep"):
        console.create_dir(f"{bucket.name}/in box/{folder}")
    bucket.put("in box/events/out.csv/a.csv", EVENTS, view(1))
    assert not shop.run().warnings
    assert shop.statuses() == {"events/out.csv/a.csv": "loaded", "events/emptied.csv": "refused"}
    assert shop.load().attempts == []


def test_changed_copied_moved_and_deleted_objects_follow_the_rules_for_files(shop, bucket):
    bucket.put("in box/events/a.csv", EVENTS, view(1))
    bucket.put("in box/events/b.csv", EVENTS, view(2))
    bucket.put("in box/events/c.csv", EVENTS, view(3))
    shop.load()

    bucket.put("in box/events/a.csv", EVENTS, view(4))
    bucket.store.copy("in box/events/a.csv", "in box/events/copy.csv")
    bucket.store.rename("in box/events/b.csv", "in box/events/moved.csv")
    bucket.store.delete("in box/events/c.csv")
    shop.load()
    assert shop.items() == [2, 3, 4]
    assert shop.statuses()["events/copy.csv"] == "duplicate"
    assert shop.message("events/moved.csv") == "moved from events/b.csv"

    shop.load(("retract", f"{bucket.url}/in box/events/moved.csv"))
    assert shop.items() == [3, 4]


def test_an_object_is_unchanged_while_its_size_and_etag_are(shop, bucket):
    for _ in range(2):
        bucket.requests()
        bucket.put("in box/events/a.csv", EVENTS, view(1))
        bucket.put("in box/stock/README.md", *README)
        run = shop.load()
    assert (run.attempts, bucket.requests()) == ([], [("LIST", "")])


def test_a_multipart_upload_loads_and_is_a_duplicate_of_the_same_bytes(shop, bucket):
    content = f"{EVENTS},note\n".encode() + "".join(f"{view(n)},{'x' * 6000}\n" for n in range(1000)).encode()
    parts = bucket.store.put("in box/events/a.csv", content, use_multipart=True, chunk_size=5 << 20)
    bucket.store.put("in box/events/b.csv", content, use_multipart=False)
    shop.load()
    assert parts["e_tag"].strip('"').endswith("-2")
    assert shop.statuses() == {"events/a.csv": "loaded", "events/b.csv": "duplicate"}
    assert shop.items() == list(range(1000))


def test_a_readme_table_keeps_its_name_when_its_folder_moves(shop, bucket):
    bucket.put("in box/stock/README.md", *README)
    bucket.put("in box/stock/b.csv", "sku,units", "x,1")
    (table,) = shop.load().tables
    for name in ("README.md", "b.csv"):
        bucket.store.rename(f"in box/stock/{name}", f"in box/old/levels/{name}")
    bucket.put("in box/old/levels/a.csv", "sku,units", "y,2")
    shop.load()
    assert shop.rows(f"select sku, units from {table} order by all") == [("x", 1), ("y", 2)]


def test_a_folder_that_spark_rewrote_replaces_its_rows(shop, bucket):
    for item in (1, 2):
        for key in bucket.names():
            bucket.store.delete(key)
        bucket.put(f"in box/events/dt=2024-03-01/part-{item}.csv", EVENTS, view(item))
        bucket.put("in box/events/dt=2024-03-01/_SUCCESS")
        shop.load()
    assert shop.items() == [2]


def test_a_fresh_object_is_left_to_settle(shop, bucket):
    bucket.put("in box/events/a.csv", EVENTS, view(1))
    assert scan(shop.plan.ledger, settled_only=True).unsettled == {"events/a.csv"}
    shop.configure(csv_data_location=f"{bucket.url}/in box", settle_seconds=0)
    assert scan(shop.plan.ledger, settled_only=True).unsettled == set()
    # The sensor compares scans to tell that nothing has changed.
    assert scan(shop.plan.ledger) == scan(shop.plan.ledger)


def test_an_object_replaced_before_its_download_is_left_for_the_next_run(shop, bucket):
    bucket.put("in box/events/a.csv", EVENTS, view(1))
    bucket.once_before("GET", "a.csv", lambda: bucket.put("in box/events/a.csv", EVENTS, view(2)))
    shop.load()
    assert shop.items() == []
    shop.load()
    assert shop.items() == [2]


def test_a_listing_of_several_pages_is_whole_or_an_error(shop, bucket, minio_server):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: bucket.put(f"in box/_other/_{number}.log", "x"), range(1001)))
    bucket.put("in box/events/a.csv", EVENTS, view(1))
    shop.load()
    assert bucket.requests().count(("LIST", "")) == 2

    bucket.once_before("GET", "continuation-token", minio_server.stop)
    with pytest.raises(IngestError, match="can't be listed: the store can't be reached"):
        shop.land()
    assert shop.rows("select path, in_inbox from files") == [("events/a.csv", True)]
    assert shop.items() == [1]


@pytest.mark.parametrize("key", ["events/a.csv", "README.md"])
def test_a_read_that_fails_is_tried_again(shop, bucket, key):
    def drop_the_connection():
        raise ConnectionError

    bucket.put("in box/stock/README.md", *README)
    bucket.put("in box/stock/a.csv", "sku,units", "x,1")
    bucket.put("in box/events/a.csv", EVENTS, view(1))
    bucket.once_before("GET", key, drop_the_connection)
    try:
        problems = [attempt.line for attempt in shop.land() if attempt.status == "failed"]
    except IngestError as error:
        problems = [str(error)]
    assert key in problems[0] and "the store can't be reached" in problems[0]
    shop.load()
    assert shop.statuses() == {"events/a.csv": "loaded", "stock/a.csv": "loaded"}


@pytest.mark.parametrize(
    ("variable", "value", "remedy"),
    [
        ("AWS_ACCESS_KEY_ID", "wrong-key", "check AWS_ACCESS_KEY_ID"),
        ("AWS_SECRET_ACCESS_KEY", "wrong-secret", "check AWS_SECRET_ACCESS_KEY"),
        ("AWS_ACCESS_KEY_ID", "wrong-key\n", "AWS_ACCESS_KEY_ID holds a space, a line break"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:9", "AWS_ENDPOINT_URL must start with"),
        ("INGEST_ASSETS_CSV_DATA_LOCATION", "s3://no-such-bucket", "check the bucket's name"),
    ],
)
def test_wrong_keys_or_a_missing_bucket_are_errors_that_show_no_secret(
    shop, bucket, monkeypatch, variable, value, remedy
):
    bucket.put("in box/events/a.csv", EVENTS, view(1))
    shop.load()
    monkeypatch.setenv(variable, value)
    with pytest.raises(IngestError, match=remedy) as raised:
        shop.land()
    said = "".join(traceback.format_exception(raised.value, limit=0))
    assert not any(secret in said for secret in (KEY, SECRET, "wrong-key", "wrong-secret"))
    assert shop.rows("select status, in_inbox, rows_appended from files") == [("loaded", True, 1)]


def test_suggest_and_status_read_the_bucket(shop, bucket):
    rows = [f"2024-03-01 10:00:{n:02},{n % 5},{100 + n % 9},view" for n in range(40)]
    bucket.put("in box/log/a.csv", "timestamp,visitorid,itemid,event", *rows)
    for path in ("log", f"{bucket.url}/in box/log/a.csv"):
        assert list(propose(shop.home, path).sections) == ["log"]
    assert survey(shop.plan.ledger, scan(shop.plan.ledger)).to_read == ["log/a.csv"]
    assert "For the next run: 1 file" in shop.command("status").stdout
    lost = shop.command("run", env=os.environ | {"INGEST_ASSETS_CSV_DATA_LOCATION": "s3://no-such-bucket"})
    assert (lost.returncode, "s3://no-such-bucket: can't be listed" in lost.stderr) == (1, True)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("csv_data_location", "gs://bucket/in", "gs:// is not supported"),
        ("input_base_path", "s3a://bucket/in", "s3a:// is not supported"),
        ("csv_data_location", "s3://", "must look like s3://bucket/prefix"),
        ("csv_data_location", "s3:/bucket", "must look like s3://bucket/prefix"),
        ("csv_data_location", "s3://key:hush@bucket/in", "must look like s3://bucket/prefix"),
        ("output_base_path", "s3://bucket/out", "must be a folder on this machine"),
    ],
)
def test_a_url_that_cannot_serve_is_a_settings_error(shop, key, value, message):
    shop.configure(**{key: value})
    with pytest.raises(UsageError, match=f"{key}: {message}") as raised:
        open_home(shop.root)
    assert "hush" not in str(raised.value)


def test_a_home_is_no_url():
    with pytest.raises(UsageError, match="must be a folder on this machine"):
        open_home("s3://bucket/home")
