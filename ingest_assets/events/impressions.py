"""`impressions`: a file a day, sorted by customer, with one row a ranking."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_TYPES, ORDER
from ingest_assets.core.columns import CUSTOMER, DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents
from ingest_assets.events.cleaning import typed_parts
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE, REJECTS, Staged, parts

# Enrichment reads a few thousand rankings at a time.
ROW_GROUPS = "row_group_size 8192"
# DuckDB works on 2048 rows at a time, however long their lists. So long rankings are handled in slices.
LONG_RANKING, ITEMS_AT_ONCE = 500, 1_000_000
RANKING = (DT, Column("ranking_id", "VARCHAR", "The ranking, or the session that stands for one."), CUSTOMER)
ITEMS = Column("impressions", "STRUCT(item_id BIGINT, is_order BOOLEAN)[]", "The items shown, in order.")


class Impressions(DailyOutput):
    name = "impressions"
    description = "One row per ranking shown to a customer, from impressions files or else from sessions."
    group = "training"
    left_out: ClassVar = {"resent": "sent again later"}
    reads_landed_files = True

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (*RANKING, ITEMS)

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def needs(self, plan: Plan, key: date) -> Needs:
        return super().needs(plan, key) if plan.loaded.from_sessions else {}

    def files(self, plan: Plan, key: date) -> Sequence[LoadedFile]:
        return (plan.loaded.events if plan.loaded.from_sessions else plan.loaded.rankings).get(key, ())

    def direct_files(self, plan: Plan) -> Sequence[LoadedFile] | None:
        return None if plan.loaded.from_sessions else [f for f in plan.loaded.files if f.typed.kind == "impressions"]

    def inputs(self, plan: Plan) -> dict[date, str]:
        if plan.loaded.from_sessions:
            contents = plan.once(action_contents).items()
            return {d: text for d, text in contents if any(f.typed.days[d].has_sessions for f in self.files(plan, d))}
        return {
            day: fingerprint([file.typed.key for file in files] if len(files) > 1 else files[0].typed.days[day].digest)
            for day, files in sorted(plan.loaded.rankings.items())
        }

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        if plan.loaded.from_sessions:
            return partial(from_sessions, plan.home, key)
        return partial(from_files, plan.home, key, self.files(plan, key))


IMPRESSIONS = Impressions()


def from_files(home: Home, day: date, files: Sequence[LoadedFile], connection: Connection) -> Staged:
    """`files` are in order of arrival and path: the last to send a ranking gives it."""
    folder = home.stage()
    typed = [part for file in files for part in typed_parts(home, file, day)]
    keys = [file.typed.key for file in files]
    sql.define(connection, typed_rows=f"select * from {sql.parquet(typed)}")
    resent = sql.write(connection, sql.statement("events/list_resent_rankings"), folder / REJECTS, sources=keys)
    sql.define(connection, resent_rows=f"select * from {sql.parquet([folder / REJECTS])}")
    if max(file.typed.days[day].longest_ranking for file in files) <= LONG_RANKING:
        rows = sql.write(connection, sql.statement("events/keep_rankings"), folder / DAY_FILE, ROW_GROUPS)
    else:
        rows = _keep_in_slices(connection, sql.parquet(typed), folder / DAY_FILE)
    by_source = dict(sql.rows(connection, "select _source, count(*) from resent_rows group by all"))
    if not resent:
        (folder / REJECTS).unlink()
    return Staged(folder, rows, {"resent": by_source} if resent else {})


def _keep_in_slices(connection: Connection, typed: str, target: Path) -> int:
    """Writes a row group for each slice of the rankings, in their order."""
    import pyarrow.parquet as pq

    connection.execute(f"create temp table slices as {sql.statement('events/slice_rankings')}", {"most": ITEMS_AT_ONCE})
    with ExitStack() as stack:
        writer = None
        for (number,) in sql.rows(connection, "select distinct slice from slices order by slice"):
            in_slice = f"(select * from slices where slice = {number})"
            sql.define(
                connection, typed_rows=f"select * from {typed} semi join {in_slice} using (customer_id, ranking_id)"
            )
            rankings = connection.sql(sql.statement("events/keep_rankings")).to_arrow_table()
            writer = writer or stack.enter_context(pq.ParquetWriter(target, rankings.schema, compression="zstd"))
            writer.write_table(rankings)
    return sql.count(connection, [target])


def from_sessions(home: Home, day: date, connection: Connection) -> Staged:
    """Each customer's session with an action stands for a ranking."""
    folder = home.stage()
    sql.define(connection, day_events=f"select * from {sql.parquet(parts(CLEAN_EVENTS.partition(home, day)))}")
    rows = sql.write(
        connection,
        sql.statement("events/derive_rankings"),
        folder / DAY_FILE,
        ROW_GROUPS,
        actions=list(ACTION_TYPES),
        orders=[name for name, action_type in ACTION_TYPES.items() if action_type == ORDER],
    )
    return Staged(folder, rows)
