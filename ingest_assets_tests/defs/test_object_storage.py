"""From an inbox on S3 to a published table, through the sensor's runs and through `forget`."""

import io

import polars as pl
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from ingest_assets.storage import objects
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.minio import KEY, SECRET
from ingest_assets_tests.shop import EVENTS

pytestmark = pytest.mark.slow

GONE, HTTP = 987654321987, {"allow_http": "true"}
RANKINGS = "dt,ranking_id,customer_id,item_id,is_order"


@pytest.fixture
def table(shop, bucket, monkeypatch):
    monkeypatch.setattr(objects, "RETRIES", 0)
    inbox = dict.fromkeys(("csv_data_location", "input_base_path"), f"{bucket.url}/in")
    shop.configure(**inbox, publish_url=f"{bucket.url}/out", first_day="2025-01-01", settle_seconds=0)
    bucket.put("in/events/a.csv", EVENTS, f"2025-01-01 10:00:00,view,1,{GONE}", "2025-01-01 11:00:00,view,2,7")
    bucket.put("in/impressions/a.csv", RANKINGS, f"2025-01-02,r1,{GONE},1,false", "2025-01-02,r2,7,2,true")
    return f"{bucket.url}/out/enriched_impressions"


def newest_actions(table):
    rows = pl.read_delta(table, storage_options=HTTP).select("ranking_id", pl.col("actions").list.first())
    return dict(rows.rows())


def objects_holding(bucket, customer):
    def text(name):
        content = bytes(bucket.store.get(name).bytes())
        return str(pq.read_table(io.BytesIO(content)).to_pylist() if name.endswith(".parquet") else content)

    return [name for name in bucket.names("out") if str(customer) in text(name)]


def test_the_sensor_follows_a_bucket_and_its_runs_publish(deployment, shop, bucket, table):
    deployment.settle()
    assert newest_actions(table) == {"r1": 1, "r2": 2}
    before = DeltaTable(table, storage_options=HTTP).version()

    bucket.put("in/events/late.csv", EVENTS, "2025-01-01 12:00:00,view,3,7")
    assert deployment.settle() == [("land_files", True), ("daily_increment", True)]
    assert newest_actions(table) == {"r1": 1, "r2": 3}
    assert (before, DeltaTable(table, storage_options=HTTP).version()) == (0, 1)

    bucket.requests()
    assert deployment.tick().skip_message == "Everything is current."
    assert bucket.requests() == [("LIST", "")]
    events = str([deployment.instance.all_logs(run.run_id) for run in deployment.instance.get_runs()])
    assert KEY not in events and SECRET not in events


def test_a_forgotten_customer_leaves_the_published_table_once_the_store_takes_writes(shop, bucket, table):
    def refuse_writes(method, path):
        if method in ("PUT", "POST", "DELETE"):
            raise ConnectionError

    shop.load()
    assert objects_holding(bucket, GONE)
    bucket.relay.before = refuse_writes
    shop.forget(GONE, run=False)
    assert "an erasure is recorded but not finished" in shop.run().errors[0]

    bucket.relay.before = lambda method, path: None
    done = shop.command("forget", GONE)
    assert (done.returncode, "The erasure is finished" in done.stdout) == (0, True), done
    assert newest_actions(table) == {"r2": 2}
    assert objects_holding(bucket, GONE) == places_holding(shop.root, GONE) == []
    assert bucket.names("in") == ["in/events/a.csv", "in/impressions/a.csv"]
