"""Building a dataset's changes: the rows that differ from their id's row before.

Each has the last moment at which a row confirmed it. New files are merged into the earlier changes, unless one of
their rows contradicts such a stretch, whose inner rows are gone. Every file is then read again.
"""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from ingest_assets.attributes.typing_job import ROWS, AttributesJob
from ingest_assets.core import sql, zones
from ingest_assets.core.columns import Column
from ingest_assets.core.fields import StoredField
from ingest_assets.core.names import CHANGES_FILE
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import prepare
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE, Extent
from ingest_assets.inputs.row_lists import Ints, RowLists, by_key
from ingest_assets.inputs.segment import write_segment
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged

ROWS_AT_ONCE, ONE_ID_IN = 1 << 20, 1 << 10


def build_changes(
    home: Home,
    dataset: str,
    jobs: Sequence[AttributesJob],
    earlier: tuple[Path, set[str]] | None,
    connection: Connection,
) -> Staged:
    """`jobs` are in the order in which they win a tie. `earlier` is a file of changes, and the keys that it covers."""
    fields = [StoredField(each.name, each.type) for each in home.settings.attributes if each.dataset == dataset]
    scratch, folder = home.stage(), home.stage()
    content = f"STRUCT({', '.join(f'{sql.identifier(field.name)} {field.type}' for field in fields)})"
    columns = [Column(name, "BIGINT", "") for name in ("id", "moment", "_line", "_row")]
    columns += [Column("_source", "VARCHAR", ""), Column("content", content, "")]
    names, nothing = ", ".join(column.name for column in columns), sql.no_rows(columns)

    def define(covered: set[str], changes: str) -> None:
        files = [file for job in jobs if job.key not in covered for file in _rows_of(job, scratch, connection)]
        rows = f"select {names} from {sql.parquet(files)} where not is_dropped" if files else nothing
        sql.define(connection, attribute_rows=rows, earlier_changes=changes)

    if earlier:
        packed = ", ".join(sql.identifier(field.name) for field in fields)
        stored = f"select *, struct_pack({packed}) as content from {sql.parquet([earlier[0]])}"
        define(earlier[1], f"select {names}, confirmed from ({stored})")
    if not earlier or sql.rows(connection, sql.statement("attributes/find_contradiction")):
        define(set(), f"select *, moment as confirmed from ({nothing})")
    keys = f"{sql.literals(job.key for job in jobs)}::varchar[]"
    sql.define(
        connection, attribute_sources=f"select unnest({keys}) as _source, generate_subscripts({keys}, 1) as place"
    )
    spans = _spans_of_ids(connection)
    pieces, merge = [scratch / f"{number}.parquet" for number in range(len(spans))], "attributes/merge_changes"
    count = 0
    for piece, span in zip(pieces, spans, strict=True):
        count += sql.write(connection, sql.statement(merge), piece, sql.FLOATS, **span)
    if pieces[1:]:
        sql.write(connection, f"from {sql.parquet(pieces)}", folder / CHANGES_FILE, sql.FLOATS)
    else:
        pieces[0].rename(folder / CHANGES_FILE)
    shutil.rmtree(scratch)

    sql.define(connection, changes=f"select *, file_row_number as _place from {sql.parquet([folder / CHANGES_FILE])}")
    [(first, last)] = sql.rows(connection, "select coalesce(min(moment), 0), coalesce(max(moment), 0) from changes")
    extent = Extent(first, last, least_item=0, greatest_item=count, greatest_type=0, has_dates=False)
    write_segment(folder, extent, {field.name: field.dtype for field in fields}, _pieces(connection, fields))
    digests = {field.name: _digests(connection, field.name, home.settings.day_time_zone, spans) for field in fields}
    return Staged(folder, count, {"files": [(job.key, job.path) for job in jobs], "digests": digests})


def _rows_of(job: AttributesJob, scratch: Path, connection: Connection) -> list[Path]:
    if not (folder := scratch / job.key).exists():
        folder.mkdir()
        with connection.cursor() as cursor:
            job.write_with_rows(prepare(cursor), folder)
    return list(folder.glob(ROWS))


def _spans_of_ids(connection: Connection) -> list[dict[str, int]]:
    """Each has about ROWS_AT_ONCE rows, since sorting all at once would take as much memory as DuckDB may."""
    ids = "select id from attribute_rows union all select id from earlier_changes"
    sample = [id for (id,) in sql.rows(connection, f"from ({ids}) where hash(id) % {ONE_ID_IN} = 0 order by id")]
    edges = sorted({-(2**63), *sample[:: ROWS_AT_ONCE // ONE_ID_IN][1:], 2**63})
    return [{"first_id": first, "last_id": end - 1} for first, end in pairwise(edges)]


def _pieces(connection: Connection, fields: Sequence[StoredField]) -> Iterator[tuple[Ints, RowLists]]:
    """In a segment, the time is the moment, and the item is the row's place in the file."""
    values = "".join(f", coalesce({field.from_event}, {field.missing})" for field in fields)
    query = f"select id, moment, 0::tinyint, _place, 0::tinyint{values} from changes"
    for batch in filter(len, connection.sql(query).to_arrow_reader(ROWS_AT_ONCE)):
        ids, *columns = map(np.from_dlpack, batch.columns)
        yield by_key(ids, dict(zip((TIME, TYPE, ITEM, IS_DATE, *(f.name for f in fields)), columns, strict=True)))


def _digests(connection: Connection, attribute: str, zone: str, spans: list[dict[str, int]]) -> dict[str, str]:
    """Of one attribute's own changes: under `DAY` those within a day, and under `DAY end` those of its date."""
    value, since = sql.identifier(attribute), "make_timestamp((moment - 1) >> 1)"
    day = f"{zones.day_of(zone, since)}::varchar || if(moment & 1 = 1, '', ' end')"
    own = f"""from changes where id between $first_id and $last_id
        qualify {value} is distinct from lag({value}) over (partition by id order by moment)"""
    query, sums = f"select {day}, sum(hash(hash(id, moment, {value}))) from ({own}) group by 1", Counter[str]()
    for span in spans:
        sums.update(dict(sql.rows(connection, query, **span)))
    return {day: str(total) for day, total in sorted(sums.items())}
