"""Every input of a ranker equals the brute force's, in the views, in both loaders and in serving."""

import os
from datetime import date
from itertools import pairwise

import pytest

from ingest_assets.examples.explanation import explain_item
from ingest_assets.serving import Histories
from ingest_assets.training import Vocabulary, batches, ranking_batches
from ingest_assets_tests.examples.market import FEATURES, LABELS, Market, as_arrays, assert_equal, at, examples_in
from ingest_assets_tests.oracle import Event
from ingest_assets_tests.shop import Shop

pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
SETTINGS = [
    {},
    {"cutoff": "ranking", "zero_actions_padding": False},
    {"cutoff": "ranking", "cutoff_delay_seconds": 600, "day_time_zone": "America/New_York", "actions_lookback_days": 9},
    {"cutoff": "ranking", "impressions_from": "sessions", "session_gap_minutes": 30},
    {"day_time_zone": "America/New_York", "impressions_from": "sessions", "more_settings": {"histories": "on_read"}},
    {"cutoff": "ranking", "history_fields": ("action_time", "price"), "more_settings": {"histories": "on_read"}},
]


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(n, marks=[pytest.mark.slow] * (n > 1))
        for n in range(int(os.environ.get("EXAMPLES", len(SETTINGS))))
    ],
)
def test_every_input_equals_the_oracles(shop, seed, monkeypatch):
    monkeypatch.setattr("ingest_assets.inputs.features.ROWS_AT_ONCE", 8)
    monkeypatch.setattr("ingest_assets.attributes.changes.ROWS_AT_ONCE", 8)
    monkeypatch.setattr("ingest_assets.attributes.changes.ONE_ID_IN", 1)
    monkeypatch.setattr("ingest_assets.examples.feature_days.VALUES_IN_A_UNIT", 600)
    market = Market.random(seed, **SETTINGS[seed % len(SETTINGS)])
    market.stock(shop)
    oracle = market.oracle
    oracle.base.assert_matches(shop)
    expected = oracle.examples()
    names = list(next(iter(expected.values())))
    joined = "example_labels inner join example_features using (dt, customer_id, ranking_id, position)"
    assert_equal(examples_in(shop, names, joined), expected)

    enriched = {(row[0], row[2], row[1]) for row in oracle.base.enriched()}
    expected = {key: values for key, values in expected.items() if key[:3] in enriched}
    assert_equal(examples_in(shop, names), expected)
    for labels in (None, ["clicked"]):
        assert_loaded(shop, expected, labels)
    assert_sampled_and_served(shop, oracle)
    assert_explained(shop, oracle, expected)


def assert_loaded(shop, expected, labels):
    waited_for = [f"label_{name}" for name in labels or LABELS]
    closed = {
        key: as_arrays({name: value for name, value in values.items() if name in waited_for or "label_" not in name})
        for key, values in expected.items()
        if None not in map(values.get, waited_for)
    }
    assert closed
    loaded, names = {}, list(next(iter(closed.values())))
    for batch in batches(shop.root, labels=labels, batch_size=5, shuffle=True):
        keys = zip(*(batch[name].tolist() for name in ("dt", "customer_id", "ranking_id", "position")), strict=True)
        loaded |= {key: at(batch, index, names) for index, key in enumerate(keys)}
        assert [name for name in batch if name.startswith("label_")] == waited_for
    assert_equal(loaded, closed)


def assert_sampled_and_served(shop, oracle):
    vocabulary = Vocabulary([1, 2, 3, 2**53 + 1, 99], [1] * 5)
    rankings, histories = {(r.day, r.customer, r.id): r for r in oracle.rankings}, Histories(shop.root, vocabulary)
    for batch in ranking_batches(shop.root, labels=["clicked"], vocabulary=vocabulary, negatives=1):
        assert not batch["label_clicked"][batch["is_sampled"]].any()
        for number, (start, stop) in enumerate(pairwise(batch["item_offsets"])):
            ranking = rankings[batch["dt"][number].item(), batch["customer_id"][number], batch["ranking_id"][number]]
            items = vocabulary.decode(batch["item_id"][start:stop]).tolist()
            if ranking.shown_at and oracle.base.day(Event(ranking.shown_at, "", None, None)) != ranking.day:
                continue  # a server takes the day from the time
            served = histories.ranking(ranking.customer, items, ranking.shown_at or ranking.day)
            first, last = batch["action_offsets"][number : number + 2]
            assert served["actions"].tolist() == batch["actions"][first:last].tolist()
            for place, item in enumerate(items):
                expected = as_arrays(oracle.inputs(ranking, item))
                assert at(batch, start + place, expected) == at(served, place, expected) == pytest.approx(expected)


def assert_explained(shop, oracle, expected):
    ranking = max(
        (r for r in oracle.rankings if r.customer == 7), key=lambda each: (each.day < date(2024, 3, 10), each)
    )
    item, values = ranking.items[0][0], oracle.examples()[ranking.day, 7, ranking.id, 1]
    evidence = explain_item(shop.plan, 7, item, ranking.day, ranking.shown_at)
    own = [row for row in evidence if row.ranking_id in (None, ranking.id)]
    assert {row.name: None if row.value == "open" else row.value for row in own} == pytest.approx(values)
    for name, keys in FEATURES.items():
        for column in (f"{name}_{window}" for window in keys.get("windows", ["all"]) if "aggregate" not in keys):
            assert sum(row.name == column and bool(row.path) for row in own) == values[column]
    for row in (row for row in own if row.path):
        assert (
            str(row.item_id or 7 if "tier" in row.name else row.item_id or item)
            in (shop.inbox / row.path).read_text().splitlines()[row.line - 1]
        )


@pytest.mark.slow
@pytest.mark.parametrize("cutoff", ["day", "ranking"])
def test_no_input_changes_when_all_that_follows_the_cut_off_is_deleted(shop, tmp_path, cutoff):
    market = Market.random(99, cutoff=cutoff, history_fields=("price", "item_category"))
    market.stock(shop)
    columns = "* exclude (label_bought, label_clicked)"
    ranking = max(
        market.oracle.rankings,
        key=lambda each: (each.customer == 7, each.day == date(2024, 3, 9), each.shown_at is not None),
    )
    query = f"select {columns} from training_examples where ranking_id = '{ranking.id}' order by position"
    earlier = market.until(market.oracle.base.cutoff_of(ranking.day, ranking.shown_at))
    assert all(len(earlier.files[path]) < len(market.files[path]) for path in ("events/a.csv", "products/changes.csv"))
    assert earlier.stock(Shop(tmp_path / "earlier")).rows(query) == shop.rows(query) != []
