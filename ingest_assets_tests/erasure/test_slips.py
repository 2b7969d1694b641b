"""Slips around an erasure, none of which may erase the wrong customer or leave the right one."""

import shutil
import threading
import time
from datetime import date

import pytest

from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.landing.repair import repair_ledger
from ingest_assets.training import batches
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.shop import EVENTS

pytestmark = pytest.mark.filterwarnings("ignore::ingest_assets.training.IncompleteDayWarning")

GONE = 987654321987
MISTYPED = "[datasets.events]\ncolumns = { user_id = 'shop_id' }\n"
REQUESTS = "[datasets.requests]\nkind = 'erasures'\n"


@pytest.fixture
def mistyped(shop):
    """Customer 5 is erased, and then a slip calls shop 5 a customer. No file is left in the inbox."""
    header = f"{EVENTS},shop_id"
    shop.put(
        "events/a.csv",
        header,
        "2025-01-01 10:00,view,1,5,9",
        "2025-01-01 10:00,view,2,7,5",
        "2025-01-01 10:00,view,3,8,9",
    )
    shop.load()
    shop.forget(5)
    shop.configure(MISTYPED)
    shop.put("events/b.csv", header, "2025-01-02 10:00,view,4,7,5", "2025-01-02 10:00,view,5,5,9")
    shop.load()
    shutil.rmtree(shop.inbox / "events")
    return shop


def test_rows_that_match_only_under_changed_settings_are_hidden_and_come_back(mistyped):
    assert mistyped.items() == [3, 5] == mistyped.column("select product_id::int from raw_events order by 1")
    status = mistyped.command("status", "--check")
    assert status.returncode == 1 and "2 rows in events/a.csv, events/b.csv match" in status.stdout
    mistyped.plan.ledger.file.unlink()
    repair_ledger(mistyped.home)
    mistyped.configure()
    mistyped.load()
    assert mistyped.items() == [2, 3, 4]
    assert mistyped.column("select rows_erased from files order by path") == [1, 1]
    assert len(mistyped.copies()) == 2 and "hidden" not in mistyped.warnings()


def test_a_forget_confirms_them_and_a_file_of_erasures_does_not(mistyped):
    mistyped.configure(MISTYPED + REQUESTS)
    mistyped.put("requests/a.csv", "customer_id", "1234")
    mistyped.load()
    assert "are hidden" in mistyped.warnings()
    mistyped.forget(5)
    assert "are hidden" not in mistyped.warnings()
    mistyped.configure(REQUESTS)
    mistyped.load()
    assert mistyped.items() == [3]


def test_a_run_waits_for_a_file_of_erasures_to_be_still(shop):
    shop.put_events("events/a.csv", "2025-01-01 10:00,view,1,55", "2025-01-01 10:00,view,2,5512")
    shop.load()
    shop.configure(REQUESTS, settle_seconds=2)
    (file := shop.put("requests/a.csv")).write_text("customer_id\n55")
    writer = threading.Thread(target=lambda: time.sleep(0.7) or file.write_text("customer_id\n5512\n"))
    writer.start()
    shop.load()
    writer.join()
    assert shop.items() == [1]


def customers_in(shop, snapshot):
    return sorted(customer for batch in batches(shop.root, snapshot=snapshot) for customer in batch["customer_id"])


def test_a_snapshot_from_a_backup_is_never_served_with_an_erased_customer(shop, tmp_path):
    shop.put_rankings("impressions/a.csv", ("2025-01-02", "a", 7, [1]), ("2025-01-02", "b", GONE, [1]))
    shop.load()
    make_snapshot(shop.home, "first", date.min, date.max)
    shutil.copytree(shop.home.snapshots, tmp_path / "backup")
    shop.forget(GONE)
    shutil.rmtree(shop.home.snapshots)
    shutil.copytree(tmp_path / "backup", shop.home.snapshots)
    assert customers_in(shop, "first") == [7]
    shop.load()
    assert (customers_in(shop, "first"), places_holding(shop.root, GONE)) == ([7], [])


@pytest.mark.parametrize(("column", "members"), [("User ID", [7]), ("", [7, GONE])])
def test_a_table_that_seems_to_hold_customers_keeps_the_request_open(shop, column, members):
    shop.put("members/README.md", "## Schema", "- User ID (integer): Who", "- points (integer): How many")
    shop.put("members/a.csv", "User ID,points", "7,1", f"{GONE},2")
    shop.load()
    shop.forget(GONE, run=False)
    [error] = shop.run().errors
    assert 'set customer_column = "User ID" in [datasets.members]' in error
    shop.configure(f"[datasets.members]\ncustomer_column = '{column}'")
    assert not shop.load().plan.ledger.is_clearing_due
    assert shop.column('select "User ID" from members order by 1') == members
    assert bool(places_holding(shop.root, GONE)) == (not column)
