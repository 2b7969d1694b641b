"""Whatever stops a run, the next one gives the right output and leaves no temporary files."""

import json
import pkgutil
import resource
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb
import pytest

from ingest_assets.errors import IngestError, UsageError
from ingest_assets.storage.partitions import MANIFEST
from ingest_assets_tests.shop import Shop


def edited_after_a_run(shop, **settings):
    shop.configure(**{"commit_retention_hours": 0, **settings})
    shop.put_events("events/a.csv", "2025-01-01,view,1,7", "2025-01-02,view,2,7")
    shop.put_events("events/b.csv", "2025-02-01,view,3,7")
    shop.put_rankings("impressions/a.csv", ("2025-02-02", "r", 7, [1]))
    shop.load()
    shop.put_events("events/a.csv", "2025-01-01,view,1,7", "2025-01-02,view,22,7")


def assert_mended(shop):
    shop.load()
    assert (shop.histories(), shop.items()) == ({"r": [3, 22, 1]}, [1, 3, 22])
    home = shop.home
    assert not home.staging.exists()
    assert len(shop.copies()) == len(list(home.typed.iterdir())) == 3
    assert all((folder / MANIFEST).exists() for folder in home.warehouse.glob("[a-z]*/dt=*"))


@pytest.mark.slow
def test_a_kill_at_each_publishing_step(shop):
    edited_after_a_run(shop)
    subprocess.run([sys.executable, "-m", "ingest_assets_tests.storage.interrupted_run", shop.root], check=True)
    killed = sorted(shop.root.parent.glob("killed-*"))
    assert len(killed) > 20
    for root in killed:
        assert_mended(Shop(root))


@contextmanager
def no_file_larger_than(size):
    """The kernel then fails writes, in Python, SQLite, DuckDB and Arrow alike, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "step",
    [
        "ingest_assets.formats.csv.Csv.copy",
        "ingest_assets.landing.ledger.Ledger.save",
        "ingest_assets.events.event_job.EventJob.write",
        "ingest_assets.history.capping.extract_day",
        "ingest_assets.history.segments.build_segment",
        "ingest_assets.history.enriched_days.enrich_slice",
        "ingest_assets.planning.plan.seal",
        "ingest_assets.build.commit.write_commit",
        "ingest_assets.catalog.database.stage_catalog",
    ],
)
def test_a_full_disk_at_each_write(shop, monkeypatch, step):
    edited_after_a_run(shop, threads=1)
    write = pkgutil.resolve_name(step)

    def write_to_full_disk(*arguments, **options):
        with no_file_larger_than(100):
            return write(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(step, write_to_full_disk)
        try:
            report = shop.run()
        except (IngestError, OSError):
            assert step.endswith(("write_commit", "stage_catalog"))
        else:
            assert report.failed
    assert "refused" not in shop.statuses().values()
    assert shop.histories() in ({}, {"r": [3, 2, 1]}, {"r": [3, 22, 1]})
    assert_mended(shop)


@pytest.mark.parametrize(
    "pattern",
    [
        "actions/*/*.parquet",
        "clean_events/*/*.parquet",
        "*/*/_manifest.json",
        "*.duckdb",
        "_data/store/*/*",
        "_commits/*",
    ],
)
def test_outputs_that_were_cut_short_are_built_again(shop, pattern):
    edited_after_a_run(shop)
    shop.load()
    for file in shop.home.warehouse.glob(pattern):
        file.write_bytes(file.read_bytes()[:20])
    assert_mended(shop)


def test_a_corrupt_json_cache_is_written_again(shop):
    edited_after_a_run(shop)
    cache = shop.home.state / "csv_hashes.json"
    cache.write_bytes(b'{"\xff')
    assert_mended(shop)
    assert sorted(entry["path"] for entry in json.loads(cache.read_text()).values()) == sorted(shop.statuses())


@pytest.mark.slow
def test_two_runs_at_once_beside_an_analyst(shop):
    edited_after_a_run(shop, commit_retention_hours=1)
    with duckdb.connect(shop.home.catalog) as analyst, ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: shop.command("run"), range(2)))
        assert [result.returncode for result in results] == [0, 0], results
        assert analyst.execute("select actions[:3] from enriched_impressions").fetchall() == [([3, 2, 1],)]
    with duckdb.connect(shop.home.catalog) as analyst:
        assert analyst.execute("select actions[:3] from enriched_impressions").fetchall() == [([3, 22, 1],)]
    assert sorted(result.stdout.startswith("Nothing to do") for result in results) == [False, True]
    shop.configure(commit_retention_hours=0)
    shop.load(force=True)
    assert_mended(shop)


def test_a_lost_ledger_never_costs_the_landed_files(shop):
    edited_after_a_run(shop)
    (shop.home.state / "ledger.sqlite").unlink()
    with pytest.raises(UsageError, match="restore it from a backup"):
        shop.run()
    assert len(shop.copies()) == 3


def test_the_backed_up_state_alone_restores_the_outputs(shop, tmp_path):
    edited_after_a_run(shop)
    shop.load()
    restored = Shop(tmp_path / "restored")
    shutil.copytree(shop.home.state, restored.root / ".ingestion_state")
    assert_mended(restored)
