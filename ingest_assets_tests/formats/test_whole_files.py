"""Files that other tools write, from the inbox to their rows and their messages."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest_assets_tests.shop import EVENTS

MOMENT = datetime(2024, 6, 1, 23, 30)


def put_table(shop, columns, *lines):
    shop.put("t/README.md", "## Schema", *(f"- {column}: About it" for column in columns))
    return shop.put("t/a.csv", *lines)


def put_int96(shop):
    (shop.inbox / "events").mkdir()
    for item, is_int96 in enumerate([True, False]):
        rows = pa.table([[MOMENT], ["view"], [item], [7]], names=EVENTS.split(","))
        pq.write_table(rows, shop.inbox / f"events/{item}.parquet", use_deprecated_int96_timestamps=is_int96)


def test_an_int96_is_an_instant_and_a_plain_timestamp_is_local(shop):
    shop.configure(day_time_zone="Asia/Tokyo")
    put_int96(shop)
    shop.load()
    assert shop.rows("select event_time, dt from clean_events order by product_id") == [
        (MOMENT, date(2024, 6, 2)),
        (MOMENT.replace(hour=14), date(2024, 6, 1)),
    ]
    assert shop.column("select event_time from raw_events order by product_id") == [f"{MOMENT}+00", str(MOMENT)]


def test_an_int96_inside_a_list_is_an_instant(shop):
    shop.configure('[datasets.events]\nunnest = "event_time"', day_time_zone="Asia/Tokyo")
    rows = pa.table([[[MOMENT.replace(tzinfo=UTC)]], ["view"], [1], [7]], names=EVENTS.split(","))
    pq.write_table(rows, shop.put("events/a.parquet"), use_deprecated_int96_timestamps=True)
    shop.load()
    assert shop.column("select event_time from clean_events") == [MOMENT]


def test_an_id_that_a_float_has_rounded_is_listed(shop):
    ids = [f"{2**53 - 1}.0", f"{2**53}.0", f"{2**60}.000", f"{2**60}"]
    shop.put_events("events/a.csv", *(f"{MOMENT},view,{item},{id}" for item, id in enumerate(ids)))
    shop.load()
    assert shop.column("select user_id from clean_events order by product_id") == [2**53 - 1, None, None, 2**60]
    assert shop.column("select line from rejects where reason like '%float%' order by 1") == [3, 4]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1251", "Тверь"), ("cp1250", "Łódź"), ("cp1253", "Πάτρα"), ("shift_jis", "札幌"), ("gbk", "成都市")],
)
def test_another_code_page_names_the_key_that_reads_it(shop, encoding, word):
    put_table(shop, ["town (text)", "size (integer)"]).write_bytes(f"town,size\n{word},1\n".encode(encoding))
    shop.land()
    assert "`encoding`" in shop.message("t/a.csv")
    shop.configure(f'[datasets.t]\nencoding = "{encoding}"')
    shop.land()
    assert shop.message("t/a.csv") is None
    assert shop.plan.loaded.tables["t"][0].typed.rows == 1


def test_prices_that_may_be_thousands_name_the_key(shop):
    shop.put("events/a.csv", f"{EVENTS},price", f"{MOMENT},view,1,7,1.250", f"{MOMENT},view,2,7,15.000")
    shop.load()
    assert "`decimal`" in shop.message("events/a.csv")
    shop.configure('[datasets.events]\ndecimal = ","')
    shop.load()
    assert (shop.column("select price from clean_events order by 1"), shop.message("events/a.csv")) == (
        [1250, 15000],
        None,
    )


def test_times_and_day_numbers_in_a_date_column_are_announced(shop):
    put_table(shop, ["seen (date)", "left (date)"], "seen,left", "2024-06-01 00:00:00,45444", f"{MOMENT},45445")
    shop.load()
    assert "times of day in seen" in shop.message("t/a.csv")
    assert '`time_format` to "excel"' in shop.message("t/a.csv")
    shop.configure('[datasets.t]\ntime_format = "excel"\ntypes = { seen = "timestamp" }')
    shop.load()
    assert shop.rows("from t order by 1")[1] == (MOMENT, date(2024, 6, 2))
    assert shop.message("t/a.csv") is None


def test_footer_rows_applies_to_a_file_that_has_left_the_inbox(shop):
    file = put_table(shop, ["firm (text)", "sales (integer)"], "firm,sales", "Shell,1", "Eni,2", "Total,3")
    shop.load()
    file.unlink()
    for footer_rows, firms in [(0, 3), (2, 1)]:
        shop.configure(f"[datasets.t]\nfooter_rows = {footer_rows}")
        shop.load()
        assert shop.rows("select (from t select count(*)), (from rejects select count(*))") == [(firms, 3 - firms)]


def test_copies_of_the_first_edition_are_corrected_without_their_files(shop, monkeypatch):
    shop.configure(day_time_zone="Asia/Tokyo")
    put_int96(shop)
    put_table(shop, ["site (text)", "depth (numeric)"], "site,depth", ",m", "bay,1.5")
    shop.put("t/b.csv", '"site","depth"', '"1","reef",2', '"2","pier",3')
    with monkeypatch.context() as first_edition:
        first_edition.setattr("ingest_assets.formats.csv.layout.is_units_row", lambda *_: False)
        first_edition.setattr("ingest_assets.formats.csv.row_names.has_row_names", lambda *_: False)
        first_edition.setattr("ingest_assets.formats.parquet.with_instants", lambda *arguments: arguments[-1])
        shop.load()
    (shop.home.state / "format_version").write_text("1\n")
    assert shop.rows("from t order by 2") == [("bay", 1.5), (None, None)]
    for file in [*shop.inbox.glob("*/*.csv"), *shop.inbox.glob("*/*.parquet")]:
        file.unlink()
    shop.load()
    assert shop.rows("from t order by 2") == [("bay", 1.5), ("reef", 2), ("pier", 3)]
    assert shop.column("select event_time from clean_events where product_id = 0") == [MOMENT]


def test_kept_columns_announce_what_they_assume(shop):
    shop.configure('[datasets.events]\nkeep = { due = "date", weight = "numeric" }')
    shop.put("events/a.csv", f"{EVENTS},due,weight", f"{MOMENT},view,1,7,{MOMENT},1.250")
    shop.land()
    assert "times of day in due" in shop.message("events/a.csv")
    assert "every dot in weight" in shop.message("events/a.csv")


def test_a_refusal_gives_the_advice_for_its_cause(shop):
    shop.put_events("events/rounded.csv", f"{MOMENT},view,1,{2**60}.0")
    shop.put_events("events/escaped.csv", f'{MOMENT},"a\\", b",1,7')
    shop.land()
    assert "float" in shop.message("events/rounded.csv") and "_ids" not in shop.message("events/rounded.csv")
    assert "`escape`" in shop.message("events/escaped.csv")


def test_parquet_under_other_endings_and_a_labelled_index(shop):
    for item, name in enumerate(["a.parq", "b.pq", "000000_0.snappy"]):
        row = f"'{MOMENT}' as event_time, 'view' as event_type, {item} as product_id, 7 as user_id"
        shop.put_parquet(f"events/{name}", f"select {row}")
    shop.put("events/c.csv", f",{EVENTS}", f"first,{MOMENT},view,0,7")
    shop.load()
    assert shop.items() == [0, 1, 2]
