"""The reader for mostly tidy files gives what the exact one does."""

import random

import pytest

from ingest_assets.core.datasets import Dataset
from ingest_assets.errors import Refused
from ingest_assets.formats import limits
from ingest_assets.formats.csv import stretches
from ingest_assets.formats.csv.layout import find_layout
from ingest_assets.formats.csv.row_by_row import read_row_by_row
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.landed import landed_rows
from ingest_assets.formats.text import Text
from ingest_assets_tests.shop import EVENTS

WHOLE = [
    "1,a,2",
    "007,é, ",
    '3,"a,b",',
    '4,"a""b",""',
    '5,"a\nb",c',
    '"6","\n\n","x,\ny"',
    "x,NULL,\\N",
    '7,"a,\n8,b",c',
]
ODD = [
    "",
    ",,",
    "1,a",
    "1,a,b,c",
    "1,a,b,,",
    '1,12" nail,b',
    '1,"Big" Bob,b',
    '1, "a, b",c',
    '1,"a\\" b",c',
]


def outcome(connection, target, reader):
    try:
        landed = reader()
    except Refused as refusal:
        return str(refusal)
    return landed and (connection.execute(landed_rows([target], landed)).fetchall(), landed.rows, landed.warnings)


@pytest.mark.parametrize("seed", range(16))
def test_any_mix_of_records_is_read_as_row_by_row(connection, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(limits, "MEGABYTE", 3000)
    monkeypatch.setattr(stretches, "FEWEST_RECORDS", 3)
    monkeypatch.setattr(stretches, "RECORDS_TO_WAIT", 2)
    chance = random.Random(seed)
    whole = ["9,a,2", *chance.sample(WHOLE, 2)]
    lines = [chance.choice(ODD if chance.random() < 0.01 else whole) for _ in range(1500)]
    lines[700] = '1,"never closed,2' if seed == 0 else lines[700]
    start = chance.choice(["id,name,price", "Prices\n\nid,name,price", "id,name,price\n(no.),,(kg)"])
    end = chance.choice(["", "\n", "\nTotal,,9\n", "\nSource: us\n\n\n", "\n5,a"])
    content = "\n".join([start, "9,a,2", *lines]) + end
    (tmp_path / "a.csv").write_bytes(content.replace("\n", chance.choice(["\n", "\r\n", "\r"])).encode())
    text, target = Text(Delivered(tmp_path / "a.csv"), None), tmp_path / "a.parquet"
    options = Dataset(footer_rows=chance.choice([None, None, 0, 30]), quote=chance.choice([None, None, None, ""]))
    layout = find_layout(text.lines(), options, [["id", "name", "price"]])
    exact = outcome(connection, target, lambda: read_row_by_row(text, layout, target))
    assert outcome(connection, target, lambda: stretches.read_in_stretches(connection, text, layout, target)) == exact


@pytest.mark.parametrize(
    ("line", "rejects"),
    [
        ('2024-01-01 10:00:00,"vi\new",5,1', []),
        ("2024-01-01 10:00:00,view,5,1,more", [(5002, "too many fields: 5, not 4")]),
        ("junk", [(5002, "too few fields: 1, not 4")]),
    ],
)
def test_one_odd_row_sends_no_file_row_by_row(shop, monkeypatch, line, rejects):
    monkeypatch.delattr("ingest_assets.formats.csv.row_by_row._batches")
    rows = [f"2024-01-01 10:00:00,view,{item},1" for item in range(10, 10_010)]
    shop.put("events/a.csv", EVENTS, *rows[:5000], line, *rows[5000:])
    shop.load()
    assert shop.items() == [5] * (not rejects) + list(range(10, 10_010))
    assert shop.rows("select line, reason from rejects") == rejects
    assert shop.column("select _line from raw_events where product_id = '10009'") == [10_002 + line.count("\n")]
