"""A day of `impressions`: one file, sorted by customer, with one row a ranking."""

from collections.abc import Sequence
from datetime import date

from ingest_assets.events.cleaning import typed_parts
from ingest_assets.intake.sources import Source
from ingest_assets.names import ACTION_TYPES
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import DAY_FILE, REJECTS, parts
from ingest_assets.warehouse.sql import Connection
from ingest_assets.warehouse.staged import Staged

# Enrichment reads a few thousand rankings at a time.
ROW_GROUPS = "row_group_size 8192"


def from_files(home: Home, day: date, sources: Sequence[Source], connection: Connection) -> Staged:
    """`sources` are in order of arrival and path: the last to send a ranking gives it."""
    folder = home.stage()
    typed = [part for source in sources for part in typed_parts(home, source, day)]
    keys = [source.typed.key for source in sources]
    sql.define(connection, typed_rows=f"select * from {sql.parquet(typed)}")
    resent = sql.write(connection, sql.statement("events/list_resent_rankings"), folder / REJECTS, sources=keys)
    sql.define(connection, resent_rows=f"select * from {sql.parquet([folder / REJECTS])}")
    rows = sql.write(connection, sql.statement("events/keep_rankings"), folder / DAY_FILE, ROW_GROUPS)
    by_source = dict(sql.rows(connection, "select _source, count(*) from resent_rows group by all"))
    if not resent:
        (folder / REJECTS).unlink()
    return Staged(folder, rows, {"resent": by_source} if resent else {})


def from_sessions(home: Home, day: date, connection: Connection) -> Staged:
    folder = home.stage()
    sql.define(connection, day_events=f"select * from {sql.parquet(parts(home.partition('clean_events', day)))}")
    rows = sql.write(
        connection,
        sql.statement("events/derive_rankings"),
        folder / DAY_FILE,
        ROW_GROUPS,
        actions=list(ACTION_TYPES),
        orders=[name for name, action_type in ACTION_TYPES.items() if action_type == 3],
    )
    return Staged(folder, rows)
