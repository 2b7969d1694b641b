"""An erasure or an expiry takes nothing from anyone else, and leaves their rows readable."""

import json
from datetime import date

import pytest

from ingest_assets.core import sql
from ingest_assets.loading import candidates
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import parts
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.erasure.test_forget import ERASURES, GONE
from ingest_assets_tests.shop import EVENTS

RETENTION = {"retention_days": 10, "actions_lookback_days": 3}


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    monkeypatch.setattr(Home, "today", lambda _: date(2025, 4, 10))


def test_a_slip_in_a_readme_erases_only_by_the_tables_own_customer_column(shop):
    shop.configure('[datasets.members]\ncustomer_column = "id"')
    readme = "| Column | Type |", "|---|---|", "| id | integer |", "| points | integer |"
    for table, other in (("members", GONE), ("products", 6)):
        shop.put(f"{table}/README.md", *readme)
        shop.put(f"{table}/a.csv", "id,points", "5,10", f"{other},20", "7,30")
    shop.load()
    for table in ("members", "products"):
        (shop.inbox / table / "a.csv").unlink()
        shop.put(f"{table}/README.md", *readme[:2], "| colour | text |", "| size | text |")
    for customer in (5, GONE):
        shop.forget(customer, run=False)
        assert not shop.run().errors
    assert places_holding(shop.root, GONE) == []
    for table in ("members", "products"):
        shop.put(f"{table}/README.md", *readme)
    shop.load()
    assert [shop.column(f"select id from {name} order by id") for name in ("members", "products")] == [[7], [5, 6, 7]]

    shop.configure('[datasets.members]\ncustomer_column = "misspelt"')
    shop.forget(7, run=False)
    assert "not finished: members/a.csv" in shop.run().errors[0]


def test_dates_are_read_as_before(shop):
    files = {
        "short years": ("27/03/25 10:00", "02/04/25 10:00"),
        "weekdays": ("Thu 03/27/2025 10:00", "Wed 04/02/2025 10:00"),
        "no such day": ("02/30/2025 10:00", "02/04/2025 10:00", "13/03/2025 10:00"),
        "junk": ("2025-03-27 10:00:00", "2025-04-02 10:00:00", "01/02/2025", "1743328800"),
    }
    for item, (name, (gone, *others)) in enumerate(files.items()):
        rows = [f"{gone},view,1,{GONE}"] * (20 if name == "junk" else 1)
        shop.put_events(f"events/{name}.csv", *rows, *(f"{each},view,{item},7" for each in others))
    shop.load()
    query = "select product_id, event_time from clean_events where user_id = 7 order by all"
    before = shop.rows(query)
    shop.forget(GONE)
    assert (shop.rows(query), len(before)) == (before, 5)


def test_a_file_still_loads_when_only_erased_elements_had_a_column(shop):
    shop.configure("""
        [datasets.events]
        unnest = "hits"
        columns = { user_id = "hits.user", product_id = "hits.item" }
        computed = { event_type = "'view'" }
    """)
    theirs = {"user": GONE, "item": 1}
    for name, lists in {"anonymous": [[theirs, {"item": 2}]], "empty": [[theirs], []]}.items():
        shop.put(f"events/{name}.jsonl", *(json.dumps({"event_time": "2025-01-01", "hits": hits}) for hits in lists))
    shop.load()
    shop.forget(GONE)
    assert (shop.items(), places_holding(shop.root, GONE)) == ([2], [])


def test_a_file_with_no_usable_row_needs_no_customer_or_time_to_be_searched(shop):
    shop.configure("[datasets.events]\nwhere = \"kind is distinct from 'ping'\"", **RETENTION)
    shop.forget(5, run=False)
    shop.put("events/a.jsonl", '{"kind": "ping", "server": 5}')
    shop.expire()
    assert shop.rows("select rows_filtered from files") == [(1,)]


def test_rows_whose_times_need_a_setting_do_not_expire_with_one_old_row(shop):
    shop.configure(**RETENTION)
    shop.expire()
    shop.put_events("events/a.csv", "1999-01-01,view,1,7", "2025#04#09,view,2,7", "2025#04#09,view,3,7")
    assert shop.run().failed
    shop.configure('[datasets.events]\ntime_format = "%Y#%m#%d"', **RETENTION)
    shop.load()
    assert shop.items() == [2, 3]


def test_a_footer_that_is_set_after_its_file_has_gone_takes_no_other_row(shop):
    rows = "2025-01-01,view,1,7", "2025-04-09,view,2,7", "2025-04-09,view,3,7", "2025-01-01,view,4,7"
    shop.put("events/a.csv", EVENTS, *rows)
    shop.load()
    (shop.inbox / "events/a.csv").unlink()
    shop.configure("[datasets.events]\nfooter_rows = 1", **RETENTION)
    shop.load()
    shop.expire()
    assert shop.items() == [2, 3]
    shop.configure(**RETENTION)
    shop.load()
    assert "footer" not in str(shop.rows("from rejects"))


def test_half_an_id_in_a_file_that_is_being_written_erases_nobody(shop, monkeypatch):
    shop.configure(ERASURES)
    shop.put_events("events/a.csv", "2025-01-01,view,1,104", "2025-01-01,view,2,1042")
    shop.put("requests/a.csv", "customer_id", "104")
    read = candidates.CandidateReader.read

    def read_before_the_last_digit(reader, candidate):
        read(reader, candidate)
        shop.put("requests/a.csv", "customer_id", "1042")

    with monkeypatch.context() as patch:
        patch.setattr(candidates.CandidateReader, "read", read_before_the_last_digit)
        shop.land()
    shop.load()
    assert shop.items() == [1]


def test_a_slip_in_a_kind_erases_nobody_however_often_the_settings_change(shop):
    shop.configure('[datasets.shown]\nkind = "impressions"')
    shop.put_rankings("shown/a.csv", ("2025-01-01", "r1", 7, [1]), ("2025-01-01", "r2", GONE, [1]))
    shop.load()
    for ids in ("integer", "text"):
        shop.configure('[datasets.shown]\nkind = "erasures"', item_ids=ids)
        assert shop.run().failed
    assert not shop.plan.ledger.erasures.digest
    shop.forget(GONE, run=False)
    shop.run()
    assert places_holding(shop.root, GONE) == []
    shop.configure('[datasets.shown]\nkind = "impressions"')
    shop.load()
    assert list(shop.histories()) == ["r1"]


@pytest.mark.parametrize(
    ("time_format", "erased", "kept"),
    [
        ("excel", ",45670.0", ",45670.0"),
        ("excel", ",45670.25", ",45670"),
        ("epoch_s", "20250113.0,1736762400", "20250113.0,"),
    ],
)
def test_numbers_for_times_are_read_as_before(shop, time_format, erased, kept):
    shop.configure(f'[datasets.clicks]\ntime_format = "{time_format}"', cutoff="ranking")
    shop.put("clicks/a.csv", "dt,click_time,item_id,customer_id", f"{erased},1,{GONE}", f"{kept},2,7")

    def times():
        typed = sql.parquet(parts(shop.home.output("clean_events")))
        return shop.rows(f"select event_time, _is_date from {typed} where user_id = 7")

    shop.load()
    before = times()
    shop.forget(GONE)
    assert times() == before != []


@pytest.mark.parametrize(
    ("erased", "kept"),
    [
        (["0.30000000000000004"] * 20, ["1,234"]),
        (["1.5e3"] * 20, ["1,234"]),
        (["1.234.567,8"], ["1.234"]),
        (["3"] * 100, ["2,5", "2,5", "1,234", "1.5"]),
        (["0.30000000000000004"] * 100, ["1,234", "2,5", "3"]),
    ],
)
def test_the_erased_rows_go_on_settling_how_numbers_are_read(shop, erased, kept):
    rows = [("2025-01-01 10:00:00", "view", item, 7, price) for item, price in enumerate(kept)]
    rows += [("2025-01-01 10:00:00", "view", 1, GONE, price) for price in erased]
    shop.put_rows("events/a.csv", "event_time,event_type,product_id,user_id,price", rows)
    shop.load()
    before = shop.rows("select product_id, price from clean_events where user_id = 7 order by 1")
    shop.forget(GONE)
    assert shop.rows("select product_id, price from clean_events order by 1") == before
