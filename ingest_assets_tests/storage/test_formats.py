"""Homes stored by earlier releases. Never regenerate one: add a new folder for a new format version."""

import shutil
from pathlib import Path

import pytest

from ingest_assets.errors import UsageError
from ingest_assets.storage.home import FORMAT_VERSION
from ingest_assets.training import batches
from ingest_assets_tests.shop import Shop

FROZEN = Path(__file__).parents[1] / "frozen_homes"
LARGE = 2**53 + 1


@pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
def test_a_home_of_format_1_opens_whole_with_no_inbox_or_warehouse(tmp_path):
    shop = Shop(shutil.copytree(FROZEN / "format_1", tmp_path / "home"))
    shop.load()
    assert shop.histories() == {"R1": [LARGE, 1, 3]}
    assert shop.rows("from fish") == [("Cod", 2020)]
    assert shop.rows("select path, line from rejects order by all") == [
        ("events/a.csv", 3),
        ("events/a.csv", 5),
        ("events/late.csv", 2),
    ]
    assert len(shop.plan.ledger.attempts()) == 8
    assert shop.column("select product_id from raw_events where dataset = 'add_to_carts' order by _line") == [
        "5",
        "007",
    ]
    [batch] = batches(shop.root, snapshot="january")
    assert batch["actions"].tolist() == [[LARGE, 1, 3, 0]] * 2

    shop.configure(late_rows="restate")
    shop.load(("reload", "events/wrong.csv"))
    assert shop.histories() == {"R1": [66, LARGE, 4, 1, 3]}


def test_a_home_of_format_2_opens_whole_and_keeps_out_what_it_erased(tmp_path):
    shop = Shop(shutil.copytree(FROZEN / "format_2", tmp_path / "home"))
    shop.load()
    assert (shop.histories(), shop.rows("from members")) == ({"R1": [1, 4]}, [("ann", 10)])
    assert shop.rows("select path, rows_appended, rows_skipped, rows_erased, rows_expired from files") == [
        ("events/a.csv", 1, 1, 1, 0),
        ("impressions/a.csv", 1, 0, 1, 0),
        ("log/a.jsonl", 1, 1, 1, 1),
        ("members/a.csv", 1, 0, 1, 0),
    ]
    [batch] = batches(shop.root, snapshot="january")
    assert batch["actions"].tolist() == [[1, 4, 0, 0]]

    shop.put_events("events/b.csv", "2025-01-09,view,6,bo", "2024-12-31,view,7,ann", "2025-01-09,view,8,cy")
    shop.load()
    assert shop.items() == [1, 4, 8]


def test_a_home_of_format_3_opens_whole_with_its_labels_attributes_and_retractions(tmp_path):
    shop = Shop(shutil.copytree(FROZEN / "format_3", tmp_path / "home"))
    shop.load()
    assert shop.statuses() == {
        "events/a.csv": "loaded",
        "events/wrong.csv": "retracted",
        "impressions/a.csv": "loaded",
        "products/2025-01-01.jsonl": "loaded",
    }
    columns = ("item_id", "label_bought", "item_price", "seen_all")
    expected = [(1, True, 2.5, 1), (2, False, 4, 0)]
    assert shop.rows(f"select {', '.join(columns)} from training_examples order by position") == expected
    [batch] = batches(shop.root, snapshot="january")
    assert list(zip(*(batch[name].tolist() for name in columns), strict=True)) == expected
    shop.put_events("events/b.csv", "2025-01-03 12:00,view,5,8")
    shop.load()
    assert shop.items() == [1, 1, 3]


def test_every_format_has_a_frozen_home():
    assert {folder.name for folder in FROZEN.iterdir()} == {f"format_{n + 1}" for n in range(FORMAT_VERSION)}


def test_a_newer_format_is_refused_and_left_alone(shop):
    shop.load()
    (marker := shop.home.state / "format_version").write_text(f"{FORMAT_VERSION + 1}\n")
    with pytest.raises(UsageError, match="upgrade ingest-assets"):
        shop.run()
    assert marker.read_text() == f"{FORMAT_VERSION + 1}\n"


@pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")
def test_a_home_of_format_1_is_migrated_and_can_be_erased_from(tmp_path):
    shop = Shop(shutil.copytree(FROZEN / "format_1", tmp_path / "home"))
    (shop.home.state / "dagster").mkdir()
    shop.configure(first_day="2025-01-01")
    shop.forget(7)
    assert (shop.home.state / "format_version").read_text() == f"{FORMAT_VERSION}\n"
    assert shop.rows("select distinct user_id from clean_events") == [(99,)]
    assert (shop.histories(), list(batches(shop.root, snapshot="january"))) == ({}, [])
    assert shop.home.previews_mark.exists()
