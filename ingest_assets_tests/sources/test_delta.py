"""Delta tables in the inbox, written by deltalake."""

import json
import shutil
from datetime import date, datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from ingest_assets.events import impressions
from ingest_assets.storage import delta

HTTP = {"allow_http": "true"}


def append(table, *items, day=1, **options):
    rows = [
        {"event_time": datetime(2024, 3, day, 10), "event_type": "view", "product_id": item, "user_id": 7}
        | {"dt": date(2024, 3, day), "shop": "a b+c%"}
        for item in items
    ]
    write_deltalake(table, pa.Table.from_pylist(rows), **{"mode": "append", **options})


def commit(table, *actions):
    log = table / "_delta_log"
    (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))


def first_action(table, kind):
    lines = (table / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


@pytest.fixture
def table(shop):
    return shop.inbox / "events" / "lake"


@pytest.mark.parametrize("partitions", [None, ["dt", "shop"]])
def test_the_rows_are_the_tables_through_appends_compaction_deletes_and_a_restore(shop, table, partitions):
    shop.configure(late_rows="hold", commit_retention_hours=0)
    append(table, 1, 2, day=2, partition_by=partitions, configuration={"delta.enableChangeDataFeed": "true"})
    shop.load()
    # Equal rows in two files, and two files of equal bytes, are real repeats. An earlier day is not late.
    for items, day in (((1, 2), 2), ((2,), 2), ((3,), 1)):
        append(table, *items, day=day)
    shop.load()
    assert shop.items() == [1, 1, 2, 2, 2, 3]
    actions = shop.rows("from actions order by all")

    assert DeltaTable(table).optimize.compact()["numFilesRemoved"] >= 3
    DeltaTable(table).create_checkpoint()
    assert not shop.load().warnings
    assert shop.rows("from actions order by all") == actions

    before = DeltaTable(table).version()
    DeltaTable(table).delete("product_id = 2")
    assert (table / "_change_data").is_dir()
    shop.load()
    assert shop.items() == [1, 1, 3]
    assert len(shop.statuses()) == len(shop.copies()) == len(DeltaTable(table).file_uris())

    DeltaTable(table).restore(before)
    shop.load()
    assert shop.items() == [1, 1, 2, 2, 2, 3]
    DeltaTable(table).delete()
    shop.load()
    assert shop.items() == []


def test_a_table_on_s3_is_followed_and_its_log_read_only_after_a_commit(shop, bucket):
    shop.configure(input_base_path=f"{bucket.url}/in")
    table = f"{bucket.url}/in/events"
    append(table, 1, partition_by=["shop"], storage_options=HTTP)
    shop.load()
    append(table, 2, mode="overwrite", storage_options=HTTP)
    shop.load()
    bucket.requests()
    shop.load()
    assert (shop.items(), bucket.requests()) == ([2], [("LIST", "")])


def test_old_files_stay_until_every_new_one_has_loaded(shop, table):
    append(table, 1, 2)
    shop.load()
    old = first_action(table, "add")
    for item in (3, 4):
        append(made := shop.root / str(item), item)
        (late := table / f"{item}.parquet").write_bytes(next(made.glob("*.parquet")).read_bytes())
    commit(table, {"remove": old}, *({"add": old | {"path": f"{item}.parquet"}} for item in (3, 4)))
    late.rename(shop.root / "aside")
    assert shop.run().failed
    assert shop.items() == [1, 2]
    assert sorted(shop.statuses().values()) == ["loaded", "refused", "waiting"]
    assert "is in its Delta table's log but not in the folder" in shop.message(f"events/lake/{late.name}")

    shop.load(("retract", str(late)))
    assert shop.items() == [3]
    (shop.root / "aside").rename(late)
    shop.load(("reload", str(late)))
    assert shop.items() == [3, 4]


def test_a_table_whose_log_arrives_last_loses_the_files_that_it_doesnt_name(shop, table):
    append(made := shop.root / "made", 1)
    append(made, 2, mode="overwrite")
    append(made, 2)
    shutil.copytree(made, table, ignore=shutil.ignore_patterns("_delta_log"))
    shop.put_events("events/lake/gone.csv", "2024-03-01 09:00:00,view,9,7")
    shop.load()
    (table / "gone.csv").unlink()
    shutil.copytree(made / "_delta_log", table / "_delta_log")
    shop.put_events("events/lake/stray.csv", "2024-03-01 09:00:00,view,8,7")
    assert shop.load().warnings == ["ignored, as in a Delta table's folder but not in its log: events/lake/stray.csv"]
    assert shop.items() == [2, 2, 9]


def test_a_table_is_copied_moved_and_deleted_as_a_file_is(shop, table):
    append(table, 1)
    append(table, 1)
    shop.load()
    shutil.copytree(table, table.with_name("copy"))
    shop.load()
    assert (shop.items(), sorted(shop.statuses().values())) == ([1, 1], ["duplicate"] * 2 + ["loaded"] * 2)
    shutil.rmtree(table)
    table.with_name("copy").rename(moved := table.with_name("moved"))
    shop.load()
    append(moved, 2, mode="overwrite")
    shop.load()
    shutil.rmtree(moved / "_delta_log")
    assert [str(attempt.line).partition(",")[0] for attempt in shop.land()] == [
        "events/moved/_delta_log: refused: is gone"
    ]
    shutil.rmtree(moved)
    shop.load()
    assert shop.items() == [2]


def test_a_compaction_doesnt_undo_a_ranking_that_was_sent_again(shop):
    table = shop.inbox / "impressions" / "lake"
    for ranking in ("r1", "r2"):
        row = {"dt": date(2024, 3, 1), "ranking_id": ranking, "customer_id": 7, "item_id": 1, "is_order": False}
        write_deltalake(table, pa.Table.from_pylist([row]), mode="append")
    shop.load()
    shop.put_rankings("impressions/fix.csv", ("2024-03-01", "r1", 7, [5]))
    shop.load()
    DeltaTable(table).optimize.compact()
    shop.load()
    assert shop.rows("select ranking_id, impressions[1].item_id from impressions order by 1") == [("r1", 5), ("r2", 1)]


@pytest.mark.parametrize("long_ranking", [500, 0])
def test_a_ranking_whose_items_lie_in_several_files_is_whole(shop, monkeypatch, long_ranking):
    def rankings():
        shop.load()
        return shop.rows(
            "select ranking_id, list_transform(impressions, lambda i: i.item_id) from impressions order by 1"
        )

    monkeypatch.setattr(impressions, "LONG_RANKING", long_ranking)
    table, key = shop.inbox / "impressions" / "lake", {"dt": date(2024, 3, 1), "customer_id": 7, "is_order": False}
    for shown in ([("r1", 2), ("r2", 1), ("r3", 1)], [("r1", 3), ("r1", 1), ("r3", 2)]):
        rows = [key | {"ranking_id": ranking, "position": place, "item_id": 10 * place} for ranking, place in shown]
        write_deltalake(table, pa.Table.from_pylist(rows), mode="append")
    shop.load()
    shop.put_rankings("impressions/fix.csv", ("2024-03-01", "r3", 7, [5]))
    assert rankings() == (whole := [("r1", [10, 20, 30]), ("r2", [10]), ("r3", [5])])
    assert shop.rows("select sum(rows_appended), sum(rows_skipped) from files") == [(5, 2)]
    DeltaTable(table).optimize.compact()
    assert rankings() == whole


def test_a_readme_describes_a_delta_table(shop):
    shop.put(
        "stock/README.md", "# Stock", "", "| Column | Type |", "|---|---|", "| sku | text |", "| units | integer |"
    )
    for units in (1, 2):
        stock = pa.table({"sku": ["x"], "units": [units]})
        write_deltalake(shop.inbox / "stock", stock, mode="overwrite", partition_by=["sku"])
        shop.load()
    assert shop.rows("select sku, units from stock") == [("x", 2)]


def feature(name):
    features = {"readerFeatures": [name, "timestampNtz"], "writerFeatures": [name, "timestampNtz"]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}


def mapped_columns(table):
    metadata = first_action(table, "metaData")
    schema = json.loads(metadata["schemaString"])
    for number, column in enumerate(schema["fields"], 1):
        column["metadata"] = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": f"col-{number}"}
    configuration = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": str(number)}
    for log in (table / "_delta_log").glob("*.json"):
        log.write_text(log.read_text().replace('"partitionValues":{"dt"', '"partitionValues":{"col-5"'))
    return feature("columnMapping"), {
        "metaData": metadata | {"schemaString": json.dumps(schema), "configuration": configuration}
    }


@pytest.mark.parametrize(
    ("actions", "name"),
    [
        (mapped_columns, "column mapping"),
        (lambda table: [feature("somethingNew")], "somethingNew"),
        (lambda table: [{"add": first_action(table, "add") | {"path": "file:///other/a.parquet"}}], "shallow clone"),
        (lambda table: [{"add": "damaged"}], "the Delta table can't be read"),
    ],
)
def test_what_cant_be_read_correctly_is_refused_by_name_and_the_loaded_rows_stay(shop, table, actions, name):
    append(table, 1, partition_by=["dt"])
    shop.land()
    append(table, 2, mode="overwrite")
    commit(table, *actions(table))
    (attempt,) = shop.land()
    assert str(attempt.line).startswith("events/lake/_delta_log: refused") and name in str(attempt.line)
    assert shop.rows("select status, in_inbox, rows_appended from files order by 1") == [
        ("loaded", True, 1),
        ("refused", True, 0),
    ]


def test_a_missing_extra_is_named_and_the_table_loads_once_it_is_there(shop, table, monkeypatch):
    append(table, 1)
    with monkeypatch.context() as patch:
        patch.setattr(delta, "find_spec", lambda name: None)
        assert "pip install '.[delta]'" in str(shop.land()[0].line)
    shop.load()
    assert (shop.items(), list(shop.statuses().values())) == ([1], ["loaded"])


def test_a_zipped_table_is_refused_and_change_data_is_never_data(shop):
    append(shop.root / "made", 1)
    shop.put_events("events/_change_data/a.csv", "2024-03-01 09:00:00,view,9,7")
    shutil.make_archive(shop.inbox / "events" / "lake", "zip", shop.root / "made")
    assert [str(attempt.line) for attempt in shop.land()] == [
        "events/lake.zip: refused: holds a Delta table, which is read only from a folder; unpack it"
    ]
