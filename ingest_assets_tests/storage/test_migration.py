"""The migration runs once, and whatever stops it costs nothing."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ingest_assets.errors import IngestError
from ingest_assets.storage.home import FORMAT_VERSION
from ingest_assets_tests.shop import Shop
from ingest_assets_tests.storage.test_formats import FROZEN
from ingest_assets_tests.storage.test_survival import no_file_larger_than

KILLED_MIGRATIONS = """
import itertools, os, pathlib, shutil, sys
from ingest_assets.migration import migrate
from ingest_assets_tests.erasure.interrupted_erasure import die_at_step
from ingest_assets_tests.shop import Shop
original = pathlib.Path(sys.argv[1])
for number in itertools.count(1):
    shop = Shop(shutil.copytree(original, original.with_name(f"killed-{number:02}")))
    if not (child := os.fork()):
        die_at_step(number)
        migrate(shop.home)
        os._exit(0)
    if not os.WIFSIGNALED(os.waitpid(child, 0)[1]):
        break
"""


def everything(shop):
    shop.load()
    assert shop.home.stored_format() == FORMAT_VERSION
    views = ("raw_events", "enriched_impressions", "rejects", *shop.plan.loaded.tables)
    return shop.statuses(), [shop.rows(f"from {view} order by all") for view in views]


@pytest.fixture(params=["format_1", "format_2"])
def frozen(request, tmp_path):
    """A copy of a frozen home, and what it holds once it is migrated."""
    shop, undisturbed = (Shop(shutil.copytree(FROZEN / request.param, tmp_path / name)) for name in ("home", "other"))
    return shop, everything(undisturbed)


@pytest.mark.slow
def test_a_kill_at_any_step(frozen):
    shop, expected = frozen
    subprocess.run([sys.executable, "-c", KILLED_MIGRATIONS, shop.root], check=True)
    killed = sorted(shop.root.parent.glob("killed-*"))
    assert len(killed) > 5
    for root in killed:
        assert everything(Shop(root)) == expected


@pytest.mark.parametrize("size", [0, 6000])
def test_a_full_disk(frozen, size):
    shop, expected = frozen
    before = shop.home.stored_format()
    with no_file_larger_than(size), pytest.raises((IngestError, OSError)):
        shop.run()
    assert shop.home.stored_format() == before
    assert everything(shop) == expected


def test_a_table_that_has_the_name_of_a_view_is_renamed_and_keeps_its_rows(tmp_path):
    shop = Shop(shutil.copytree(FROZEN / "format_1", tmp_path / "home"))
    with closing(sqlite3.connect(shop.home.state / "ledger.sqlite")) as ledger, ledger:
        for table, column in (("facts", "value"), ("files", "record")):
            ledger.execute(f"""update {table} set {column} = replace({column}, '"fish"', '"item_keys"')""")
    assert [table.name for table in shop.plan.ledger.table_names] == ["item_keys"]
    shop.load()
    [table] = shop.plan.loaded.tables
    assert (shop.rows(f"from {table}"), shop.rows("from item_keys")) == ([("Cod", 2020)], [])
