"""Writing a landed copy anew, without the rows that were found. Every other row keeps its values and its line."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ingest_assets.core import sql
from ingest_assets.core.headers import position_of
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import prepare
from ingest_assets.erasure.finding import Finder, Marked, Request, numbered_rows
from ingest_assets.erasure.subjects import Subject
from ingest_assets.errors import IngestError, Refused
from ingest_assets.formats.landed import Landed, Removed
from ingest_assets.formats.lists import as_json_list
from ingest_assets.storage.home import Home

BLANKED = "a broken row, blanked since it held an erased id"
_GROUP_BYTES, _GROUP_ROWS = 1 << 26, (2048, 122_880)


@dataclass(frozen=True)
class Rewritten:
    removed: Removed  # this time
    landed: Landed
    staged: Path | None  # the new copy, unless no row goes or this is a dry run


class Swept(NamedTuple):
    kept: Rewritten  # without the rows that go for good
    shown: Rewritten  # that, less the rows that are only hidden


def sweep_copy(
    home: Home, subjects: Sequence[Subject], request: Request, is_dry: bool, connection: Connection
) -> Swept:
    """A unit of work, with a subject for each dataset that the copy feeds. The landed copy itself is only read."""
    # A second pass must not count the rows that the first has taken.
    is_dry = is_dry and len(subjects) == 1

    def apply(done: Rewritten, subject: Subject, request: Request) -> Rewritten:
        if not (request.matcher or request.expire_before):
            return done
        subject = replace(subject, copy=done.staged or subject.copy, landed=done.landed)
        try:
            with connection.cursor() as cursor:
                now = _without_rows(home, subject, request, is_dry, prepare(cursor))
        except Refused as refusal:
            if subject.job and subject.job.can_pass_over(refusal):
                return done
            raise
        return Rewritten(done.removed + now.removed, now.landed, now.staged or done.staged)

    kept = Rewritten(Removed(), subjects[0].landed, None)
    for subject in subjects:
        kept = apply(kept, subject, request if subject.is_confirmed else replace(request, matcher=None))
    shown = kept
    for subject in (subject for subject in subjects if not subject.is_confirmed):
        shown = apply(shown, subject, replace(request, expire_before=None))
    return Swept(kept, shown)


def _without_rows(home: Home, subject: Subject, request: Request, is_dry: bool, connection: Connection) -> Rewritten:
    scratch = home.stage()
    try:
        matches = Finder(subject, request, connection, scratch).find() if subject.landed.rows else Marked(Removed())
        if is_dry or not matches.removed.rows:
            return Rewritten(matches.removed, subject.landed, None)
        staged = home.stage() / "copy.parquet"
        return Rewritten(matches.removed, _write(subject, matches, staged, connection), staged)
    finally:
        shutil.rmtree(scratch)


def emptied(home: Home, subject: Subject, removed: Removed, connection: Connection) -> Rewritten:
    """The same for a copy that loses every row."""
    sql.define(connection, dropped_records=f"select _line from ({numbered_rows(subject.copy, subject.landed)})")
    staged = home.stage() / "copy.parquet"
    return Rewritten(removed, _write(subject, Marked(removed), staged, connection), staged)


def _write(subject: Subject, matches: Marked, target: Path, connection: Connection) -> Landed:
    landed, rows, delimiter = subject.landed, "records", subject.options.list_delimiter
    # `footer_rows` goes on being applied as the copy is read, so that it can still be changed.
    sql.define(connection, records=numbered_rows(subject.copy, landed.model_copy(update={"footer_line": None})))
    lists = {position_of(name, landed.columns) for name in subject.options.unnest if matches.has_elements}
    packed = [index for index in landed.packed if index not in lists]
    cells = {f"c{index}": f"c{index}{'_integer' * (index in packed)}" for index in range(len(landed.columns))}
    if matches.has_elements:
        rows = "(from records left join dropped_elements using (_line))"
        cells |= {f"c{at}": _without_elements(f"c{at}", landed.types[at], delimiter) for at in lists if at is not None}
    has_marks = landed.has_marks or bool(matches.removed.blanked)
    marks = {"_line": "_written_line"} | {name: name for name in ("_fault", "_short", "_text") if has_marks}
    odd = {f"_odd{index}": f"c{index}_odd" for index in packed}
    if matches.removed.blanked:
        rows = f"(select *, _line in (from blanked_records) as is_blank from {rows})"
        cells, odd = ({name: f"if(is_blank, null, {value})" for name, value in each.items()} for each in (cells, odd))
        marks |= {
            "_fault": f"if(is_blank, {sql.literal(BLANKED)}, _fault)",
            "_short": "_short and not is_blank",
            "_text": "if(is_blank, null, _text)",
        }
    columns = ", ".join(f"{value} as {name}" for name, value in (cells | marks | odd).items())
    query = f"select {columns} from {rows} as kept where kept._line not in (from dropped_records)"
    # Only their order tells apart the records of one line.
    if landed.has_marks and not landed.is_csv:
        query += " order by kept._line"
    options = f"{sql.FEW_DICTIONARIES}, row_group_size {_group_rows(subject, connection)}"
    written = sql.write(connection, query, target, options)

    [(dropped,)] = sql.rows(connection, "select count(distinct _line) from dropped_records")
    if written != landed.rows - dropped:
        raise IngestError(f"its new landed copy has {written:,} rows, not {landed.rows - dropped:,}")
    lines = {"rows": written, "first_line": None, "has_gaps": not has_marks}
    layout = {**lines, "packed": packed, "instants": []}
    return landed.model_copy(update={**layout, "removed": landed.removed + matches.removed})


def _without_elements(cell: str, type: str, delimiter: str | None) -> str:
    is_kept = "lambda _, place: not list_contains(gone, place)"
    if type.endswith("]"):
        return f"if(gone is null, {cell}, list_filter({cell}, {is_kept}))"
    kept = f"to_json(list_filter({as_json_list(f'{cell}::varchar', delimiter)}, {is_kept}))"
    return f"if(gone is null, {cell}, {kept}::varchar::{type})"


def _group_rows(subject: Subject, connection: Connection) -> int:
    """Few enough that a row group of long lists fits in memory."""
    size = "select sum(greatest(total_uncompressed_size, num_values * 8)) from parquet_metadata($file)"
    [(total,)] = sql.rows(connection, size, file=sql.exact(subject.copy))
    return int(max(_GROUP_ROWS[0], min(_GROUP_ROWS[1], _GROUP_BYTES * subject.landed.rows // (total or 1))))
