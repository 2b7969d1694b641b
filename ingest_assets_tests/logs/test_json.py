import gzip
import json

import pytest
from backports import zstd

from ingest_assets.formats import limits
from ingest_assets.formats.json.records import MOST_DEPTH


def event(item, **more):
    return {"event_time": "2025-03-01 10:00:00", "event_type": "view", "product_id": item, "user_id": 7, **more}


LINES = "".join(f"{json.dumps(event(item))}\n" for item in (1, 2, 3))
ARRAY = [event(item) for item in (1, 2, 3)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES.encode()),
        ("a.ndjson", b"\xef\xbb\xbf" + LINES.replace("\n", "\r\n\r\n").encode().rstrip()),
        ("a.jsonl", LINES.replace("\n", "\r").encode()),
        ("a.JSON", LINES.encode("utf-16")),
        ("a.json", json.dumps(ARRAY).encode()),
        ("a.json", json.dumps(ARRAY, indent=2).encode()),
        ("a.json", "\n".join(json.dumps(record, indent=2) for record in ARRAY).encode()),
        ("a.json.gz", gzip.compress(LINES.encode(), mtime=0)),
        ("a.jsonl.zst", zstd.compress(LINES.encode())),
    ],
    ids=["lines", "windows", "mac", "utf-16", "array", "indented array", "indented objects", "gzip", "zstd"],
)
def test_every_way_to_save_json_gives_the_same_rows(shop, name, content):
    shop.put(f"events/{name}").write_bytes(content)
    shop.load()
    assert (shop.items(), shop.rows("from rejects")) == ([1, 2, 3], [])


def test_a_bad_line_is_listed_and_the_rest_loads(shop):
    good = [json.dumps(event(item)) for item in range(1, 5)]
    shop.put("events/a.jsonl", good[0], '{"event_time": "2025', good[1], "", "[1, 2]", *good[2:])
    shop.load()
    assert shop.items() == [1, 2, 3, 4]
    assert shop.rows("select line, value, reason, dropped from rejects order by line") == [
        (2, '{"event_time": "2025', "not valid JSON", True),
        (5, "[1, 2]", "not a JSON object", True),
    ]
    assert shop.rows("select rows_appended, rows_skipped from files") == [(4, 2)]


def test_neither_a_logged_first_line_nor_one_that_is_cut_costs_another(shop):
    good = json.dumps(event(1, brand="Émile"), ensure_ascii=False).encode()
    shop.put("events/a.jsonl").write_bytes(b"\n".join([b"[INFO] started", good[:-5], *[good] * 4, good[:-7]]))
    shop.load()
    assert shop.column("select brand from clean_events") == ["émile"] * 4
    assert shop.column("select line from rejects order by 1") == [1, 2, 7]


@pytest.mark.parametrize("broken", ['{\n  "event_time": "20', "{broken}"])
def test_a_broken_object_right_after_another_is_listed(shop, broken):
    shop.put("events/a.json", "".join(json.dumps(record, indent=2) for record in ARRAY) + broken)
    shop.load()
    assert (shop.items(), shop.rows("select line, reason from rejects")) == ([1, 2, 3], [(16, "not valid JSON")])


@pytest.mark.parametrize("broken", ['{\n  "a": [\n    {},\n    {}\n  ],\n  "b": oops\n}', '{\n  "event_time": "20\n'])
@pytest.mark.parametrize("between", ["", "\n", ", "])
@pytest.mark.parametrize("place", [0, 1])
def test_a_broken_object_over_several_lines_takes_no_other_with_it(shop, broken, between, place):
    records = [json.dumps(record, indent=2) + between for record in ARRAY]
    records.insert(place, broken + between * broken.endswith("}"))
    shop.put("events/a.json", "".join(records))
    shop.load()
    assert (shop.items(), shop.column("select reason from rejects")) == ([1, 2, 3], ["not valid JSON"])


def test_nor_does_one_that_opens_beside_its_array(shop):
    shop.put("events/a.json", "[{", '    "product_id": oops', "  },", f"  {json.dumps(event(1))}", "]")
    shop.load()
    assert (shop.items(), shop.column("select line from rejects")) == ([1], [1])


def test_a_broken_object_in_an_array_costs_only_itself(shop):
    shop.put("events/a.json", "[", f"{json.dumps(event(1))},", '{"product_id": oops},', json.dumps(event(2)), "]")
    shop.load()
    assert (shop.items(), shop.column("select line from rejects")) == ([1, 2], [3])


def test_ids_never_pass_through_a_float(shop):
    shop.put("events/a.jsonl", json.dumps(event(2**63 - 1)), json.dumps(event(str(2**53 + 1))))
    shop.load()
    assert shop.items() == [2**53 + 1, 2**63 - 1]


@pytest.mark.parametrize("before", [{}, {"detail": None}, {"detail": {}}, {"detail": {"size": 1}}])
def test_a_key_that_first_comes_late_is_a_column(shop, before):
    shop.configure('[datasets.events]\ncolumns = { brand = "detail.maker" }')
    early = (json.dumps(event(1, padding="x" * 150_000, **before)) for _ in range(20))
    shop.put("events/a.jsonl", *early, json.dumps(event(2, detail={"maker": "Acme"})))
    shop.load()
    assert shop.rows("select product_id, brand, count(*) from clean_events group by all order by 1") == [
        (1, None, 20),
        (2, "acme", 1),
    ]


def test_json_outside_a_dataset_is_ignored_unless_it_has_the_events_columns(shop):
    shop.put("notes/package.json", '{"name": "x"}')
    shop.put("drop/a.jsonl", json.dumps(event(1)))
    report = shop.load()
    assert (shop.items(), list(shop.statuses())) == ([1], ["drop/a.jsonl"])
    assert any("notes/package.json" in warning for warning in report.warnings)


@pytest.mark.parametrize("opening", ["", "["])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (lambda: "[" * 100_000 + "]" * 100_000, f"nested more than {MOST_DEPTH} deep"),
        (lambda: json.dumps("x" * limits.ROW_BYTES), "longer than 16 MB"),
    ],
    ids=["deep", "long"],
)
def test_a_record_past_a_limit_refuses_its_file(shop, opening, value, cause):
    shop.put("events/a.json", opening + json.dumps(event(1)), f'{{"product_id": {value()}}}')
    assert shop.run().failed
    assert cause in shop.message("events/a.json")
    assert "line 2" in shop.message("events/a.json")


def test_a_small_archive_of_countless_lines_is_refused_before_any_is_parsed(shop, monkeypatch):
    monkeypatch.delattr("ingest_assets.formats.json.records._line_records")
    shop.put("events/a.jsonl.zst").write_bytes(zstd.compress(b"{}\n" * limits.MEGABYTE) * 2000)
    assert shop.run().failed
    assert "expands to over" in shop.message("events/a.jsonl.zst")


def test_files_and_format_take_names_that_say_nothing(shop):
    shop.configure('[datasets.log]\nkind = "events"\nfiles = "part-*"\nformat = "json"')
    shop.put("log/part-0001", json.dumps(event(1)))
    shop.put("log/checksums", "abc")
    shop.load()
    assert (shop.items(), list(shop.statuses())) == ([1], ["log/part-0001"])
