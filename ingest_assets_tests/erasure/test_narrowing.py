"""An erasure filters what is built where it can. The result is that of building it anew."""

import shutil
from datetime import date

import pyarrow.parquet as pq
import pytest

from ingest_assets.events.actions_job import ActionsJob
from ingest_assets.history import extracts
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import parts
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.shop import treat_files_as_large

GONE = 987654321987
HEADER = "event_time,event_type,product_id,user_id,user_session,price,cost,born"
VIEWS = "raw_events", "clean_events", "clicks_extract", "carts_extract", "actions", "enriched_impressions", "rejects"
KEEP = '[datasets.events]\nkeep = { cost = "DECIMAL(9,2)", born = "DATE" }'


def events(day, *customers, hour=10):
    """Each customer views an item and puts it into the cart."""
    return [
        f"2025-01-0{day} {hour}:00:{place:02},{type},{10 * day + place},{customer},s{day},1.5,2.25,1990-01-02"
        for place, customer in enumerate(customers)
        for type in ("view", "cart")
    ]


def outputs(shop):
    rows = {view: shop.rows(f"from {view} order by all") for view in VIEWS}
    rows["files"] = shop.rows("select path, status, message, rows_appended, rows_skipped, rows_erased from files")
    stored = parts(shop.home.output("actions"))
    return rows | {file.parent.name: pq.ParquetFile(file).read().to_pylist() for file in stored}


@pytest.fixture
def forget(shop, monkeypatch):
    """Returns the files that were typed anew, and the days on which clicks and `actions` were built anew."""
    treat_files_as_large(monkeypatch)

    def and_compare(**selection):
        typed, clicks, unions = set(), set(), set()
        read, extract, union = ActionsJob._plain_reader, extracts.extract_day, extracts.union_day

        def extract_day(home, codes, day, connection):
            clicks.update([day.day] if 1 in codes else [])
            return extract(home, codes, day, connection)

        with monkeypatch.context() as patch:
            patch.setattr(ActionsJob, "_plain_reader", lambda job, *rest: typed.add(job.path) or read(job, *rest))
            patch.setattr(extracts, "extract_day", extract_day)
            patch.setattr(extracts, "union_day", lambda *given: unions.add(given[1].day) or union(*given))
            shop.forget(GONE, run=False)
            shop.load(**selection)
        narrowed = outputs(shop)
        assert narrowed["actions"]
        assert places_holding(shop.root, GONE) == places_holding(shop.root, str(GONE)) == []
        shutil.rmtree(shop.home.warehouse)
        shop.load()
        assert narrowed == outputs(shop)
        return sorted(typed), sorted(clicks), sorted(unions)

    return and_compare


@pytest.mark.parametrize(
    "settings",
    [{}, {"customer_ids": "text", "item_ids": "text"}, {"cutoff": "ranking", "history_fields": ["price", "cost"]}],
)
def test_files_of_one_day_and_of_several_are_filtered(shop, forget, settings):
    shop.configure(KEEP, **settings)
    shop.put("events/a.csv", HEADER, *events(1, 9, GONE, 7, ""))
    shop.put("events/b.csv", HEADER, *events(2, 8, 7), *events(3, GONE), *events(4, 7, GONE, 8), *events(1, 5, hour=11))
    shop.put("events/c.csv", HEADER, *events(4, 7, GONE))
    shop.load()
    assert forget() == ([], [], [])
    assert shop.rows("select day(dt), count(*) from actions group by 1 order by 1") == [(1, 6), (2, 4), (4, 4)]


def test_a_second_request_filters_what_the_first_left(shop, forget):
    shop.put("events/a.csv", HEADER, *events(1, 7, 8, GONE, 9))
    shop.load()
    shop.forget(8)
    assert forget() == ([], [], [])
    assert shop.column("select _line from raw_events order by 1") == [2, 3, 8, 9]


def test_a_day_is_built_anew_while_another_customer_is_over_the_cap(shop, forget):
    shop.configure(past_actions_count=2, cutoff="ranking")
    shop.put("events/a.csv", HEADER, *events(1, 7, 7, 7, GONE), *events(2, 7, GONE, GONE, GONE))
    shop.load()
    assert forget() == ([], [1], [1])


def test_so_is_a_day_whose_files_change_in_another_way_too(shop, forget):
    for day in (1, 2, 3, 4):
        shop.put(f"events/{day}.csv", HEADER, *events(day, 7, GONE), *["a,broken,row" + ",x" * 9] * (day == 3))
    shop.load()
    # With as many rows as before, so that no count could tell.
    shop.put("events/1.csv", HEADER, *events(1, 8, GONE))
    shop.put("events/late.csv", HEADER, *events(2, 9, hour=11))
    assert forget() == (["events/1.csv", "events/3.csv", "events/late.csv"], [1, 2, 3], [1, 2, 3])


def test_nothing_is_filtered_that_other_settings_made(shop, forget):
    shop.put("events/a.csv", HEADER, *events(1, 7, GONE))
    shop.load()
    shop.configure('[datasets.events]\ntime_zone = "Europe/Paris"')
    assert forget() == (["events/a.csv"], [1], [1])


def test_a_day_that_was_stale_before_the_request_is_built_anew(shop, forget):
    shop.put("events/a.csv", HEADER, *events(1, 7, GONE))
    shop.load()
    shop.put("events/a.csv", HEADER, *events(1, 8, GONE))
    shop.land()
    assert forget() == ([], [1], [1])


def test_force_builds_the_days_anew(shop, forget):
    shop.put("events/a.csv", HEADER, *events(1, 7, GONE))
    shop.load()
    assert forget(force=True) == ([], [1], [1])


def test_a_customer_whose_older_rows_expire_keeps_the_newer_ones(shop, forget, monkeypatch):
    monkeypatch.setattr(Home, "today", lambda _: date(2025, 1, 7))
    shop.configure(retention_days=5, actions_lookback_days=2)
    shop.put("events/a.csv", HEADER, *events(1, 7), *events(2, 7, 8, GONE))
    shop.load()
    shop.expire(run=False)
    assert forget() == ([], [2], [2])
    assert shop.column("select distinct customer_id from actions order by 1") == [7, 8]


@pytest.mark.parametrize(
    ("folder", "anew"),
    [("_typed", (["events/a.csv"], [1], [1])), ("clicks_extract", ([], [1], [])), ("actions", ([], [], [1]))],
)
def test_a_damaged_file_is_not_filtered(shop, forget, folder, anew):
    shop.put("events/a.csv", HEADER, *events(1, 7, GONE))
    shop.load()
    [file] = parts(shop.home.warehouse / folder)
    file.write_bytes(file.read_bytes().replace(b"PAR1", b"PAR2", 1))
    assert forget() == anew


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
def test_the_erased_rows_go_on_settling_how_numbers_are_read(shop, forget, erased, kept):
    rows = [("2025-01-01 10:00:00", "view", item, 7, price) for item, price in enumerate(kept)]
    rows += [("2025-01-01 10:00:00", "view", 1, GONE, price) for price in erased]
    shop.put_rows("events/a.csv", "event_time,event_type,product_id,user_id,price", rows)
    shop.load()
    before = shop.rows("select product_id, price from clean_events where user_id = 7 order by 1")
    forget()
    assert shop.rows("select product_id, price from clean_events order by 1") == before
