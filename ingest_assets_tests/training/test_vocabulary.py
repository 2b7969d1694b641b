import pickle
from datetime import date

import numpy as np
import pyarrow.parquet as pq
import pytest

from ingest_assets.core.ids import id_key
from ingest_assets.errors import UsageError
from ingest_assets.serving import Histories
from ingest_assets.training import StaleDayError, Vocabulary, batches, ranking_batches
from ingest_assets.training import vocabulary as module
from ingest_assets_tests.shop import Shop
from ingest_assets_tests.training.stock import deliver_late_file

ITEMS_BY_DAY = {1: [9, 9, 9, 5, 5, 0, 0, -4], 2: [7, 7, 7, 7, 7, -4, -4, -4, 3, 2, 2]}


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("counted"))
    events = [f"2025-01-0{day} 10:{n:02},view,{item},1" for day in (1, 2) for n, item in enumerate(ITEMS_BY_DAY[day])]
    shop.put_events("events/a.csv", *events, "2025-01-01 11:00,remove_from_cart,77,1")
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "r", 1, [0, 7, 9]))
    shop.load()
    return shop


@pytest.fixture(scope="module")
def first(counted):
    return Vocabulary.build(counted.root, before="2025-01-02")


def items(vocabulary):
    return vocabulary.decode(np.arange(2, len(vocabulary))).tolist()


def test_items_before_the_day_are_numbered_by_falling_count_and_rising_id(counted, first):
    assert (len(first), items(first), first.counts.tolist()) == (6, [9, 0, 5, -4], [3, 2, 2, 1])
    assert items(Vocabulary.build(counted.root, before=date(2025, 1, 3), min_count=3)) == [7, -4, 9]
    empty = Vocabulary.build(counted.root, before="2025-01-03", min_count=99)
    assert (len(empty), empty.encode([9]).tolist()) == (2, [1])


def test_an_extension_keeps_every_index_and_takes_the_new_counts(counted, first):
    extended = Vocabulary.build(counted.root, before="2025-01-03", min_count=2, extends=first)
    assert (items(extended), extended.counts.tolist()) == ([9, 0, 5, -4, 7, 2], [3, 2, 2, 4, 5, 2])
    assert items(Vocabulary.build(counted.root, before="2025-01-02", min_count=3, extends=extended)) == items(extended)
    assert first.counts.tolist() == [3, 2, 2, 1]


@pytest.mark.parametrize("known", [[5, 0, -3], [2**63 - 1, 0, -(2**63)], [2**63 - 1, 2**63 - 3, 2**63 - 4]])
def test_encoding_keeps_the_shape_and_decoding_undoes_it(known):
    vocabulary = Vocabulary(known, [3, 2, 1])
    indexes = vocabulary.encode(np.array([known, [4, 2**63 - 2, 1 - 2**63]]))
    assert (indexes.dtype, indexes.tolist()) == ("int32", [[2, 3, 4], [1, 1, 1]])
    assert vocabulary.decode(indexes).tolist() == [known, [-1, -1, -1]]
    assert (vocabulary.encode(known[1]), vocabulary.encode(-9), vocabulary.decode(0)) == (3, 1, 0)
    assert vocabulary.encode([]).shape == vocabulary.decode([]).shape == (0,)


def test_item_0_is_not_padding(counted, first):
    [batch] = batches(counted.root, vocabulary=first)
    assert batch["item_id"].dtype == batch["actions"].dtype == "int32"
    assert batch["item_id"].tolist() == [3, 1, 2]
    assert batch["actions"][0].tolist() == [5, 3, 3, 4, 4, 2, 2, 2, *[0] * 992]
    [flat] = ranking_batches(counted.root, vocabulary=first)
    assert flat["actions"].tolist() == [5, 3, 3, 4, 4, 2, 2, 2]
    assert (Histories(counted.root, first).get([1], date(2025, 1, 2))["actions"] == batch["actions"][:1]).all()


def test_a_saved_or_pickled_vocabulary_is_the_same(first, tmp_path):
    first.save(file := tmp_path / "items [1].parquet")
    assert pq.ParquetFile(file).read().to_pylist()[1] == {"index": 3, "item_id": 0, "count": 2}
    for again in (Vocabulary.load(str(file)), pickle.loads(pickle.dumps(first))):
        assert (items(again), again.counts.tolist(), again.id_kind) == (items(first), [3, 2, 2, 1], "integer")


def test_a_file_that_save_did_not_write_is_refused(first, tmp_path):
    first.save(tmp_path / "whole")
    table = pq.read_table(tmp_path / "whole")
    pq.write_table(table.slice(1), tmp_path / "filtered")
    pq.write_table(table.replace_schema_metadata(None), tmp_path / "unlabelled")
    pq.write_table(table.drop_columns("count"), tmp_path / "narrow")
    (tmp_path / "text").write_text("index,item_id\n")
    for name in ("filtered", "unlabelled", "narrow", "text", "absent"):
        with pytest.raises(UsageError, match=rf"{name}: is no file that Vocabulary\.save wrote"):
            Vocabulary.load(tmp_path / name)


def test_a_vocabulary_of_the_other_id_kind_is_refused_everywhere(counted, first, tmp_path):
    shop = Shop(tmp_path / "text")
    shop.configure(item_ids="text")
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,007,1")
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "r", 1, ["007", "7"]))
    shop.load()
    Vocabulary.build(shop.root, before="2025-01-02").save(tmp_path / "saved")
    of_text = Vocabulary.load(tmp_path / "saved")
    assert items(of_text) == [id_key("007")]
    assert next(batches(shop.root, vocabulary=of_text))["item_id"].tolist() == [2, 1]
    for home, other in ((shop.root, first), (counted.root, of_text)):
        for use in (batches, ranking_batches, Histories):
            with pytest.raises(UsageError, match=f"vocabulary: is of {other.id_kind} item ids"):
                use(home, vocabulary=other)
        with pytest.raises(UsageError, match="extends: is of"):
            Vocabulary.build(home, before="2025-01-02", extends=other)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda home, _: Vocabulary.build(home, before="2025-01-01"), "no actions before 2025-01-01"),
        (lambda home, _: Vocabulary.build(home, before="soon"), "before: 'soon' is not a day"),
        (lambda home, _: Vocabulary.build(home, before="2025-01-02", min_count=0), "min_count"),
        (lambda home, _: batches(home, vocabulary="items.parquet"), "must be a Vocabulary"),
        (lambda _, vocabulary: vocabulary.encode(["85123A"]), "item_keys"),
        (lambda _, vocabulary: vocabulary.encode([1.5]), "must be integers"),
        (lambda _, vocabulary: vocabulary.decode([6]), "from 0 to 5"),
        (lambda _, vocabulary: vocabulary.decode([-1]), "from 0 to 5"),
    ],
)
def test_bad_arguments_are_named(counted, first, call, message):
    with pytest.raises(UsageError, match=message):
        call(counted.root, first)


def test_counts_are_those_of_one_commit_though_a_run_ends_meanwhile(shop, monkeypatch):
    connect, before = module.connect, items(Vocabulary.build(shop.root, before="2025-01-03"))
    deliver_late_file(shop)
    monkeypatch.setattr(module, "connect", lambda config: shop.load() and connect(config))
    assert items(Vocabulary.build(shop.root, before="2025-01-03")) == before
    assert items(Vocabulary.build(shop.root, before="2025-01-03")) == [9, *before]


def test_only_a_stale_day_that_is_counted_is_refused(shop):
    shop.put_events("events/late.csv", "2025-01-03 23:00:00,cart,9,1")
    shop.land()
    assert len(Vocabulary.build(shop.root, before="2025-01-03")) == 2 + 49
    with pytest.raises(StaleDayError, match="actions is stale on 2025-01-03"):
        Vocabulary.build(shop.root, before="2025-01-04")
