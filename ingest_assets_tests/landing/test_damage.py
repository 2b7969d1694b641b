"""Damaged, lost or outdated state never costs a row."""

import hashlib
import json
import os
import shutil
from datetime import date

import pytest

from ingest_assets.build.update import updating
from ingest_assets.build.verify import verify
from ingest_assets.errors import UsageError
from ingest_assets.landing.repair import repair_ledger
from ingest_assets_tests.events.rows import view
from ingest_assets_tests.shop import Shop

A, B = "events/a.csv", "events/b.csv"
VIEWS = ("raw_events", "clean_events", "enriched_impressions", "rejects", "days", "fish")


def flip_a_byte(file, at=None):
    """Keeps the size and the mtime."""
    before, content = file.stat(), bytearray(file.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 0xFF
    file.write_bytes(content)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def copy_of(shop, path):
    return shop.home.landed / shop.plan.ledger.files[path].versions[-1].copy_name


def verified(shop):
    with updating(shop.home) as update:
        return verify(update)


def everything(shop):
    files = shop.rows("select path, status, table_name, rows_appended, rows_skipped from files order by all")
    return files, {name: shop.rows(f"from {name} order by all") for name in VIEWS}


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """A home with an emptied inbox and every sort of record, and its ledger as it was early on."""
    shop = Shop(tmp_path_factory.mktemp("eventful"))
    shop.configure('[datasets.clicks]\non_change = "append"', late_rows="hold", commit_retention_hours=0)
    shop.put_events(A, view(2, 1), "never,view,1,1")
    shop.put_events("events/moved.csv", view(3, 6))
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "1,7,2024-01-01 10:00:00")
    shop.load()
    older = (shop.home.state / "ledger.sqlite").read_bytes()
    shop.put_events(A, view(2, 2), "never,view,1,1")
    shop.put_events(B, view(1, 3), view(4, 4))
    shop.put_events("events/wrong.csv", view(5, 5))
    (shop.inbox / "events/moved.csv").rename(shop.inbox / "events/there.csv")
    shop.put("clicks/a.csv", "customer_id,item_id,click_time", "1,8,2024-01-02 11:00:00")
    shop.put("sea/fish/README.md", "## Schema", "- weight (integer): grams")
    shop.put("sea/fish/a.csv", "weight", "12")
    shop.put_rankings("impressions/a.csv", ("2024-01-06", "r", 1, [9]))
    shop.load()
    shop.load(("retract", "events/wrong.csv"))
    shutil.rmtree(shop.inbox)
    shop.load()
    assert shop.histories() == {"r": [4, 6, 8, 2, 7]}
    return shop, older


@pytest.mark.parametrize("damage", ["older", "empty", "missing", "cut", "garbage"])
def test_a_bad_ledger_stops_the_run_deletes_nothing_and_is_repaired_from_the_receipts(eventful, tmp_path, damage):
    original, older = eventful
    shop = Shop(shutil.copytree(original.root, tmp_path / "copy"))
    ledger = shop.home.state / "ledger.sqlite"
    contents = {"older": older, "empty": b"", "cut": ledger.read_bytes()[:5000], "garbage": b"x" * 9000}
    ledger.write_bytes(contents[damage]) if damage in contents else ledger.unlink()
    copies = {copy: copy.read_bytes() for copy in shop.copies()}
    with pytest.raises(UsageError, match="restore it from a backup, or let `ingest-assets repair`"):
        shop.run()
    repair_ledger(shop.home)
    shutil.rmtree(shop.home.warehouse)
    shop.load()
    assert {copy: copy.read_bytes() for copy in shop.copies()} == copies
    assert everything(shop) == everything(original)
    shop.load(("reload", "events/wrong.csv"))
    assert 5 in shop.items()


def test_a_receipt_names_its_path_hash_and_dataset(shop):
    file = shop.put_events(A, view(1, 1))
    shop.load()
    file = file.rename(shop.inbox / B)
    shop.load()
    [holder] = json.loads(shop.copies()[0].with_suffix(".json").read_text())["holders"]
    assert (holder["path"], holder["md5"], holder["dataset"]) == (
        B,
        hashlib.md5(file.read_bytes()).hexdigest(),
        "events",
    )


def test_a_copy_without_a_receipt_is_never_guessed_at(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    shutil.copyfile(shop.copies()[0], shop.home.landed / "stranger.parquet")
    with pytest.raises(UsageError, match=r"stranger\.parquet it doesn't know"):
        shop.run()
    with pytest.raises(UsageError, match=r"no receipt says what is in stranger\.parquet"):
        repair_ledger(shop.home)
    assert len(shop.copies()) == 2


@pytest.mark.parametrize("at", [None, -6], ids=["a page", "the footer"])
@pytest.mark.parametrize("then", ["nothing", "new settings", "no warehouse", "a move"])
def test_a_damaged_copy_is_read_again_and_its_file_is_not_blamed(shop, then, at):
    file = shop.put_events(A, *(view(1, item) for item in range(200)))
    shop.load()
    flip_a_byte(shop.copies()[0], at)
    if then == "new settings":
        shop.configure(day_time_zone="Europe/Berlin")
    elif then == "no warehouse":
        shutil.rmtree(shop.home.warehouse)
    elif then == "a move":
        file.rename(shop.inbox / B)
    shop.load()
    assert (shop.items(), list(shop.statuses().values())) == (list(range(200)), ["loaded"])
    assert shop.column("select product_id::int from raw_events order by 1") == list(range(200))
    assert len(list(shop.home.set_aside.iterdir())) == 1


def test_a_damaged_copy_whose_file_is_gone_is_named_and_stops_no_other_file(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    (shop.inbox / A).unlink()
    flip_a_byte(shop.copies()[0])
    shop.put_events(B, view(1, 2))
    [error] = shop.run().errors
    assert error.startswith(f"{A}: its landed copy") and "was damaged; restore it" in error
    assert shop.items() == [1, 2]


@pytest.fixture(scope="module")
def two_months(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("two_months"))
    shop.put_events(A, view(1, 1), view(2, 2), "2024-02-01,view,3,1")
    shop.put_rankings("impressions/a.csv", ("2024-02-02", "r", 1, [9]))
    shop.put("fish/README.md", "## Schema", "- weight (integer): grams")
    shop.put("fish/a.csv", "weight", "12")
    shop.load()
    return shop.root


@pytest.mark.parametrize(
    ("pattern", "stale"),
    [
        ("warehouse/_data/store/*2024-01-02/tails.bin", [2]),
        ("warehouse/_data/actions/*dt=2024-02-01/*.parquet", [1, 2]),
        ("warehouse/_data/enriched_impressions/*/*.parquet", [2]),
        ("warehouse/enriched_impressions/*/*.parquet", []),
        ("warehouse/_typed/*/dt=2024-02-02/*.parquet", [2]),
        ("warehouse/readme_tables/fish/*.parquet", []),
        (".ingestion_state/landed/*.parquet", []),
    ],
)
def test_verify_finds_one_flipped_byte_and_the_next_run_mends_it(two_months, tmp_path, pattern, stale):
    shop = Shop(shutil.copytree(two_months, tmp_path / "copy"))
    assert verified(shop).damaged == []
    flip_a_byte(next(shop.root.glob(pattern)), -1)
    assert len(verified(shop).damaged) == 1
    assert sorted(day.day for day in shop.plan.stale_days) == stale
    shop.load()
    assert (shop.histories(), shop.column("from fish"), verified(shop).damaged) == ({"r": [3, 2, 1]}, [12], [])


@pytest.mark.parametrize("first", [date.min, date(2024, 2, 2)])
def test_force_mends_a_damaged_segment(two_months, tmp_path, first):
    shop = Shop(shutil.copytree(two_months, tmp_path / "copy"))
    flip_a_byte(next(shop.home.data.glob("store/*2024-01-02/tails.bin")), -1)
    shop.load(first=first, force=True)
    assert (shop.histories(), verified(shop).damaged) == ({"r": [3, 2, 1]}, [])
