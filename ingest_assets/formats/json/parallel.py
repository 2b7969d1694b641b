"""The fast reader: one parallel DuckDB scan, kept only if every line is one flat object with no value left unread.

DuckDB passes over a key that it wasn't told of. So the values are counted in the file's bytes, and again in the rows.
"""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ingest_assets.core import arrays, sql
from ingest_assets.core.arrow_writer import row_groups, write_groups
from ingest_assets.core.sql import Connection
from ingest_assets.formats import limits
from ingest_assets.formats.json.fields import Fields
from ingest_assets.formats.json.records import JsonText
from ingest_assets.formats.json.survey import Survey, Untidy
from ingest_assets.formats.landed import Landed, with_packed_ids

# A row group is held in memory whole. It has GROUP_BYTES if the lines stay as long as they start.
GROUP_BYTES, MOST_GROUP_BYTES = 32 * limits.MEGABYTE, 128 * limits.MEGABYTE


def read_in_parallel(connection: Connection, text: JsonText, fields: Fields, target: Path) -> Landed | None:
    """None if the file needs the other reader."""
    if text.encoding or text.file.is_packed or not sql.can_name(text.file.path):
        return None
    if not fields.leaves or len(fields.objects) > 1:
        return None
    clean = sorted(set(range(len(fields.leaves))) - set(fields.integer_ids))

    def noted(group: pa.RecordBatch) -> pa.RecordBatch:
        clean[:] = [index for index in clean if _is_clean(group[index])]
        return group

    try:
        with connection.cursor() as cursor:
            rows = write_groups(map(noted, _groups(cursor, text, fields)), [target])
    # Arrow passes on DuckDB's errors as OSError. If one is the disk's, the other reader meets it too.
    except (Untidy, duckdb.InvalidInputException, duckdb.BinderException, duckdb.OutOfMemoryException, OSError):
        return None
    return fields.landed(rows, first_line=1).model_copy(update={"clean": clean})


def _groups(connection: Connection, text: JsonText, fields: Fields) -> Iterator[pa.RecordBatch]:
    """The survey keeps a group ahead, so it shares the cores with the scan, and stops it early."""
    survey, packed, rows, values = Survey(text.file), fields.integer_ids, 0, 0
    survey.extend_to(1)
    group_rows = min(fields.group_rows, GROUP_BYTES * survey.lines // survey.size)
    groups = row_groups(connection, _query(text.file.path, fields), group_rows)
    while True:
        size_before = survey.size
        survey.extend_to(rows + group_rows)
        if survey.size - size_before > MOST_GROUP_BYTES:
            raise Untidy
        if (group := next(groups, None)) is None:
            break
        if any(_has_exponents(column) for column in group.columns if column.type == pa.string()):
            raise Untidy
        rows, values = rows + len(group), values + _values_in(group, len(fields.leaves), packed)
        yield group
    if (rows, values) != (survey.lines, survey.most_values):
        raise Untidy


def _query(file: Path, fields: Fields) -> str:
    keys, width = ", ".join(f"{sql.literal(name)}: 'varchar'" for name in fields.columns), len(fields.leaves)
    rows = f"""
        select * from read_ndjson(
            {sql.literal(sql.exact(file))}, columns = {{{keys}}}, records = true,
            compression = 'uncompressed', hive_partitioning = false
        ) as records ({", ".join(f"c{index}" for index in range(width))})"""
    return with_packed_ids(rows, width, fields.integer_ids, "")


def _values_in(group: pa.RecordBatch, width: int, packed: list[int]) -> int:
    """An id that is no integer is in its `_odd` column alone."""
    filled = sum(len(group) - column.null_count for column in group.columns[:width])
    with_gaps = (index for index in packed if group[index].null_count)
    return int(filled + sum(len(group[f"_odd{at}"].filter(group[at].is_null()).drop_null()) for at in with_gaps))


def _has_exponents(texts: pa.StringArray) -> bool:
    """This scan spells 0.00001 as 1e-05, and the other reader doesn't. Events in two files would then differ."""
    if texts.null_count == len(texts):
        return False
    codes, ends = _bytes_of(texts)
    if codes.min(initial=255) > ord("-"):  # so there is no sign
        return False
    # An exponent has two or three digits, so this byte is its e or its sign.
    fourth_last = codes.take(ends - 4, mode="clip")
    is_likely = (fourth_last == ord("e")) | (fourth_last == ord("-")) | (fourth_last == ord("+"))
    likely = texts.filter(arrays.flags(is_likely))
    return bool(pc.any(pc.match_substring_regex(likely, r"^-?\d(\.\d+)?e[-+]\d+$")).as_py())


def _is_clean(texts: pa.StringArray) -> bool:
    """Looking at all their bytes at once costs a tenth of trimming and lowering each text."""
    if texts.null_count == len(texts):
        return True
    if pc.min(pc.binary_length(texts)).as_py() == 0:
        return False
    codes, _ = _bytes_of(texts)
    return bool(codes.min() >= ord("!") and codes.max() <= ord("~") and (codes - np.uint8(ord("A"))).min() >= 26)


def _bytes_of(texts: pa.StringArray) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """All the texts in a row, and where each ends."""
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset + 1 :][: len(texts)]
    return np.frombuffer(data, np.uint8, ends[-1]), ends
