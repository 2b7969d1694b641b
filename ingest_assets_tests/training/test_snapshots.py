import errno
import hashlib
import json
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from ingest_assets.build.snapshot import make_snapshot
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.training import IncompleteDayWarning, StaleDayError, batches
from ingest_assets_tests.training.stock import DAYS, deliver_late_file, examples

KILLED = """
import os, sys
from datetime import date
from ingest_assets.build import snapshot as snapshots
from ingest_assets.storage.home import Home
snapshots.flush = lambda *paths: os._exit(9)
snapshots.make_snapshot(Home.open(sys.argv[1]), "v1", date.min, date.max)
"""


def freeze(shop, name="v1", first=date.min, last=date.max):
    return make_snapshot(shop.home, name, first, last)


def test_a_snapshot_outlives_late_files_settings_the_warehouse_and_a_move(shop, tmp_path):
    before = examples(batches(shop.root, shuffle=True))
    assert freeze(shop).startswith("Froze 2 days (2025-01-03 to 2025-01-04) with 120 rankings")
    assert {file.stat().st_nlink for file in shop.home.snapshots.rglob("*.parquet")} >= {2}
    deliver_late_file(shop)
    shop.configure(past_actions_count=5)
    shop.load()
    assert examples(batches(shop.root, shuffle=True)) != before
    shutil.rmtree(shop.home.warehouse)
    moved = shop.root.rename(tmp_path / "moved")
    assert examples(batches(moved, snapshot="v1", shuffle=True)) == before
    assert examples(batches(moved, snapshot="v1", shuffle=True, days=DAYS[1])) == before[306:]


def test_the_manifest_has_inputs_settings_and_incomplete_days_but_no_secrets(shop):
    shop.put_rankings("impressions/b.csv", ("2025-01-09", "b", 1, [5]))
    shop.load()
    shop.configure(past_actions_count=3, audit_url="postgresql://me:hunter2@127.0.0.1/audit")
    assert freeze(shop, first=date(2025, 1, 5)).endswith("incomplete: 2025-01-09")
    text = (shop.home.snapshots / "v1" / "snapshot.json").read_text()
    manifest = json.loads(text)
    assert manifest["inputs"] == [
        {"path": path, "md5": hashlib.md5((shop.inbox / path).read_bytes()).hexdigest()}
        for path in ("events/a.csv", "impressions/b.csv")
    ]
    assert {day: facts["complete"] for day, facts in manifest["days"].items()} == {"2025-01-09": False}
    assert manifest["settings"]["past_actions_count"] == 3
    assert "hunter2" not in text
    with pytest.warns(IncompleteDayWarning, match="2025-01-09"):
        batches(shop.root, snapshot="v1")


@pytest.mark.parametrize("name", ["", "..", "../out", "a/b", "/tmp/x", ".hidden", "a\n", "x" * 300])
def test_unsafe_names_are_refused(stocked, name):
    with pytest.raises(UsageError, match="can't name a snapshot"):
        freeze(stocked, name)


def test_a_taken_name_no_days_and_stale_days_are_refused(shop):
    freeze(shop)
    with pytest.raises(UsageError, match="exists already"):
        freeze(shop)
    with pytest.raises(UsageError, match="no enriched days to freeze; choose from 2025-01-03"):
        freeze(shop, "v2", last=date(2025, 1, 2))
    shop.configure(past_actions_count=4)
    with pytest.raises(StaleDayError, match="2025-01-03 to 2025-01-04"):
        freeze(shop, "v2")
    assert [folder.name for folder in shop.home.snapshots.iterdir()] == ["v1"]


def test_a_kill_leaves_nothing_once_another_writer_has_run(shop):
    assert subprocess.run([sys.executable, "-c", KILLED, shop.root], check=False).returncode == 9
    assert list(shop.home.snapshots.iterdir()) == []
    shop.load()
    assert not shop.home.staging.exists()


def test_a_warehouse_on_another_file_system_is_copied(shop, monkeypatch):
    rename = Path.rename

    def within_a_file_system(source, target):
        if source.is_relative_to(shop.home.warehouse):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", within_a_file_system)
    (shop.home.snapshots / ".partial" / "left by a kill").mkdir(parents=True)
    freeze(shop)
    assert [folder.name for folder in shop.home.snapshots.iterdir()] == ["v1"]
    assert examples(batches(shop.root, snapshot="v1")) == examples(batches(shop.root))


def test_a_damaged_or_newer_snapshot_raises_at_the_call(shop):
    freeze(shop)
    folder = shop.home.snapshots / "v1"
    next(folder.rglob("*.parquet")).unlink()
    with pytest.raises(IngestError, match=r"snapshot v1: is damaged.*\.parquet.*restore it"):
        batches(shop.root, snapshot="v1")
    for text, message in (("{", "damaged"), ('{"format_version": 99}', "upgrade")):
        (folder / "snapshot.json").write_text(text)
        with pytest.raises(IngestError, match=message):
            batches(shop.root, snapshot="v1")
