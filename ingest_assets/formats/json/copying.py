"""Writing a JSON file's landed copy. Its keys are taken from its start, and from all of it if others turn up."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.json.fields import Fields, pointer
from ingest_assets.formats.json.mending import mended
from ingest_assets.formats.json.records import SCHEMA, record_batches
from ingest_assets.formats.landed import Landed, with_packed_ids

_IS_OBJECT = r"(starts_with(value, '{') or regexp_matches(value, '^\s*\{')) and json_valid(value)"
_BLANK = sql.literal(" \t\r\n")
_RECORDS = f"""
    select {mended("delivered.value")} as value, place from json_records as delivered
    where if(starts_with(delivered.value, '{{'), true, trim(delivered.value, {_BLANK}) <> '')"""
_NEW_KEY = "a key that the start of the file lacks"


def first_fields(connection: Connection, blocks: Iterator[bytes]) -> Fields:
    return _fields(connection, islice(filter(len, record_batches(blocks)), 1))


def copy_records(connection: Connection, blocks: Callable[[], Iterator[bytes]], target: Path) -> Landed:
    try:
        return _write(connection, blocks(), first_fields(connection, blocks()), target, check_keys=True)
    except duckdb.InvalidInputException as error:
        if _NEW_KEY not in str(error):
            raise
    return _write(connection, blocks(), _fields(connection, record_batches(blocks())), target, check_keys=False)


def _fields(connection: Connection, batches: Iterator[pa.RecordBatch]) -> Fields:
    fields = Fields()
    with _as_records(connection, batches):
        fields.add_from(connection, f"select * from ({_RECORDS}) where {_IS_OBJECT}")
    fields.leaves.pop((), None)
    return fields


def _write(connection: Connection, blocks: Iterator[bytes], fields: Fields, target: Path, check_keys: bool) -> Landed:
    values, cells = fields.extraction("record")
    keys, has_new_key = _keys(fields)
    # In a `where`, this check would be pushed down to the scan, and parse each record once more.
    on_new_key = f"when {has_new_key} then error('{_NEW_KEY}')" if check_keys else ""
    fault = "if(json_valid(value), 'not a JSON object', 'not valid JSON')"
    texts = f"""
        select {"".join(f"{cell} as c{index}, " for index, cell in enumerate(cells))} place as _line,
            case when record is null then {fault} {on_new_key} end as _fault, false as _short,
            case when record is null then rtrim(value, {_BLANK}) end as _text
        from (
            select *, {values} as _values, {keys} as _keys
            from (select *, case when {_IS_OBJECT} then value end as record from ({_RECORDS}))
        )
    """
    query = with_packed_ids(texts, len(cells), fields.integer_ids, "_line, _fault, _short, _text")
    options = f"use_tmp_file false, row_group_size {fields.group_rows}, {sql.FEW_DICTIONARIES}"
    with _as_records(connection, record_batches(blocks)):
        rows = sql.write(connection, query, target, options)
    if rows and not cells:
        raise Refused("no line holds a JSON object with a key; export one object a line, or one array of objects")
    return fields.landed(rows)


def _keys(fields: Fields) -> tuple[str, str]:
    """SQL for `_keys`, the keys of each of a record's objects; and over those and `_values`, for whether one is new."""
    objects = fields.objects or {(): {}}
    is_flat, tests = len(objects) == 1, []
    for index, names in enumerate(objects.values(), 1):
        # Most records have just the known keys, in their order. An enum looks the others up without a table a row.
        found, known = "_keys" if is_flat else f"_keys[{index}]", ", ".join(map(sql.literal, names))
        count = f"list_count(try_cast({found} as enum({known})[]))" if names else "0"
        tests.append(f"if({found} = [{known}]::varchar[], false, len({found}) > {count})")
    leaves = (f"_values[{index}]" for index, steps in enumerate(fields.leaves, 1) if steps not in objects)
    if became_object := " or ".join(f"starts_with({leaf}, '{{\"')" for leaf in leaves):
        tests.append(f"if(record like '{{%{{%' or record not like '{{%', {became_object}, false)")
    paths = "" if is_flat else f", {sql.literals(map(pointer, objects))}"
    return f"json_keys(record{paths})", " or ".join(tests)


class _Stream:
    """Hands DuckDB the batches one at a time. Given a reader itself, it would read far ahead."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self.batches = batches
        self.error: BaseException | None = None

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(SCHEMA, self._until_error()).__arrow_c_stream__()

    def _until_error(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self.batches
        except Exception as error:
            self.error = error


@contextmanager
def _as_records(connection: Connection, batches: Iterator[pa.RecordBatch]) -> Iterator[None]:
    """Names the batches `json_records` for one query. DuckDB would turn their error into one of its own."""
    connection.register("json_records", stream := _Stream(batches))
    try:
        yield
    finally:
        connection.unregister("json_records")
    if stream.error:
        raise stream.error
