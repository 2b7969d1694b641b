"""The parallel reader of JSON lines gives what the one that goes record by record does, or gives up."""

import json
import signal
import threading
from itertools import repeat

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest_assets.core import sql
from ingest_assets.core.arrow_writer import write_groups
from ingest_assets.engines.engine import connect
from ingest_assets.formats.delivered import Delivered
from ingest_assets.formats.json.copying import first_fields, read_by_record
from ingest_assets.formats.json.parallel import read_in_parallel
from ingest_assets.formats.json.records import MOST_DEPTH, JsonText
from ingest_assets.formats.landed import landed_rows

BLOCK_BYTES = 600
USUAL = '{"user_id":1,"a":"x","b":null}'
START = f"{USUAL}\n" * 25  # more than a block, so that what follows plays no part in which keys are expected


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Gives each reader's rows, with the first's as None if it gave up."""
    folder = tmp_path_factory.mktemp("json")

    def rows(landed):
        query = f"select * exclude (_copy) from ({landed_rows([folder / 'copy.parquet'], landed)})"
        found = sql.rows(connection, query)
        for index in landed.clean:
            assert all(row[index] == row[index].strip().lower() != "" for row in found if row[index] is not None)
        names = [*landed.columns, "_line", "_fault", "_short", "_text"]
        return [{name: cell for name, cell in zip(names, row, strict=True) if cell is not None} for row in found]

    def with_both(content, exactly=True):
        (folder / "a.jsonl").write_bytes(content.encode(errors="surrogateescape"))
        text = JsonText(Delivered(folder / "a.jsonl"), None)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("ingest_assets.formats.limits.MEGABYTE", BLOCK_BYTES)
            patch.setattr("ingest_assets.core.arrow_writer.GROUP_ROWS", 10)
            arguments = connection, text, first_fields(connection, text), folder / "copy.parquet"
            quick = (landed := read_in_parallel(*arguments)) and rows(landed)
            return quick, exactly and rows(read_by_record(*arguments))

    with connect() as connection:
        yield with_both


@pytest.mark.parametrize(
    "end",
    [
        USUAL,
        f"{USUAL}\r\n{USUAL}\r\n\r\n",
        '{"b": null, "user_id" : 2, "a": "Livre : un"}\n',
        '{"user_id":"007","a":1.50,"b":true}\n{"user_id":"","b":[1, "u"]}\n{"user_id":1.5,"a":nan}\n',
        '{"a":"unu","b":" \\u00c9\\n"}\n{}\n',
        '{"a":"x","never":null}\n',
    ],
)
def test_flat_lines_are_read_in_parallel(read, end):
    quick, exact = read(START + end)
    assert quick == exact


@pytest.mark.parametrize(
    "end",
    [
        '{"user_id":1,"late":"x","b":null}',
        '{"user_id":1,"late"  :  nan}',
        '{"user_id":1,"late":"u"}',
        '{"user_id":1,"A":"x"}',
        '{"a":null,"a":1}',
        '{"a":{"inner":null}}',
        '{"a":0.00001}',
        '{"user_id":-1.5e300}',
        f"{USUAL}\f\n{USUAL}",
        f"\n{USUAL}",
        f"null\n{USUAL}",
        f"{USUAL}{USUAL}",
        f'{{"a":"cut\n{USUAL}',
    ],
)
def test_any_other_line_is_left_to_the_exact_reader(read, end):
    quick, exact = read(f"{START}{end}\n")
    assert quick is None
    assert len(exact) > 25


def test_so_are_a_line_that_may_be_too_deep_and_lines_that_grow_too_long_for_a_row_group(read, monkeypatch):
    assert read(f'{START}{{"a":{"[" * MOST_DEPTH}{"]" * MOST_DEPTH}}}\n', exactly=False)[0] is None
    long_lines = START + f'{{"a":"{"x" * 500}"}}\n' * 20
    assert read(long_lines)[0]
    monkeypatch.setattr("ingest_assets.formats.json.parallel.MOST_GROUP_BYTES", 3000)
    assert read(long_lines)[0] is None


KEYS = st.sampled_from(["user_id", "a", "A", "b", "", "a.b", "it's", 'q":', "filename", "json", "nul\0", "é/~"])
TEXTS = st.text(' ":nu\\,{[É7', max_size=4).map(json.dumps)
FLOATS = st.floats().map(json.dumps) | st.floats(-1e17, 1e17).map("{:f}".format)
VALUES = (
    TEXTS
    | FLOATS
    | st.sampled_from(["null", "null", "7", "-0", "1e2", "1.50", "2" * 20, "true", "NaN", "[]", "[null]"])
)
COLONS = st.sampled_from([":", ": ", " : ", ":  ", "\t:"])


@st.composite
def files(draw):
    colon, keys = draw(COLONS), draw(st.lists(KEYS, min_size=1, max_size=4, unique=True))

    def line(keys):
        return "{" + ",".join(f"{json.dumps(key)}{colon}{draw(VALUES)}" for key in keys) + "}\n"

    first, later = line(keys), draw(st.lists(st.lists(st.sampled_from(keys) | KEYS, max_size=3), max_size=2))
    return first * (1 + BLOCK_BYTES // len(first)) + "".join(map(line, later))


@settings(max_examples=150)
@given(files())
def test_the_parallel_reader_never_differs(read, content):
    quick, exact = read(content)
    assert quick in (None, exact)


def test_an_interrupt_stops_the_writing_at_the_next_row_group(tmp_path):
    def endless():
        yield pa.record_batch({"a": [1]})
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        yield from repeat(pa.record_batch({"a": [1]}), 100_000)

    groups, former = endless(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            write_groups(groups, [tmp_path / "a.parquet"])
    finally:
        signal.signal(signal.SIGINT, former)
    assert next(groups, None) is not None
