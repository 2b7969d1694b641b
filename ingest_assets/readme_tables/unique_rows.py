"""`unique_key`: one row for each key, from the greatest path and then the later line."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.headers import position_of
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.errors import IngestError
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.landing.records import Description


def keep_unique_rows(
    connection: Connection, table: Description, key: list[str], parts: Mapping[Path, LoadedFile], options: str
) -> dict[str, int]:
    """Rewrites the staged parts that lose rows, and counts those by loaded file. A row with a NULL key stays."""
    names = [column.name for column in table.columns]
    if lacking := [name for name in key if position_of(name, names) is None]:
        raise IngestError(f"unique_key: the table has no column {lacking[0]}, only {listed(names, 12)}")
    columns = [table.columns[at] for name in key if (at := position_of(name, names)) is not None]
    ordered = sorted(parts, key=lambda part: (parts[part].path, parts[part].version.arrival))
    ranks = {file.typed.key: rank for rank, file in enumerate(parts[part] for part in ordered)}
    rank_of_part = [ranks[parts[part].typed.key] for part in ordered]
    stored = (
        f"select *, file_index as _part from {sql.parquet(ordered, 'hive_partitioning = false, union_by_name = true')}"
    )
    values = ", ".join(sql.identifier(column.name) for column in columns)
    sql.define(
        connection,
        keyed_rows=f"""
            select row({values}) as row_key, _part, _line, {rank_of_part}[_part::bigint + 1] as file_rank
            from ({sql.no_rows(columns)} union all by name {stored})
            where {" and ".join(f"{sql.identifier(column.name)} is not null" for column in columns)}
        """,
    )
    connection.execute(f"create temp table outdated as {sql.statement('readme_tables/find_outdated_rows')}")
    counts: Counter[str] = Counter()
    for index, rows in sql.rows(connection, "select _part, count(*) from outdated group by _part"):
        part, lines = ordered[index], f"(select _line from outdated where _part = {index})"
        kept = f"select * from {sql.parquet([part])} anti join {lines} using (_line) order by _line"
        sql.write(connection, kept, part.with_suffix(".new"), options)
        # Renamed, since the part is a hard link to the typed rows.
        part.with_suffix(".new").replace(part)
        counts[parts[part].typed.key] += rows
    return dict(counts)
