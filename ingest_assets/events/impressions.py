"""`impressions`: a file a day, sorted by customer, with one row a ranking."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from ingest_assets.core import sql
from ingest_assets.core.actions import ORDER
from ingest_assets.core.columns import CUSTOMER, DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents
from ingest_assets.events.cleaning import typed_parts
from ingest_assets.events.split_rankings import join_pieces, joined_files
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE, REJECTS, Staged, parts

# Enrichment reads a few thousand rankings at a time.
ROW_GROUPS = "row_group_size 2048"
# DuckDB works on 2048 rows at a time, however long their lists. So long rankings are handled in slices.
LONG_RANKING, ITEMS_AT_ONCE = 500, 1_000_000
RANKING = (DT, Column("ranking_id", "VARCHAR", "The ranking, or the session that stands for one."), CUSTOMER)
ITEMS = Column("impressions", "STRUCT(item_id BIGINT, is_order BOOLEAN)[]", "The items shown, in order.")
SHOWN_AT = Column("shown_at", "TIMESTAMP", "When it was shown, in UTC, or when the session's first action was.")
LOGGED_POSITION = Column("logged_position", "BIGINT", "The item's position as it was delivered.")
# A column of the files alone: for each item its logged_position and kept columns, or NULL if none has any.
DETAILS = "_details"


class Impressions(DailyOutput):
    name = "impressions"
    description = "One row per ranking shown to a customer, from impressions files or else from sessions."
    group = "training"
    left_out: ClassVar = {"resent": "sent again later"}
    reads_landed_files = True

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (*RANKING, ITEMS, SHOWN_AT)

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def caches(self, settings: Settings) -> Sequence[Output[Any]]:
        return CLEAN_EVENTS.caches(settings)

    def needs(self, plan: Plan, key: date) -> Needs:
        return super().needs(plan, key) if plan.loaded.from_sessions else {}

    def files(self, plan: Plan, key: date) -> Sequence[LoadedFile]:
        return (plan.loaded.events if plan.loaded.from_sessions else plan.loaded.rankings).get(key, ())

    def direct_files(self, plan: Plan) -> Sequence[LoadedFile] | None:
        return None if plan.loaded.from_sessions else [f for f in plan.loaded.files if f.typed.kind == "impressions"]

    def inputs(self, plan: Plan) -> dict[date, str]:
        settings = plan.settings
        kept = settings.kept_columns(of_rankings=True)
        if plan.loaded.from_sessions:
            contents, rules = plan.once(action_contents), (settings.session_gap_minutes, sorted(settings.action_types))
            return {day: fingerprint(contents[day], rules, kept) for day in days_with_sessions(plan)}
        return {
            day: fingerprint(
                [file.typed.key for file in files] if len(files) > 1 else files[0].typed.days[day].digest,
                kept,
                *joined_files(files),
            )
            for day, files in sorted(plan.loaded.rankings.items())
        }

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        if plan.loaded.from_sessions:
            return partial(from_sessions, plan.home, key)
        return partial(from_files, plan.home, key, self.files(plan, key))


IMPRESSIONS = Impressions()


def details_column(settings: Settings) -> Column:
    columns = (LOGGED_POSITION, *settings.kept_columns(of_rankings=True))
    return Column(DETAILS, f"STRUCT({', '.join(f'{sql.identifier(c.name)} {c.type}' for c in columns)})[]", "")


def days_with_sessions(plan: Plan) -> list[date]:
    """The days from whose events rankings can be derived."""
    by_gap, events = plan.settings.session_gap_minutes is not None, plan.loaded.events
    return [day for day in plan.loaded.event_days if by_gap or any(f.typed.days[day].has_sessions for f in events[day])]


def from_files(home: Home, day: date, files: Sequence[LoadedFile], connection: Connection) -> Staged:
    """`files` are in order of arrival and path: the last to send a ranking gives it."""
    folder = home.stage()
    typed = [part for file in files for part in typed_parts(home, file, day)]
    keys = [file.typed.key for file in files]
    sql.define(connection, typed_rows=f"select * from {sql.parquet(typed)}")
    connection.execute(
        f"create temp table resent_rows as {sql.statement('events/list_resent_rankings')}", {"sources": keys}
    )
    rankings = join_pieces(connection, sql.parquet(typed), files, home)
    if max(file.typed.days[day].longest_ranking for file in files) <= LONG_RANKING:
        rows = sql.write(connection, sql.statement("events/keep_rankings"), folder / DAY_FILE, ROW_GROUPS)
    else:
        rows = _keep_in_slices(connection, rankings, folder / DAY_FILE)
    by_source = dict(sql.rows(connection, "select _source, count(*) from resent_rows group by all"))
    if by_source:
        sql.write(connection, "select * exclude (_line, _row) from resent_rows", folder / REJECTS)
    return Staged(folder, rows, _labels(connection, folder) | ({"resent": by_source} if by_source else {}))


def _labels(connection: Connection, folder: Path) -> dict[str, object]:
    """How many rankings have an ordered item, and how many have both that and another."""
    sql.define(connection, day_rankings=f"select * from {sql.parquet([folder / DAY_FILE])}")
    return sql.records(connection, sql.statement("events/count_labels"))[0]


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
    settings = home.settings
    step = sql.statement("events/derive_rankings")
    rows = sql.write(
        connection,
        f"select *, null::{details_column(settings).type} as {DETAILS} from ({step})",
        folder / DAY_FILE,
        ROW_GROUPS,
        actions=list(settings.actions),
        orders=[name for name, action_type in settings.actions.items() if action_type == ORDER],
        gap=settings.session_gap_minutes,
    )
    return Staged(folder, rows, _labels(connection, folder))
