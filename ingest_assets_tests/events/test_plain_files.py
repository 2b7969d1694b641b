"""The quick reading of plain files may never differ from the careful one."""

import pytest

from ingest_assets.events.actions_job import ActionsJob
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


@pytest.fixture
def as_large_files(monkeypatch):
    monkeypatch.setattr("ingest_assets.formats.csv.SMALL_BYTES", 0)
    monkeypatch.setattr("ingest_assets.loading.typist.ROWS_TOGETHER", 0)


def outputs(shop):
    shop.load()
    views = ("clean_events", "rejects", "days")
    return [shop.rows(f"select * from {view} order by all") for view in views]


@pytest.mark.usefixtures("as_large_files")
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


@pytest.mark.usefixtures("as_large_files")
def test_ids_stay_as_delivered_in_raw_events(shop):
    delivered = ["1", "007", "+1", " 2", "1.5", "1e3", "0x1F", "-0", "9223372036854775808", None, "\u0663"]
    rows = [[*PLAIN[:2], item, *PLAIN[3:]] for item in [*delivered, *"1" * len(delivered)]]
    shop.put_rows("events/a.csv", HEADER, rows)
    shop.load()
    assert shop.plan.loaded.files[0].version.landed.packed == [2, 3]
    assert shop.column("select product_id from raw_events order by _line") == [row[2] for row in rows]


def described(shop):
    report = shop.run()
    files = {file.path: file.typed.model_dump(exclude={"key"}) for file in report.plan.loaded.files}
    views = ("raw_events", "clean_events", "rejects", "days", "actions")
    return files, [a.line for a in report.attempts], [shop.rows(f"from {view} order by all") for view in views]


@pytest.mark.parametrize("ids", ["integer", "text"])
def test_small_files_typed_together_equal_those_typed_apart(tmp_path, monkeypatch, ids):
    def row(day, item, customer=7, price="1.5"):
        return f"2025-01-0{day} 10:00:00 UTC,view,{item},{customer},{price}"

    files = {
        "events/one_day.csv": [row(1, 1), row(1, 2)],
        "events/two_days.csv": [row(1, 3), row(2, 4)],
        "events/overlapping.csv": [row(2, 4), row(2, 5)],
        "events/anonymous.csv": [row(2, 6), row(2, 7, customer="")],
        "events/no_time.csv": [row(3, 8), row(3, 9), ",view,10,7,1.5"],
        "events/too_many_fields.csv": [row(3, 11), row(3, 12) + ",x", row(3, 13)],
        "events/doubtful_price.csv": [row(3, 14, price="1.250")],
        "events/no_rows.csv": [],
        # Each of these settles for itself whether the day or the month comes first.
        "events/dt=2025-01-13/day_first.csv": ["13/01/2025 10:00,view,15,7,1", "02/01/2025 10:00,view,16,7,1"],
        "events/dt=2025-01-13/month_first.csv": ["01/13/2025 10:00,view,17,7,1", "02/01/2025 10:00,view,18,7,1"],
        "events/dt=2025-01-04/sound.csv": [row(4, 19)],
        "events/dt=2025-01-04/refused.csv": [row(4, "")],
    }
    together, apart = Shop(tmp_path / "together"), Shop(tmp_path / "apart")
    for shop in (together, apart):
        shop.configure(customer_ids=ids)
        for path, rows in files.items():
            shop.put(path, HEADER, *rows)

    alone, write = [], ActionsJob.write
    monkeypatch.setattr(ActionsJob, "write", lambda job, *rest: alone.append(job.path) or write(job, *rest))
    at_once = described(together)
    assert sorted(alone) == sorted(path for path in files if "dt=" in path or "no_rows" in path)
    monkeypatch.setattr("ingest_assets.loading.typist.ROWS_TOGETHER", 0)
    assert at_once == described(apart)
    assert at_once[0]["events/doubtful_price.csv"]["warnings"]
    assert together.statuses()["events/dt=2025-01-04/refused.csv"] == "refused"


def test_a_day_dealt_out_to_several_files_equals_one_split_off(tmp_path, monkeypatch):
    monkeypatch.setattr("ingest_assets.core.arrow_writer.ROWS_IN_A_FILE", 800)
    monkeypatch.setattr("ingest_assets.events.actions_job.CELLS_FOR_A_WRITER", 16_000)
    kept = {"cost": "DECIMAL(9,2)", "born": "DATE", "seen": "TIMESTAMP", "new": "BOOLEAN", "size": "INTEGER"}
    keep = ", ".join(f'{name} = "{type}"' for name, type in kept.items())
    header, values = f"{HEADER},{','.join(kept)}", "2.5,1.25,1990-01-02,2024-01-01 10:00:00.5,yes,3"
    rows = [f"2025-01-01 10:00:00 UTC,view,{item},7,{values}" for item in range(1, 3000)]
    dealt, split = Shop(tmp_path / "dealt"), Shop(tmp_path / "split")
    for shop, last_day in ((dealt, "2025-01-01"), (split, "2025-01-02")):
        shop.configure(f"[datasets.events]\nkeep = {{ {keep} }}", threads=3)
        shop.put("events/a.csv", header, *rows[:9], "a,faulty,row" + ",x" * 9, *rows[9:], f"{last_day}{rows[0][10:]}")
        shop.put("events/b.csv", header, *(f"2025-01-0{day} 11:00:00 UTC,cart,1,8,{values}" for day in (1, 3)))
        shop.load()
    for query in ("select distinct * from clean_events where dt != '2025-01-02'", "from rejects"):
        assert dealt.rows(f"{query} order by all") == split.rows(f"{query} order by all") != []
    assert dealt.column("select count(*) from clean_events") == [3002]
