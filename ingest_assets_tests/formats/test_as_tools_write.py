"""Exports as their tools really write them."""

import gzip
import json
import re
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from ingest_assets.formats import limits
from ingest_assets_tests.erasure.search import places_holding
from ingest_assets_tests.shop import EVENTS

NAMES = EVENTS.split(",")
TIME = datetime(2025, 3, 1, 10)
GONE = 987654321


def record(item, customer="7", more=""):
    return f'{{"event_time": "{TIME}", "event_type": "view", "product_id": {item}, "user_id": {customer}{more}}}'


def table(**columns):
    return pa.table(
        {"event_time": [TIME] * 2, "event_type": ["view"] * 2, "product_id": [1, 2], "user_id": [7, GONE]} | columns
    )


def customers(shop):
    query = "select source_id from clean_events left join customer_keys on customer_id = user_id order by product_id"
    return shop.column(query)


def test_a_json_number_keeps_its_digits_and_nan_is_null(shop):
    shop.configure(customer_ids="text")
    ids = ["987654321.1740823201", "987654321.1740823200", "12.10", "12.1", '"NaN"', r'"a\":1.50,"', "NaN", "-nan"]
    shop.put("events/a.jsonl", *(record(item, each, ', "price": 2.50') for item, each in enumerate(ids)))
    shop.load()
    assert customers(shop) == [*ids[:4], "NaN", 'a":1.50,', None, None]
    assert shop.column("select distinct price from clean_events") == [2.5]


@pytest.mark.parametrize("spelled", ["12.10", "\n\t-12.10 ", "[12.10]", "[1,\n 12.10, 2]", '["]", {"a":[12.10]}]'])
def test_so_it_does_wherever_it_stands_in_a_record(shop, spelled):
    shop.configure('[datasets.events]\nkeep = { size = "text" }')
    shop.put("events/a.json", "[", record(1, more=f', "size":{spelled}'), "]")
    shop.load()
    [size] = shop.column("select size from clean_events")
    assert "12.10" in size


def test_so_it_does_in_a_list_within_a_cell(shop):
    keys = "kind = 'events'\nunnest = 'who'\ncolumns = { user_id = 'who.id' }"
    shop.configure(f"[datasets.log]\n{keys}", customer_ids="text")
    shop.put_rows(
        "log/a.csv", "event_time,event_type,product_id,who", [(TIME, "view", 1, '[{"id": 5.1234567890123456780}]')]
    )
    shop.load()
    assert customers(shop) == ["5.1234567890123456780"]


def test_half_a_character_costs_no_record(shop):
    shop.configure(customer_ids="text")
    names = [r'"a\ud83c"', r'"\udf81b"', r'"\ud83c\udf81"', r'"\\ud83c"', r'"\ud83c\ud83c\udf81"']
    shop.put("events/a.jsonl", *(record(item, name) for item, name in enumerate(names)))
    shop.load()
    assert customers(shop) == ["a\ufffd", "\ufffdb", "\U0001f381", r"\ud83c", "\ufffd\U0001f381"]


@pytest.mark.parametrize("name", ["events/a.json", "events/stream-1.gz", "events/stream-2", "elsewhere/stream.gz"])
def test_a_stream_of_objects_needs_no_line_breaks_and_no_ending(shop, name, monkeypatch):
    monkeypatch.setattr(limits, "MEGABYTE", 100)
    text = f'{record(1)}\n{record(2, more=""", "note": "}{" """)}{record(3)} {{"cut": }}{record(4)}\n{record(5)}'
    shop.put(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    shop.load()
    assert (shop.items(), shop.rows("select line, reason from rejects")) == ([1, 2, 3, 4, 5], [(2, "not valid JSON")])


@pytest.mark.parametrize("marker", [r"\N", "NULL", "None", "nan", "-1", "undefined"])
def test_a_word_for_no_session_joins_nothing(shop, marker):
    shop.configure(session_gap_minutes=30)
    shop.put(
        "events/a.csv", f"{EVENTS},user_session", *(f"2025-03-01 {hour}:00,view,{hour},7,{marker}" for hour in (10, 20))
    )
    shop.load()
    assert shop.column("select len(impressions) from impressions") == [1, 1]


def test_nor_does_one_for_no_ranking_or_no_key(shop):
    shop.configure('[datasets.events]\nunique_key = "id"')
    shop.put("events/a.csv", f"{EVENTS},id", rf"{TIME},view,1,7,\N", rf"{TIME},view,2,8,\N")
    rows = [("2025-03-02", ranking, 7, item, 0) for item, ranking in enumerate(["a", "a", "a", "NULL", "NULL"])]
    shop.put_rows("impressions/a.csv", "dt,ranking_id,customer_id,item_id,is_order", rows)
    shop.load()
    assert (shop.items(), list(shop.histories())) == ([1, 2], ["a"])
    assert shop.column("select reason from rejects") == ["no ranking_id"] * 2


def test_only_a_part_may_be_empty(shop):
    shop.put_events("events/part-00001-c000.csv", f"{TIME},view,1,7")
    shop.put("events/part-00000-c000.csv")
    shop.put("events/part-00002-c000.csv.gz").write_bytes(gzip.compress(b""))
    shop.put("events/march.csv")
    shop.run()
    assert shop.statuses() == {"events/part-00001-c000.csv": "loaded", "events/march.csv": "refused"}


@pytest.mark.parametrize("ending", ["parquet.gzip", "parquet.snappy", "parquet.gz", "PARQUET.zstd"])
def test_parquet_may_end_in_its_codec_or_be_packed(shop, ending):
    pq.write_table(table(), file := shop.put(f"events/a.{ending}"))
    if ending.endswith("gz"):
        file.write_bytes(gzip.compress(file.read_bytes()))
    shop.load()
    assert shop.items() == [1, 2]


@pytest.mark.parametrize("far", [-(2**63) + 1, 2**63 - 1])
def test_a_far_int96_is_one_bad_cell(shop, far):
    times = pa.array([int(TIME.replace(tzinfo=UTC).timestamp()) * 10**6 + 7, far], pa.timestamp("us"))
    pq.write_table(table(event_time=times), shop.put("events/a.parquet"), use_deprecated_int96_timestamps=True)
    shop.configure(day_time_zone="Asia/Tokyo")
    shop.load()
    assert shop.rows("select event_time, product_id from clean_events") == [(TIME.replace(microsecond=7), 1)]
    assert shop.rows("select line, column_name from rejects") == [(2, "event_time")]


def test_sixteen_fixed_bytes_are_a_uuid_unless_they_are_text(shop):
    shop.configure(customer_ids="text", item_ids="text")
    ids = [uuid.UUID(int=2**127 + 5), uuid.UUID(bytes=b"printable bytes!")]
    fixed = {"user_id": [each.bytes for each in ids], "product_id": [b"SKU-000000000001"] * 2}
    pq.write_table(
        table(**{name: pa.array(each, pa.binary(16)) for name, each in fixed.items()}), shop.put("events/a.parquet")
    )
    shop.load()
    assert (set(customers(shop)), shop.column("select source_id from item_keys")) == (
        set(map(str, ids)),
        ["SKU-000000000001"],
    )
    shop.forget(ids[0])
    assert customers(shop) == [str(ids[1])]


def test_a_time_may_end_in_its_region(shop):
    times = ["2025-01-01 11:00:00 Europe/Berlin", "2025-07-01T12:00:00.000[Europe/Berlin]"]
    times += ["2025-07-01 07:00 America/Argentina/Buenos_Aires", "2025-07-01 10:00:00 Europe/Atlantis"]
    shop.put_events("events/a.csv", *(f"{time},view,{item},7" for item, time in enumerate(times)))
    shop.load()
    assert shop.column("select event_time::time::varchar from clean_events") == ["10:00:00"] * 3
    assert shop.column("select line from rejects") == [5]


def test_a_zone_for_epoch_numbers_is_said_to_do_nothing_and_the_advice_works(shop):
    shop.put_events("events/a.csv", "1740826800000,view,1,7")
    shop.configure('[datasets.events]\ntime_zone = "Europe/Berlin"\ntime_format = "epoch_ms"')
    shop.load()
    advice = re.search(r'"(make_timestamp.*?)"', shop.message("events/a.csv"))[1].replace("COLUMN", "event_time")
    shop.configure(f'[datasets.events]\ntime_zone = "Europe/Berlin"\ncomputed.event_time = "{advice}"')
    shop.load()
    assert shop.column("select event_time from clean_events") == [TIME]


def put_workbook(shop, path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(shop.put(path))


def test_a_sheet_is_read_as_its_csv_would_be(shop):
    rows = [
        ["Sales of March"],
        [],
        [*NAMES, "price", "brand"],
        [TIME, "view", 123456789012345, 7, 2.5, "two\nlines"],
        [date(2025, 3, 2), "purchase", str(2**62 + 1), 7],
        [TIME, "view", 2.10381e18, 7, "#DIV/0!"],
        ["Total", None, None, None, 2.5],
    ]
    put_workbook(shop, "events/a.xlsx", Sales=rows)
    shop.load()
    assert shop.rows("select event_time, product_id, price, brand from clean_events order by product_id") == [
        (TIME, 123456789012345, 2.5, "two\nlines"),
        (datetime(2025, 3, 2), 2**62 + 1, None, None),
        (TIME, None, None, None),
    ]
    assert shop.rows("select line, reason from rejects order by all") == [
        (6, "rounded by a spreadsheet; export it as text"),
        (6, "spreadsheet error"),
        (7, "a totals row"),
    ]


def test_several_sheets_need_a_choice(shop):
    put_workbook(shop, "events/a.xlsx", March=[NAMES, [TIME, "view", 1, 7]], April=[NAMES, [TIME, "view", 2, 7]])
    shop.run()
    assert "sheets 'March', 'April'; choose one with `sheet`" in shop.message("events/a.xlsx")
    for sheet, items in (("April", [2]), ("March", [1])):
        shop.configure(f'[datasets.events]\nsheet = "{sheet}"')
        shop.load()
        assert shop.items() == items


def write_avro(file, rows, codec="snappy"):
    types = [{"type": "long", "logicalType": "timestamp-micros"}, "string", ["null", "long"], "long"]
    price = {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}}
    fields = [*({"name": name, "type": type} for name, type in zip(NAMES, types, strict=True)), price]
    with file.open("wb") as stream:
        records = (row | {"event_time": TIME.replace(tzinfo=UTC), "price": Decimal("2.50")} for row in rows.to_pylist())
        fastavro.writer(stream, {"type": "record", "name": "event", "fields": fields}, records, codec)


def write_xlsx(file, rows):
    (workbook := openpyxl.Workbook()).active.append(NAMES)
    for row in rows.to_pylist():
        workbook.active.append(list(row.values()))
    workbook.save(file)


WRITERS = {
    "avro": write_avro,
    "orc": lambda file, rows: pyarrow.orc.write_table(rows, file, compression="zlib"),
    "xlsx": write_xlsx,
}


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_loads_names_its_bad_rows_and_is_erased_from(shop, format):
    rows = pa.concat_tables([table(), table(product_id=[3, None], user_id=[7, 7])])
    WRITERS[format](file := shop.put(f"events/a.{format}"), rows)
    shop.load()
    assert shop.rows("select event_time, product_id from clean_events order by 2") == [
        (TIME, n) for n in (1, 2, 3, None)
    ]
    assert shop.rows("select line, reason from rejects") == [(4 + (format == "xlsx"), "no item")]
    content = file.read_bytes()
    file.unlink()
    shop.forget(GONE)
    assert (shop.items(), places_holding(shop.root, GONE)) == ([1, 3, None], [])
    shop.put(f"events/cut.{format}").write_bytes(content[:-30])
    shop.run()
    assert "damaged" in shop.message(f"events/cut.{format}")


@pytest.mark.parametrize("format", WRITERS)
def test_each_format_is_held_to_the_limit_of_expansion(shop, format, monkeypatch):
    WRITERS[format](shop.put(f"events/a.{format}"), pa.concat_tables([table()] * 500))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    monkeypatch.setattr(limits, "EXPANSION", 3)
    shop.run()
    assert "expands to over" in shop.message(f"events/a.{format}")


@pytest.mark.parametrize(
    ("lines", "cause", "remedy"),
    [
        ([f"{TIME},view,1,1", f"{TIME},view,2,1"], "has no header", f"header = {json.dumps(NAMES)}"),
        (
            [EVENTS, f"{TIME},seen,1,1", f"{TIME},seen,2,1"],
            "none of its event types",
            'event_types = { seen = "click" }',
        ),
        (["<!DOCTYPE html>", "<html><body>Please log in</body></html>"], "it is a web page", None),
    ],
)
def test_a_message_leads_with_its_cause_and_its_remedy_works(shop, lines, cause, remedy):
    shop.put("events/a.csv", *lines)
    shop.run()
    assert shop.message("events/a.csv").startswith(cause)
    if remedy:
        assert remedy.partition(" = ")[2] in shop.message("events/a.csv")
        shop.configure(f"[datasets.events]\n{remedy}")
        shop.load()
        assert (shop.column("select item_id from actions order by 1"), shop.message("events/a.csv")) == ([1, 2], None)
