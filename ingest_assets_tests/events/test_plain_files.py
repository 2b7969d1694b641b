"""The quick reading of plain files may never differ from the careful one."""

from ingest_assets.formats.values import PlainReader
from ingest_assets_tests.shop import Shop

HEADER = "event_time,event_type,product_id,user_id,price"
PLAIN = ["2025-01-01 10:00:00 UTC", "View", "1", "7", "1.250"]
TIMES = ["2025-01-01T23:59:59.5Z", "2025-01-02 00:00:00", "2025-01-01 24:00:00 UTC", "2025-01-01 23:00:00-02", ""]
TIMES += ["2025-02-30 10:00:00 UTC", "2025-01-01", "epoch"]
ODD_CELLS = [
    *((0, time) for time in TIMES),
    *((1, word) for word in (" cart", "cart\xa0", "")),
    *((2, item) for item in ("1.5", "0x1F", "1_000", "1e3", "-9007199254740993", "NA", "")),
    *((4, price) for price in ("1,5", "inf", "")),
]


def outputs(shop):
    shop.load()
    views = ("clean_events", "rejects", "days")
    return [shop.rows(f"select * from {view} order by all") for view in views]


def test_a_plain_file_with_one_odd_cell(tmp_path, monkeypatch):
    quick, careful = Shop(tmp_path / "quick"), Shop(tmp_path / "careful")
    cases = [(PLAIN[0], *odd) for odd in ODD_CELLS]
    cases += [("2025-01-01", 0, "2025-01-01 10:00"), ("2025-01-01 10:00:00.123456", 0, "2025-01-01 10:00:00.123+11")]
    for number, (time, position, cell) in enumerate(cases):
        row = [time, *PLAIN[1:3], str(number), PLAIN[4]]
        for shop in (quick, careful):
            shop.put_rows(f"events/{number}.csv", HEADER, [row, row, [*row[:position], cell, *row[position + 1 :]]])

    verdicts, is_proven = [], PlainReader.is_proven
    monkeypatch.setattr(PlainReader, "is_proven", lambda reader: verdicts.append(is_proven(reader)) or verdicts[-1])
    quickly = outputs(quick)
    monkeypatch.setattr(PlainReader, "is_proven", lambda reader: False)
    assert quickly == outputs(careful)
    assert set(verdicts) == {True, False}
    assert len(quickly[0]) > 2 * len(ODD_CELLS)


def test_ids_stay_as_delivered_in_raw_events(shop):
    delivered = ["1", "007", "+1", " 2", "1.5", "1e3", "0x1F", "-0", "9223372036854775808", None, "\u0663"]
    rows = [[*PLAIN[:2], item, *PLAIN[3:]] for item in [*delivered, *"1" * len(delivered)]]
    shop.put_rows("events/a.csv", HEADER, rows)
    shop.load()
    assert shop.plan.loaded.files[0].version.landed.packed == [2, 3]
    assert shop.column("select product_id from raw_events order by _line") == [row[2] for row in rows]
