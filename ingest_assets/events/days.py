"""Reading Parquet files that lie in a folder a day."""

from collections.abc import Iterable

from ingest_assets.warehouse import sql


def by_day(patterns: Iterable[str]) -> str:
    """A query for their rows, with `dt`. A filter on `dt` skips the other days' files.

    DuckDB's Hive partitioning would take the first `dt=` of a path, which may be above the home.
    """
    files = f"read_parquet({sql.literals(patterns)}, hive_partitioning = false, filename = true)"
    return f"select * exclude (filename), regexp_extract(filename, '/dt=([^/]+)/[^/]+$', 1)::date as dt from {files}"
