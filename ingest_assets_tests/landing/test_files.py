"""What each thing that can happen to a file leads to."""

import hashlib
import json
import os
import zipfile

import duckdb
import pytest

from ingest_assets.errors import IngestError
from ingest_assets.events.actions_job import ActionsJob
from ingest_assets.formats.csv import Csv
from ingest_assets_tests.events.rows import view
from ingest_assets_tests.shop import EVENTS

A, B = "events/a.csv", "events/b.csv"


def outcomes(report):
    return [(attempt.path, attempt.status) for attempt in report.attempts]


def test_an_unchanged_file_is_skipped_also_when_touched(shop):
    file = shop.put_events(A, view(1, 1))
    assert outcomes(shop.load()) == [(A, "loaded")]
    os.utime(file, (1, 1))
    report = shop.load()
    assert (report.attempts, report.built, shop.items()) == ([], {}, [1])


def test_an_edit_replaces_the_rows_even_with_size_and_mtime_kept_and_so_does_a_revert(shop):
    shop.configure(commit_retention_hours=0)
    before = shop.put_events(A, view(1, 1)).stat()
    shop.load()
    for item in (2, 1):
        os.utime(shop.put_events(A, view(1, item)), ns=(before.st_atime_ns, before.st_mtime_ns))
        shop.load()
        assert shop.items() == [item]
    assert [attempt.status for attempt in shop.plan.ledger.attempts().values()] == ["loaded"] * 3
    assert len(shop.copies()) == 1


@pytest.mark.parametrize(("remedy", "items"), [("reload", [2, 3]), ("append", [1, 2, 3])])
def test_a_rolling_export_is_refused_until_a_remedy_is_chosen(shop, remedy, items):
    shop.put_events(A, view(1, 1), view(2, 2))
    shop.load()
    shop.put_events(A, view(2, 2), view(3, 3))
    assert shop.run().failed
    assert shop.items() == [1, 2]
    assert remedy in shop.message(A)
    shop.configure('[datasets.events]\non_change = "append"' if remedy == "append" else "")
    shop.load(("reload", A) if remedy == "reload" else None)
    assert (shop.items(), shop.statuses()) == (items, {A: "loaded"})


def test_a_duplicate_loads_once_while_any_path_holds_it(shop):
    for path in (A, B):
        shop.put_events(path, view(1, 1))
    assert outcomes(shop.load()) == [(A, "loaded"), (B, "duplicate")]
    assert (shop.items(), shop.statuses()) == ([1], {A: "loaded", B: "duplicate"})
    shop.put_events(A, view(1, 2))
    shop.load()
    assert (shop.items(), shop.statuses()) == ([1, 2], {A: "loaded", B: "loaded"})
    shop.load(("retract", B))
    assert shop.items() == [2]


def test_one_content_in_two_dated_folders_or_datasets_is_no_duplicate(shop):
    for folder in ("add_to_carts/dt=2024-01-01", "add_to_carts/dt=2024-01-02", "previous_orders/dt=2024-01-01"):
        shop.put(f"{folder}/a.csv", "customer_id,config_id", "1,1")
    shop.load()
    assert shop.rows("select day(dt), action_type from actions order by all") == [(1, 2), (1, 3), (2, 2)]


def test_a_move_takes_over_the_rows_and_rebuilds_nothing(shop):
    shop.configure(late_rows="hold")
    file = shop.put_events(A, view(1, 1), view(1, "x"))
    shop.load()
    file.rename(shop.inbox / B)
    assert not shop.load().built
    assert (shop.items(), shop.statuses()) == ([1, None], {B: "loaded"})
    assert shop.column("select path from rejects union select _file from raw_events") == [B]


def test_a_deleted_file_keeps_its_rows_until_retracted_and_can_be_reloaded(shop):
    file = shop.put_events(A, view(1, 1))
    shop.load()
    file.unlink()
    for change, status, items in ((None, "loaded", [1]), ("retract", "retracted", []), ("reload", "loaded", [1])):
        shop.load(change and (change, A))
        assert (shop.items(), shop.rows("select in_inbox, status from files")) == (items, [(False, status)])


def test_a_retracted_file_stays_out_until_its_content_changes(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    shop.load(("retract", A))
    shop.put_events(A, view(1, 1))
    shop.configure(day_time_zone="Europe/Berlin")
    shop.load()
    assert shop.items() == []
    shop.put_events(A, view(2, 2))
    shop.load()
    assert shop.items() == [2]


def test_each_member_of_a_zip_is_a_file(shop):
    def pack(**members):
        with zipfile.ZipFile(shop.inbox / "events.zip", "w") as archive:
            for name, item in members.items():
                archive.writestr(f"{name}.csv", f"{EVENTS}\n{view(1, item)}\n")

    pack(same=1, edited=2, gone=3)
    shop.load()
    pack(same=1, edited=4)
    assert outcomes(shop.load()) == [("events.zip/edited.csv", "loaded")]
    (shop.inbox / "events.zip").write_bytes(b"PK cut off")
    assert shop.run().failed
    assert shop.items() == [1, 3, 4]
    shop.load(("retract", "events.zip"))
    assert shop.items() == []
    pack(same=1, edited=4)
    shop.load(("reload", "events.zip"))
    shop.load(("retract", "events.zip/gone.csv"))
    assert (shop.items(), sorted(shop.statuses().values())) == ([1, 4], ["loaded", "loaded", "retracted"])


def test_changed_settings_retype_from_the_landed_copy_and_warn_where_the_file_is_needed(shop):
    for path, item in ((A, 1), (B, 2)):
        shop.put(path, f"{EVENTS},brand", f"{view(1, item)},é")
    shop.load()
    (shop.inbox / A).unlink()
    shop.configure('[datasets.events]\ntime_zone = "Europe/Berlin"\nencoding = "cp1252"')
    assert outcomes(shop.load()) == [(A, "loaded"), (B, "loaded")]
    assert shop.rows("select hour(event_time), brand from clean_events order by product_id") == [(9, "é"), (9, "ã©")]
    assert "need the file itself" in shop.message(A)
    assert shop.message(B) is None


def test_a_file_and_its_mapping_can_change_together(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    shop.put(A, EVENTS.replace("user_id", "visitor"), view(1, 2))
    shop.configure('[datasets.events]\ncolumns = { user_id = "visitor" }')
    assert outcomes(shop.load()) == [(A, "loaded")]
    assert shop.items() == [2]


def test_settings_that_refuse_a_loaded_file_lose_nothing_for_good(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    (shop.inbox / A).unlink()
    shop.configure('[datasets.events]\ncolumns = { user_id = "typo" }')
    assert shop.run().failed
    assert (shop.items(), shop.statuses()) == ([], {A: "refused"})
    shop.configure()
    shop.load()
    assert (shop.items(), shop.statuses()) == ([1], {A: "loaded"})


def test_a_read_during_which_the_file_changed_is_discarded(shop, monkeypatch):
    def land_while_written(*arguments):
        monkeypatch.undo()
        landed = Csv.copy(*arguments)
        shop.put_events(A, view(1, 1), view(1, 2))
        return landed

    shop.put_events(A, view(1, 1))
    monkeypatch.setattr(Csv, "copy", land_while_written)
    shop.load()
    assert (shop.items(), list(shop.home.landed.glob("*"))) == ([], [])
    shop.load()
    assert shop.items() == [1, 2]


def test_unfinished_and_hidden_files_are_not_data(shop):
    for name in (".a.csv", "a.csv.tmp", "a.csv.part", "~$a.csv", "_SUCCESS", "_temporary/a.csv", ".git/a.csv"):
        shop.put_events(f"events/{name}", view(1, 1))
    assert (shop.load().warnings, shop.statuses()) == ([], {})


@pytest.mark.parametrize("error", [OSError("No space left on device"), duckdb.InterruptException("Interrupted")])
def test_a_fault_of_the_machine_or_an_interruption_does_not_refuse_the_file(shop, monkeypatch, error):
    def fail(*_):
        raise error

    shop.put_events(A, view(1, 1))
    with monkeypatch.context() as patch:
        patch.setattr(ActionsJob, "write", fail)
        if isinstance(error, OSError):
            assert outcomes(shop.run()) == [(A, "failed")]
        else:
            with pytest.raises(duckdb.InterruptException):
                shop.run()
    shop.load()
    assert shop.items() == [1]


def test_the_hash_cache_is_rebuilt_if_corrupt_or_lost(shop):
    file = shop.put_events(A, view(1, 1))
    shop.load()
    cache = shop.home.state / "csv_hashes.json"
    written = json.loads(cache.read_text())
    [(md5, modified, processed_at)] = shop.rows("select md5, modified, processed_at from files")
    times = {"modified": modified.isoformat(), "processed_at": processed_at.isoformat()}
    facts = {"path": A, "size": file.stat().st_size, "table_name": "clean_events", "rows_appended": 1}
    assert written == {md5: facts | times}
    for damage in (lambda: cache.write_bytes(b'{"\xff'), cache.unlink):
        damage()
        assert not shop.load().attempts
        assert json.loads(cache.read_text()) == written


def test_a_large_file_is_hashed_while_it_lands_and_is_still_known_when_moved(shop, monkeypatch):
    monkeypatch.setattr("ingest_assets.loading.candidates.LARGE_BYTES", 1)
    file = shop.put_events(A, view(1, 1))
    shop.put("events/bad.csv", "no,such,columns", "1,2,3")
    shop.run()
    file = file.rename(shop.inbox / B)
    shop.load()
    assert shop.rows(f"select status, md5 from files where path in ('{A}', '{B}')") == [
        ("loaded", hashlib.md5(file.read_bytes()).hexdigest())
    ]
    assert (shop.items(), shop.column("select count(md5) from files")) == ([1], [2])


def test_retracting_a_file_that_was_edited_since_keeps_the_edit_out_too(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    shop.put_events(A, view(1, 2))
    shop.load(("retract", A))
    assert (shop.items(), shop.statuses()) == ([], {A: "retracted"})


@pytest.mark.parametrize(("deleted", "kept"), [(A, B), (B, A)])
def test_copying_and_then_deleting_is_a_move(shop, deleted, kept):
    for path in (A, B):
        shop.put_events(path, view(1, 1))
        shop.load()
    (shop.inbox / deleted).unlink()
    assert outcomes(shop.load()) == [(deleted, "moved")]
    assert (shop.items(), shop.statuses()) == ([1], {kept: "loaded"})
    shop.put_events(kept, view(1, 2))
    shop.load()
    assert shop.items() == [2]


@pytest.mark.parametrize(
    "rows", [[], [view(2, 2), view(3, 3), view(4, 4)]], ids=["only a header", "rolled before first_day"]
)
def test_a_rolling_export_is_refused_where_no_loaded_day_shows_it(shop, rows):
    shop.configure(first_day="2024-01-03")
    shop.put_events(A, view(1, 1), view(2, 2), view(3, 3))
    shop.load()
    shop.put_events(A, *rows)
    assert outcomes(shop.run()) == [(A, "refused")]
    shop.configure()
    shop.load()
    assert shop.items() == [1, 2, 3]


def test_correcting_a_stray_early_time_is_no_rolling_export(shop):
    shop.put_events(A, "1970-01-01 00:00:00,view,1,1", view(1, 2))
    shop.load()
    shop.put_events(A, view(1, 1), view(1, 2))
    shop.load()
    assert shop.items() == [1, 2]


def test_appended_versions_in_a_dated_folder_overlap_though_its_parts_do_not(shop):
    shop.configure('[datasets.events]\non_change = "append"')
    shop.put_events("events/dt=2024-01-01/p.csv", view(1, 1), view(1, 2))
    shop.put_events("events/dt=2024-01-01/q.csv", view(1, 2))
    shop.load()
    shop.put_events("events/dt=2024-01-01/p.csv", view(1, 1), view(1, 2), view(1, 3))
    shop.load()
    assert shop.items() == [1, 2, 2, 3]


def test_days_are_stale_while_a_file_cannot_be_typed_with_new_settings(shop, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    shop.put_events(A, view(1, 1))
    shop.load()
    shop.configure('[datasets.events]\ntime_zone = "Europe/Berlin"')
    with monkeypatch.context() as patch:
        patch.setattr(ActionsJob, "write", fail)
        assert any(f"{A}: can't be typed again: No space" in error for error in shop.run().errors)
    assert (shop.items(), shop.column("select current from days")) == ([], [False])
    assert "No space" in shop.message(A)
    shop.load()
    assert (shop.column("select hour(event_time) from clean_events"), shop.message(A)) == ([9], None)


def test_a_lost_landed_copy_is_read_again_or_named(shop):
    file = shop.put_events(A, view(1, 1))
    shop.load()
    shop.copies()[0].unlink()
    shop.load()
    assert shop.column("select product_id from raw_events") == ["1"]
    file.unlink()
    shop.copies()[0].unlink()
    [error] = shop.run().errors
    assert f"put {A} back in the inbox" in error
    shop.load(("retract", A))
    assert shop.items() == []


def test_a_damaged_catalog_is_named_and_written_anew(shop):
    shop.put_events(A, view(1, 1))
    shop.load()
    shop.home.catalog.write_bytes(b"damaged" * 1000)
    with pytest.raises(IngestError, match="`run` writes it anew"):
        shop.items()
    shop.load()
    assert shop.items() == [1]
