"""Delta tables as the protocol lets their writers make them."""

import struct
from datetime import datetime

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from ingest_assets_tests.sources.test_delta import append, commit, first_action

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


@pytest.fixture
def table(shop):
    return shop.inbox / "events" / "lake"


def vacuum(table):
    DeltaTable(table).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)


@pytest.mark.parametrize("is_vacuumed", [False, True])
def test_a_compaction_brings_back_no_retracted_row_and_builds_nothing(shop, table, is_vacuumed):
    append(table, 1, 2)
    shop.load()
    [retracted] = shop.statuses()
    append(table, 3)
    shop.load(("retract", retracted))
    for item in (4, 5):
        append(table, item)
        shop.load()
        DeltaTable(table).optimize.compact()
        if is_vacuumed:
            vacuum(table)
        assert not shop.load().built
    assert shop.items() == [3, 4, 5]
    shop.configure(day_time_zone="Asia/Tokyo")
    shop.load()
    assert shop.items() == [3, 4, 5]


def test_it_changes_neither_the_order_of_items_nor_which_ranking_wins(shop):
    table = shop.inbox / "impressions" / "lake"
    for items in ([9, 8], [7], [6, 5]):
        ranking = {"dt": "2024-03-02", "ranking_id": "r", "customer_id": 7}
        rows = [ranking | {"impressions": [{"item_id": item, "is_order": False} for item in items]}]
        write_deltalake(table, pa.Table.from_pylist(rows), mode="append")
        shop.load()
    DeltaTable(table).optimize.compact()
    shop.load()
    assert shop.column("select item_id from training_examples order by position") == [6, 5]


def test_a_file_that_was_compacted_and_vacuumed_before_any_scan_loses_no_row(shop, table):
    append(table, 1)
    shop.load()
    append(table, 2)
    DeltaTable(table).optimize.compact()
    vacuum(table)
    shop.load()
    assert shop.items() == [1, 2]


def test_a_refused_file_holds_back_nothing_else(shop, table):
    append(table, 1, 2)
    shop.load()
    write_deltalake(table, pa.table({"product_id": [50], "user_id": [7]}), mode="append", schema_mode="merge")
    DeltaTable(table).delete("product_id = 1")
    append(table, 3)
    shop.run()
    assert (shop.items(), sorted(shop.statuses().values())) == ([2, 3], ["loaded", "loaded", "refused"])


def test_a_column_that_came_later_is_null_in_older_files(shop, table):
    append(table, 1)
    shop.load()
    row = {"event_time": datetime(2024, 3, 2), "event_type": "view", "user_id": 7, "score": 1.5}
    rows = [row | {"product_id": 2, "is_bot": True}, row | {"product_id": 3, "is_bot": False}]
    write_deltalake(table, pa.Table.from_pylist(rows), mode="append", schema_mode="merge")
    shop.configure('[datasets.events]\nwhere = "is_bot is not true and coalesce(score > 1, true)"')
    shop.load()
    assert shop.items() == [1, 3]
    shop.forget(7)
    assert shop.items() == []


def test_partition_values_come_from_the_log(shop, table):
    shop.configure('[datasets.events]\nkeep = { shop = "text" }')
    append(table, 1, partition_by=["shop"])
    add = first_action(table, "add")
    [file] = table.rglob("*.parquet")
    moved = {"Xy/a.parquet": "north/1", "shop=wrong/b.parquet": None}
    for path in moved:
        (table / path).parent.mkdir()
        (table / path).write_bytes(file.read_bytes())
    commit(table, *({"add": add | {"path": path, "partitionValues": {"shop": name}}} for path, name in moved.items()))
    shop.load()
    assert shop.column("select shop from clean_events order by 1") == ["a b+c%", "north/1", None]


def vector(*rows):
    """Inline: a magic number and one roaring bitmap, in Z85."""
    packed = struct.pack(f"<IQIIIHHI{len(rows)}H", 1681511377, 1, 0, 12346, 1, 0, len(rows) - 1, 16, *rows)
    words = struct.iter_unpack(">I", packed + bytes(-len(packed) % 4))
    text = "".join(Z85[word // 85**power % 85] for (word,) in words for power in range(4, -1, -1))
    return {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(packed), "cardinality": len(rows)}


def with_feature(table, name):
    features = [name, "timestampNtz"]
    commit(
        table,
        {
            "protocol": {
                "minReaderVersion": 3,
                "minWriterVersion": 7,
                "readerFeatures": features,
                "writerFeatures": features,
            }
        },
    )


def test_deletion_vectors_are_applied(shop, table):
    append(table, 1, 2, 3, 4, partition_by=["shop"])
    with_feature(table, "deletionVectors")
    shop.load()
    before = first_action(table, "add")
    for rows, items in (((1,), [1, 3, 4]), ((0, 1, 3), [3]), ((0, 1, 2, 3), [])):
        after = before | {"deletionVector": vector(*rows)}
        commit(
            table,
            {"remove": {key: before.get(key) for key in ("path", "dataChange", "deletionVector")}},
            {"add": after},
        )
        shop.load()
        assert (shop.items(), shop.load().attempts) == (items, [])
        before = after


def test_a_preview_name_is_the_features_own(shop, table):
    append(table, 1)
    with_feature(table, "typeWidening-preview")
    shop.load()
    assert shop.items() == [1]
