"""Publishing to a folder and to a real MinIO. Polars is the second reader."""

import multiprocessing
import shutil
import subprocess
import sys
from datetime import date

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from ingest_assets import exports
from ingest_assets.build.run import run
from ingest_assets.build.update import updating
from ingest_assets.errors import IngestError, StaleDayError, UsageError
from ingest_assets.exports import mirror_table
from ingest_assets.exports.mirror import vacuum_published
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.selection import Selection
from ingest_assets.storage import delta, objects
from ingest_assets.training import IncompleteDayWarning, batches, ranking_batches
from ingest_assets_tests.minio import KEY, SECRET
from ingest_assets_tests.shop import DAILY_ASSETS

pytestmark = pytest.mark.slow

CUSTOMER, NAME = 987654321, "enriched_impressions"
HTTP = {"allow_http": "true"}


def fill(shop, url, **settings):
    shop.configure(publish_url=url, past_actions_count=3, **settings)
    shop.put_events("events/a.csv", *(f"2024-03-0{day} 10:00:00,view,{day},{CUSTOMER}" for day in (1, 2, 3)))
    for day in (2, 3):
        rank(shop, day, 10 * day)


def rank(shop, day, item):
    shop.put_rankings(f"impressions/{day}.csv", (f"2024-03-0{day}", f"r{day}", CUSTOMER, [item, item + 1]))


def read(table):
    return pl.read_delta(str(table), storage_options=HTTP if "://" in str(table) else None)


def first_items(table):
    return sorted(items[0]["item_id"] for items in read(table)["impressions"].to_list())


def version(table):
    return DeltaTable(str(table), storage_options=HTTP).version()


def assert_mirrored(shop, table, name=NAME):
    published = read(table)
    assert published.columns == shop.column(f"select column_name from (describe {name})")
    assert sorted(published.rows(), key=str) == sorted(shop.rows(f"from {name}"), key=str)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(objects, "RETRIES", 0)


@pytest.fixture
def on_s3(shop, bucket):
    fill(shop, f"{bucket.url}/out")
    assert not shop.load().warnings
    bucket.requests()
    return f"{bucket.url}/out/{NAME}"


@pytest.fixture
def in_folder(shop, tmp_path):
    fill(shop, tmp_path / "out put")
    assert not shop.load().warnings
    return tmp_path / "out put" / NAME


def test_every_output_that_can_be_published_equals_its_view(shop):
    names = [name for name in DAILY_ASSETS if name != "raw_events"]
    fill(shop, "out", publish=names, history_fields=["action_time", "price"])
    assert not shop.load().warnings
    for name in names:
        assert_mirrored(shop, shop.root / "out" / name, name)
        assert DeltaTable(shop.root / "out" / name).metadata().partition_columns == ["dt"]
    assert not any(str(CUSTOMER) in log.read_text() for log in shop.root.glob("out/*/_delta_log/*.json"))


def test_a_run_makes_one_commit_of_just_the_days_that_changed(shop, bucket, on_s3):
    assert_mirrored(shop, on_s3)
    shop.load(force=True)
    assert {key.split("/")[2] for method, key in bucket.requests() if method == "PUT"} == {"_commits"}

    rank(shop, 3, 50)
    shop.load(("retract", "impressions/2.csv"))
    written = [key.split("/")[2] for method, key in bucket.requests() if method == "PUT"]
    assert written == ["dt=2024-03-03", "_delta_log", "_commits", "_commits"]
    assert (version(on_s3), first_items(on_s3)) == (1, [50])


def test_the_steps_of_a_dagster_run_make_one_commit_between_them(shop, in_folder):
    rank(shop, 3, 50)
    for names in ([], *([output.name] for output in dailies_of(shop.plan))):
        assert first_items(in_folder) == [20, 30]
        with updating(shop.home) as update:
            update.is_followed = True
            run(update, Selection(outputs=names))
    assert (version(in_folder), first_items(in_folder)) == (1, [20, 50])


def test_a_day_that_a_run_leaves_stale_is_withdrawn(shop, in_folder):
    rank(shop, 3, 50)
    shop.load(last=date(2024, 3, 2))
    assert first_items(in_folder) == [20]


def test_new_columns_and_a_deleted_table_are_followed(shop, in_folder):
    fill(shop, in_folder.parent, history_fields=["price"])
    assert not shop.load().warnings
    assert_mirrored(shop, in_folder)
    assert version(in_folder) == 1
    shutil.rmtree(in_folder)
    shop.load()
    assert_mirrored(shop, in_folder)


@pytest.mark.parametrize("moment", ["dt=", "_delta_log"])
def test_a_store_that_stops_during_a_publish_is_caught_up_with(shop, bucket, on_s3, minio_server, moment):
    rank(shop, 3, 50)
    bucket.once_before("PUT", moment, minio_server.stop)
    (warning,) = shop.load().warnings
    assert "is behind, and the next run tries again: the store can't be reached" in warning
    assert exports.is_behind(shop.plan)
    with pytest.raises(IngestError, match="can't be vacuumed yet"):
        vacuum_published(shop.plan)

    minio_server.start()
    assert first_items(on_s3) == [20, 30]
    shop.load()
    assert (first_items(on_s3), exports.is_behind(shop.plan)) == ([20, 50], False)


def test_wrong_keys_are_a_warning_that_shows_no_secret(shop, on_s3, monkeypatch):
    rank(shop, 3, 50)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    (warning,) = shop.load().warnings
    with pytest.raises(IngestError, match="check AWS_SECRET_ACCESS_KEY") as raised:
        batches(on_s3)
    assert "check AWS_SECRET_ACCESS_KEY" in warning
    kept = b"".join(file.read_bytes() for file in shop.root.rglob("*") if file.is_file())
    said = f"{warning}{raised.value}".encode()
    assert not any(secret.encode() in said + kept for secret in (KEY, SECRET, "wrong-secret"))


def test_a_kill_between_upload_and_commit_changes_nothing_and_its_files_are_vacuumed(shop, bucket, on_s3):
    def kill():
        process.kill()
        raise ConnectionError

    rank(shop, 3, 50)
    bucket.once_before("PUT", "_delta_log", kill)
    code = "import sys, pathlib; from ingest_assets_tests.shop import Shop; Shop(pathlib.Path(sys.argv[1])).load()"
    process = subprocess.Popen([sys.executable, "-c", code, shop.root])
    assert process.wait() == -9
    assert first_items(on_s3) == [20, 30]

    rank(shop, 3, 70)
    shop.load()
    assert (first_items(on_s3), len(bucket.names(f"out/{NAME}/dt=2024-03-03"))) == ([20, 70], 3)
    assert vacuum_published(shop.plan) == []
    assert (first_items(on_s3), len(bucket.names(f"out/{NAME}/dt=2024-03-03"))) == ([20, 70], 1)


def test_vacuuming_takes_stale_days_half_written_files_and_tables_no_longer_published(shop, in_folder):
    (in_folder / "dt=2024-03-02" / "killed.parquet#1").write_bytes(b"rows")
    fill(shop, in_folder.parent, publish=[])
    rank(shop, 3, 50)
    shop.land()
    vacuum_published(shop.plan)
    assert [file.parent.name for file in in_folder.glob("dt=*/*")] == ["dt=2024-03-02"]
    assert first_items(in_folder) == [20]

    shop.configure()
    assert vacuum_published(shop.plan) == [
        f"{in_folder}: was once published to, and is left as it is; delete it yourself"
    ]


def test_files_are_deleted_once_the_tables_retention_is_over(shop, in_folder):
    DeltaTable(in_folder).alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 seconds"})
    rank(shop, 3, 50)
    assert not shop.load().warnings
    assert (len(list(in_folder.glob("dt=*/*"))), first_items(in_folder)) == (2, [20, 50])


def test_large_files_are_uploaded_in_parts(shop, bucket, monkeypatch):
    monkeypatch.setattr(mirror_table, "LARGEST_SINGLE_UPLOAD", 0)
    fill(shop, f"{bucket.url}/a b+c")
    assert not shop.load().warnings
    assert [batch["item_id"].tolist() for batch in batches(f"{bucket.url}/a b+c")] == [[20, 21], [30, 31]]
    assert {name.split("/")[0] for name in bucket.names()} == {"a b+c"}


@pytest.mark.parametrize("is_table", [True, False])
def test_what_someone_else_put_there_is_left_alone(shop, is_table):
    theirs = shop.root / "out" / NAME
    write_deltalake(theirs, pa.table({"a": [1]}))
    if not is_table:
        shutil.rmtree(theirs / "_delta_log")
    before = sorted(theirs.rglob("*"))
    fill(shop, "out")
    assert "give publish_url a place of its own" in shop.load().warnings[0]
    with pytest.raises(IngestError):
        vacuum_published(shop.plan)
    assert sorted(theirs.rglob("*")) == before


def test_a_missing_extra_is_named(shop, monkeypatch):
    monkeypatch.setattr(delta, "find_spec", lambda name: None)
    fill(shop, "out")
    assert "pip install '.[delta]'" in shop.load().warnings[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"publish_url": "gs://bucket"}, "publish_url: gs:// is not supported"),
        ({"publish_url": "inbox/out"}, "publish_url: its tables must not"),
        ({"publish_url": "warehouse"}, "publish_url: its tables must not"),
        ({"publish_url": "s3://bucket/out", "input_base_path": "s3://bucket"}, "publish_url: its tables must not"),
        ({"publish": ["raw_events"]}, "publish: 'raw_events' can't be published"),
    ],
)
def test_bad_settings_are_named(shop, settings, message):
    shop.configure(**settings)
    with pytest.raises(UsageError, match=message):
        shop.load()


def count_examples(url, counts):
    counts.put(sum(len(batch["item_id"]) for batch in batches(url)))


def test_batches_from_a_url_equal_the_homes_also_in_a_forked_worker(shop, bucket):
    fill(shop, bucket.url, history_fields=["action_time"])
    shop.load()
    for loader in (batches, ranking_batches):
        np.testing.assert_equal(
            *(
                [{k: v.tolist() for k, v in b.items()} for b in loader(at, shuffle=True)]
                for at in (bucket.url, shop.root)
            )
        )
    forks = multiprocessing.get_context("fork")
    worker = forks.Process(target=count_examples, args=(bucket.url, counts := forks.Queue()), daemon=True)
    worker.start()
    try:
        assert counts.get(timeout=60) == 4
    finally:
        worker.kill()


def test_batches_read_one_version_throughout_and_say_when_it_is_vacuumed(shop, in_folder):
    before, vacuumed = batches(in_folder.parent), batches(in_folder, days="2024-03-03")
    rank(shop, 3, 50)
    rank(shop, 9, 90)
    shop.load()
    assert [batch["item_id"][0] for batch in before] == [20, 30]
    with pytest.warns(IncompleteDayWarning, match="2024-03-09"):
        assert [batch["item_id"][0] for batch in batches(in_folder.parent)] == [20, 50, 90]
    vacuum_published(shop.plan)
    with pytest.raises(StaleDayError, match=r"dt=2024-03-03.*its commit has ended"):
        list(vacuumed)
