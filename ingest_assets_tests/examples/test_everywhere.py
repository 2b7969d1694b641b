"""Labels, attributes and features under erasure, in snapshots, in published tables, and under their checks."""

import shutil
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from deltalake import DeltaTable

from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.errors import StaleDayError, UsageError
from ingest_assets.examples import labelling
from ingest_assets.inputs.reader import Inputs
from ingest_assets.training import Vocabulary, ranking_batches
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.examples import market as markets
from ingest_assets_tests.examples.market import FEATURES, Market, assert_equal, examples_in
from ingest_assets_tests.shop import Shop

pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
GONE = 5_987_654_321
SAMPLED = {"vocabulary": Vocabulary([1, 2, 3, 98, 99], [1] * 5), "negatives": 1}


@pytest.fixture(scope="module")
def market():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markets, "CUSTOMERS", [GONE, GONE + 1])
        return Market.random(5, cutoff="ranking")


@pytest.fixture(scope="module")
def stocked(market, tmp_path_factory):
    return market.stock(Shop(tmp_path_factory.mktemp("market")))


@pytest.fixture
def shop(stocked, tmp_path):
    return Shop(shutil.copytree(stocked.root, tmp_path / "home"))


def rankings(home, **options):
    """Each by itself, as text."""
    each = ranking_batches(home, batch_size=1, labels=["clicked"], **options)
    return [(batch["customer_id"][0], {name: str(values.tolist()) for name, values in batch.items()}) for batch in each]


@pytest.mark.parametrize("histories", ["stored", "on_read"])
def test_a_snapshot_gives_the_same_without_its_home_and_an_erasure_reaches_all_of_it(shop, market, histories):
    market.configure(shop, histories=histories)
    shop.load()
    before = rankings(shop.root, **SAMPLED)
    make_snapshot(shop.home, "v1", date.min, date.max)
    shop.forget(GONE)
    assert places_holding(shop.root, GONE) == []
    assert not any(np.int64(GONE).tobytes() in file.read_bytes() for file in shop.root.rglob("*.bin"))

    def is_kept(row):
        return (row.customer if hasattr(row, "customer") else row.id) != GONE

    expected = replace(
        market, files={path: tuple(filter(is_kept, rows)) for path, rows in market.files.items()}
    ).oracle.examples()
    assert_equal(examples_in(shop, list(next(iter(expected.values())))), expected)
    shop.configure()
    shutil.rmtree(shop.home.warehouse)
    assert rankings(shop.root, snapshot="v1", **SAMPLED) == [each for each in before if each[0] != GONE] != before


def test_published_tables_have_them_and_give_the_same_batches(shop, market):
    market.configure(shop, publish_url="out")
    assert not shop.load().warnings
    assert rankings(shop.root / "out") == rankings(shop.root)
    for name in ("example_labels", "example_features"):
        published = DeltaTable(shop.root / "out" / name).to_pyarrow_table().to_pylist()
        assert sorted((tuple(row.values()) for row in published), key=str) == sorted(shop.rows(f"from {name}"), key=str)
    with pytest.raises(UsageError, match="only the home or a snapshot"):
        rankings(shop.root / "out", **SAMPLED)
    market.configure(shop, publish_url="out", histories="on_read")
    with pytest.raises(UsageError, match='needs histories = "stored"'):
        shop.run()


def test_expiry_removes_their_days_with_the_histories_and_keeps_the_attributes_that_still_hold(shop, market):
    kept = (shop.home.today() - date(2024, 3, 1)).days
    market.configure(shop, actions_lookback_days=9, retention_days=kept)
    attributes = shop.rows("from item_attributes order by all")
    shop.expire()
    days = [
        shop.column(f"select distinct dt from {view} order by 1")
        for view in ("example_labels", "example_features", "enriched_impressions")
    ]
    assert days[0] == days[1] == days[2] and days[0][0] == date(2024, 3, 10)
    assert shop.rows("from item_attributes order by all") == attributes


def test_an_edit_of_a_feature_is_refused_by_the_loaders_until_it_is_built(shop, market):
    market.configure(shop, features=FEATURES | {"more": {"by": "customer"}})
    with pytest.raises(StaleDayError, match="example_features is stale"):
        rankings(shop.root)
    assert set(shop.load().built) == {"example_features"}


@pytest.mark.parametrize("column", ["affinity_7d", "item_paid_all", "_place in members"])
def test_a_wrong_value_fails_the_check_and_reaches_no_reader(shop, monkeypatch, column):
    of_items = Inputs.of_items

    def wrong(*arguments):
        values = of_items(*arguments)
        return values | {column: np.zeros_like(values[column]) + (column[0] != "_") * 77}

    monkeypatch.setattr(Inputs, "of_items", wrong)
    [error] = shop.run(force=True, outputs=["example_features"]).errors
    assert "sampled values differ from plain SQL's" in error
    with pytest.raises(StaleDayError):
        rankings(shop.root)


def test_a_wrong_label_fails_the_check(shop, monkeypatch):
    statement = labelling.sql.statement
    monkeypatch.setattr(
        labelling.sql,
        "statement",
        lambda name: statement(name).replace("acted_at < window_end", "acted_at > window_end"),
    )
    assert "differ from plain SQL's" in shop.run(force=True, outputs=["example_labels"]).errors[0]
