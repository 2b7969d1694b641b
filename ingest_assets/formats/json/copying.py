"""Writing a JSON file's landed copy. Its keys are taken from its start, and from all of it if others turn up."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.json.fields import Fields, pointer
from ingest_assets.formats.json.records import SCHEMA, record_batches
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.text import Text

_IS_OBJECT = r"(starts_with(value, '{') or regexp_matches(value, '^\s*\{')) and json_valid(value)"
_BLANK = sql.literal(" \t\r\n")
_NEW_KEY = "a key that the start of the file lacks"


def first_fields(connection: Connection, text: Text) -> Fields:
    return _fields(connection, islice(filter(len, record_batches(text)), 1))


def copy_records(connection: Connection, text: Text, target: Path) -> Landed:
    fields = first_fields(connection, text)
    try:
        return _write(connection, text, fields, target, check_keys=True)
    except duckdb.InvalidInputException as error:
        if _NEW_KEY not in str(error):
            raise
    return _write(connection, text, _fields(connection, record_batches(text)), target, check_keys=False)


def _fields(connection: Connection, batches: Iterator[pa.RecordBatch]) -> Fields:
    fields = Fields()
    with _as_records(connection, batches):
        fields.add_from(connection, f"select * from json_records where {_IS_OBJECT}")
    fields.leaves.pop((), None)
    return fields


def _write(connection: Connection, text: Text, fields: Fields, target: Path, check_keys: bool) -> Landed:
    values, cells = fields.extraction("record")
    known = f"case when {_has_new_key(fields)} then error('{_NEW_KEY}') end is null" if check_keys else "true"
    fault = "if(json_valid(value), 'not a JSON object', 'not valid JSON')"
    query = f"""
        select {"".join(f"{cell} as c{index}, " for index, cell in enumerate(cells))} place as _line,
            case when record is null then {fault} end as _fault, false as _short,
            case when record is null then rtrim(value, {_BLANK}) end as _text
        from (
            select *, {values} as _values
            from (select *, case when {_IS_OBJECT} then value end as record from json_records)
        )
        where case when record is null then trim(value, {_BLANK}) <> '' else {known} end
    """
    group_rows = max(2048, min(122_880, 4_000_000 // max(len(cells), 1)))
    with _as_records(connection, record_batches(text)):
        rows = sql.write(
            connection, query, target, f"use_tmp_file false, row_group_size {group_rows}, {sql.FEW_DICTIONARIES}"
        )
    if rows and not cells:
        raise Refused("no line holds a JSON object with a key; export one object a line, or one array of objects")
    return Landed(columns=list(fields.columns), types=["VARCHAR"] * len(cells), rows=rows, first_line=None)


def _has_new_key(fields: Fields) -> str:
    objects = fields.objects or {(): {}}
    keys = f"json_keys(record, {sql.literals(map(pointer, objects))})"
    known = ", ".join(f"{sql.literals(names)}::varchar[]" for names in objects.values())
    unknown = f"list_bool_or(list_transform({keys}, lambda found, at_: not list_has_all([{known}][at_], found)))"
    leaves = (f"_values[{index}]" for index, steps in enumerate(fields.leaves, 1) if steps not in objects)
    return " or ".join([unknown, *(f"starts_with({leaf}, '{{\"')" for leaf in leaves)])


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
