"""A `dt=` folder that Spark writes again."""

import os
import shutil

import pytest

from ingest_assets.landing.ledger import Ledger
from ingest_assets_tests.events.rows import view

FOLDER = "events/dt=2024-01-01"


def put(shop, name, item):
    shop.put_events(f"{FOLDER}/part-{name}.csv", view(1, item))


def succeed(shop, time, folder=FOLDER):
    os.utime(shop.put(f"{folder}/_SUCCESS"), (time, time))


@pytest.fixture
def emptied(shop):
    shop.configure(late_rows="hold")
    put(shop, "old-0", 1)
    put(shop, "old-1", 2)
    succeed(shop, 1)
    shop.load()
    shutil.rmtree(shop.inbox / FOLDER)
    return shop


@pytest.mark.parametrize("folder", [FOLDER, "events"])
@pytest.mark.parametrize("first", [3, 1], ids=["all new", "one part as before"])
def test_new_parts_replace_the_old(emptied, folder, first):
    put(emptied, "new-0", first)
    put(emptied, "new-1", 4)
    succeed(emptied, 2, folder)
    emptied.load()
    assert emptied.items() == [first, 4]
    assert emptied.statuses() == {f"{FOLDER}/part-new-{n}.csv": "loaded" for n in (0, 1)}


def test_the_old_parts_stay_until_there_is_a_new_marker(emptied):
    put(emptied, "new-0", 3)
    emptied.load()
    assert emptied.items() == [1, 2]
    succeed(emptied, 2)
    emptied.load()
    assert emptied.items() == [3]


def test_a_refused_new_part_keeps_the_old_delivery_whole(emptied):
    for name, item in (("new-0", 1), ("new-1", 4), ("new-2", "x")):
        put(emptied, name, item)
    succeed(emptied, 2)
    assert emptied.run().failed
    assert emptied.items() == [1, 2]
    assert emptied.statuses()[f"{FOLDER}/part-new-1.csv"] == "waiting"
    put(emptied, "new-2", 5)
    emptied.load()
    assert emptied.items() == [1, 4, 5]


def test_a_crash_never_leaves_both_deliveries_loaded(emptied, monkeypatch):
    def save_and_crash(ledger, files=(), forget=(), attempts=(), documents=()):
        save(ledger, files, forget, attempts, documents)
        if attempts:
            raise KeyboardInterrupt

    save = Ledger.save
    emptied.configure()
    put(emptied, "new-0", 3)
    succeed(emptied, 2)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Ledger, "save", save_and_crash)
        emptied.run()
    emptied.load()
    assert emptied.items() == [3]


def test_a_folder_that_kept_a_part_was_not_rewritten(shop):
    for item in (1, 2):
        put(shop, item, item)
        succeed(shop, item, "events")
        shop.load()
    (shop.inbox / FOLDER / "part-1.csv").unlink()
    succeed(shop, 3, "events")
    shop.load()
    assert shop.items() == [1, 2]


@pytest.mark.parametrize(("name", "folder"), [("part-0", "."), ("late", "events")])
def test_another_jobs_marker_replaces_nothing(emptied, name, folder):
    emptied.configure()
    emptied.put_events(f"{FOLDER}/{name}.csv", view(1, 3))
    succeed(emptied, 2, folder)
    emptied.load()
    assert emptied.items() == [1, 2, 3]
