import shutil
from collections import Counter
from datetime import date
from itertools import pairwise, product

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.errors import UsageError
from ingest_assets.history.explanation import explain
from ingest_assets.training import Vocabulary, batches, pools, ranking_batches
from ingest_assets.training.days import Day
from ingest_assets_tests.shop import Shop
from ingest_assets_tests.training.boutique import (
    HISTORY,
    LENGTH,
    MASKS,
    SHOWN,
    as_number,
    configure,
    listed,
    padded_history,
    records,
)

KEY = ["dt", "customer_id", "ranking_id"]
OF_ITEMS = ["item_id", "is_order", "position", *SHOWN]


def rankings(stream):
    """Each ranking, cut out of its batch."""
    found = []
    for batch in stream:
        of_each = {name: batch[name].tolist() for name in [*KEY, "shown_at"]}
        for offsets, names in (("action_offsets", HISTORY), ("item_offsets", [*OF_ITEMS, "is_sampled"])):
            assert (batch[offsets][0], {len(batch[name]) for name in names}) == (0, {batch[offsets][-1]})
            of_each |= {name: [listed(batch[name][a:b]) for a, b in pairwise(batch[offsets])] for name in names}
        assert batch.keys() == {*of_each, "action_offsets", "item_offsets", *MASKS.values()}
        found += [dict(zip(of_each, row, strict=True)) for row in zip(*of_each.values(), strict=True)]
    return found


def key(ranking):
    return [ranking[name] for name in KEY]


@pytest.fixture(scope="module")
def examples(boutique):
    return records(boutique, "training_examples", [*KEY, *OF_ITEMS, *HISTORY], f"{', '.join(KEY)}, position")


@pytest.fixture(scope="module")
def expected(boutique, examples):
    found = records(boutique, "enriched_impressions", [*KEY, "shown_at", "action_count", *HISTORY], ", ".join(KEY))
    for ranking in found:
        count, items = ranking.pop("action_count"), [each for each in examples if key(each) == key(ranking)]
        ranking |= {name: values[:count] for name, values in padded_history(ranking).items()}
        ranking |= {name: [as_number(item[name], name) for item in items] for name in OF_ITEMS}
        ranking |= {"shown_at": as_number(ranking["shown_at"], "shown_at"), "is_sampled": [False] * len(items)}
    return found


@pytest.fixture(scope="module")
def vocabulary(boutique):
    return Vocabulary.build(boutique.root, before="2025-02-01")


@pytest.fixture(scope="module")
def with_negatives(boutique, vocabulary):
    return rankings(ranking_batches(boutique.root, vocabulary=vocabulary, negatives=5, seed=3))


def test_batches_hold_the_views_fields_padded_and_its_kept_columns(boutique, examples):
    found = list(batches(boutique.root, batch_size=50))
    for name in OF_ITEMS:
        assert [value for batch in found for value in listed(batch[name])] == [
            as_number(each[name], name) for each in examples
        ]
    for name in HISTORY:
        assert [row for batch in found for row in listed(batch[name])] == [padded_history(e)[name] for e in examples]
    for name, mask in MASKS.items():
        missing = [value for batch in found for value in batch[mask].tolist()]
        if name in HISTORY:
            assert missing == [[v is None for v in e[name]] + [False] * (LENGTH - len(e[name])) for e in examples]
        else:
            assert missing == [each[name] is None for each in examples]
    assert {name: str(found[0][name].dtype) for name in [*HISTORY[2:], *SHOWN]} == {
        **dict.fromkeys([*HISTORY[2:], *SHOWN], "int64"),
        **dict.fromkeys(["history_price", "history_tax", "score"], "float64"),
        **dict.fromkeys(["history_gift", "boosted"], "bool"),
    }


def test_ranking_batches_are_the_views_without_padding_or_repeats(boutique, expected):
    found = list(ranking_batches(boutique.root, batch_size=20))
    assert rankings(found) == expected
    assert [len(batch["dt"]) for batch in found] == [20, 10, 20, 8]
    assert all(values.flags.writeable for batch in found for values in batch.values())
    of_examples = next(batches(boutique.root))
    assert {name: values.dtype for name, values in found[0].items()} == {
        **{name: values.dtype for name, values in of_examples.items() if name != "action_count"},
        **dict.fromkeys(["shown_at", "action_offsets", "item_offsets"], "int64"),
        "is_sampled": "bool",
    }


@settings(max_examples=6)
@given(st.integers(1, 4), st.integers(1, 30), st.booleans(), st.booleans(), st.sampled_from([1, 6000, 10**9]))
@example(3, 1, True, True, 6000)
@example(2, 7, False, False, 1)
def test_shards_give_each_ranking_once_with_the_same_negatives(
    boutique, vocabulary, with_negatives, count, batch_size, shuffle, equal, pool_bytes
):
    options = {"batch_size": batch_size, "shuffle": shuffle, "equal_batches": equal, "seed": 3, "negatives": 5}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(pools, "POOL_BYTES", pool_bytes)
        shards = [
            list(ranking_batches(boutique.root, shard=(index, count), vocabulary=vocabulary, **options))
            for index in range(count)
        ]
    assert sorted((ranking for shard in shards for ranking in rankings(shard)), key=key) == with_negatives
    assert max(len(batch["dt"]) for shard in shards for batch in shard) <= batch_size
    assert not equal or len({len(shard) for shard in shards}) == 1


def test_negatives_follow_the_rankings_own_items_and_are_none_of_them(boutique, vocabulary, expected, with_negatives):
    for plain, extended in zip(expected, with_negatives, strict=True):
        own, drawn = extended["item_id"][:-5], extended["item_id"][-5:]
        assert own == vocabulary.encode(plain["item_id"]).tolist()
        assert len(set(drawn) & set(range(2, len(vocabulary))) - set(own)) == 5
        assert extended == {
            **plain,
            **{name: plain[name] + [as_number(None, name)] * 5 for name in OF_ITEMS},
            "actions": vocabulary.encode(plain["actions"]).tolist(),
            "item_id": own + drawn,
            "is_sampled": plain["is_sampled"] + [True] * 5,
        }
    assert rankings(ranking_batches(boutique.root, vocabulary=vocabulary, negatives=5, seed=4)) != with_negatives


def test_negatives_are_drawn_by_count_to_the_power_of_three_quarters(stocked):
    vocabulary, drawn = Vocabulary([-1, -2, -3], [81, 16, 1]), Counter()
    for seed in range(12):
        for batch in ranking_batches(stocked.root, vocabulary=vocabulary, negatives=1, seed=seed):
            drawn.update(batch["item_id"][batch["is_sampled"]].tolist())
    assert [drawn[index] / drawn.total() for index in (2, 3, 4)] == pytest.approx([27 / 36, 8 / 36, 1 / 36], abs=0.025)


def test_rare_items_are_found_when_the_common_ones_are_used_up(boutique):
    vocabulary = Vocabulary([0, -1, -2, -3], [10**12, 10**9, 1, 1])
    for ranking in rankings(ranking_batches(boutique.root, vocabulary=vocabulary, negatives=3)):
        drawn = set(ranking["item_id"][-3:])
        assert drawn == {3, 4, 5} if 2 in ranking["item_id"][:-3] else drawn in ({2, 3, 4}, {2, 3, 5})
    with pytest.raises(UsageError, match="a ranking leaves fewer than 4 items"):
        list(ranking_batches(boutique.root, vocabulary=vocabulary, negatives=4))


def test_a_shard_with_no_rankings_keeps_step_with_an_empty_batch(boutique, vocabulary):
    options = {"days": "2025-02-01", "vocabulary": vocabulary, "negatives": 2, "equal_batches": True}
    [empty], [full] = (list(ranking_batches(boutique.root, shard=(index, 99), **options)) for index in (0, 98))
    assert rankings([empty]) == []
    assert {name: values.dtype for name, values in empty.items()} == {n: values.dtype for n, values in full.items()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives": 1}, "drawn from a vocabulary"),
        ({"negatives": -1}, "at least 0"),
        ({"negatives": 2, "vocabulary": Vocabulary([5], [1])}, "only 1 item"),
        ({"negatives": 2, "vocabulary": np.arange(9)}, "must be a Vocabulary"),
    ],
)
def test_bad_negatives_raise_at_the_call(boutique, options, message):
    with pytest.raises(UsageError, match=message):
        ranking_batches(boutique.root, **options)


def test_a_snapshot_keeps_its_fields_and_columns_when_the_settings_drop_them(boutique, expected, tmp_path):
    shop = Shop(shutil.copytree(boutique.root, tmp_path / "copy"))
    make_snapshot(shop.home, "v1", date.min, date.max)
    shop.configure(item_ids="text")
    shutil.rmtree(shop.home.warehouse)
    assert rankings(ranking_batches(shop.root, snapshot="v1")) == expected
    assert next(batches(shop.root, snapshot="v1", vocabulary=Vocabulary([0], [1])))["item_id"][0] == 2


def as_lists(stream):
    return [{name: listed(values) for name, values in batch.items()} for batch in stream]


@pytest.fixture(scope="module")
def on_read(boutique, tmp_path_factory):
    shop = Shop(shutil.copytree(boutique.root, tmp_path_factory.mktemp("on_read") / "home"))
    configure(shop, cutoff="ranking", histories="on_read")
    assert set(shop.load().built) == {"enriched_impressions"}
    return shop


def test_on_read_gives_the_same_batches_and_views_with_no_history_on_disk(boutique, on_read, vocabulary):
    for loader, options in (
        (batches, {"shard": (1, 2)}),
        (ranking_batches, {"vocabulary": vocabulary, "negatives": 2}),
    ):
        same = [as_lists(loader(shop.root, shuffle=True, batch_size=7, **options)) for shop in (boutique, on_read)]
        assert same[0] == same[1]
    for query in ("from enriched_impressions order by all", "from training_examples order by all"):
        assert boutique.rows(query) == on_read.rows(query)
        assert boutique.rows(f"describe {query}") == on_read.rows(f"describe {query}")
    assert not any(
        "actions" in pq.read_schema(file).names
        for file in on_read.home.output("enriched_impressions").rglob("*.parquet")
    )
    assert explain(on_read.plan, 0, date(2025, 2, 2)) == explain(boutique.plan, 0, date(2025, 2, 2))


@pytest.mark.parametrize("length", [2, 40])
def test_another_history_length_equals_a_rebuild_with_it(boutique, on_read, tmp_path, length):
    rebuilt = Shop(shutil.copytree(boutique.root, tmp_path / "home"))
    configure(rebuilt, cutoff="ranking", past_actions_count=length)
    rebuilt.load()
    for loader, shop in product((batches, ranking_batches), [on_read, boutique][: 1 + (length < LENGTH)]):
        assert as_lists(loader(shop.root, history_length=length)) == as_lists(loader(rebuilt.root))


def test_a_length_that_cannot_be_given_says_what_to_do(boutique, on_read):
    for shop, length, message in (
        (boutique, 7, 'histories = "on_read"'),
        (on_read, 10_001, "at most 10,000"),
        (on_read, 0, "at least 1"),
    ):
        with pytest.raises(UsageError, match=message):
            batches(shop.root, history_length=length)


@pytest.mark.parametrize("loader", [batches, ranking_batches])
@pytest.mark.parametrize("options", [{}, {"shuffle": True, "shard": (1, 3), "equal_batches": True}])
def test_skip_goes_on_at_the_very_batch_and_reads_no_earlier_pool(boutique, monkeypatch, loader, options):
    monkeypatch.setattr(pools, "POOL_BYTES", 3000)
    reads, read = [], Day.rows
    monkeypatch.setattr(Day, "rows", lambda day, places: reads.append(places) or read(day, places))
    whole = as_lists(loader(boutique.root, batch_size=4, **options))
    counts = [len(reads)]
    for skip in (1, len(whole) // 2, len(whole) // 2 + 1, len(whole) - 1, len(whole)):
        reads.clear()
        assert as_lists(loader(boutique.root, batch_size=4, skip=skip, **options)) == whole[skip:]
        counts.append(len(reads))
    assert counts[-1] == 0 and counts[-2] < counts[0] / 2
    with pytest.raises(UsageError, match=f"only {len(whole)} batches"):
        loader(boutique.root, batch_size=4, skip=len(whole) + 1, **options)
