"""`impressions`: a file a day, sorted by customer, with one row a ranking."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from ingest_assets.core import sql
from ingest_assets.core.columns import CUSTOMER, DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import DETAILS
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents, with_deliveries
from ingest_assets.events.cleaning import typed_parts
from ingest_assets.events.sessions import days_of_sessions, days_with_sessions, derive_rankings
from ingest_assets.events.split_rankings import MOST_ITEMS, join_pieces
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import DAY_FILE, Staged

# Enrichment reads a few thousand rankings at a time.
ROW_GROUPS = "row_group_size 2048"
# DuckDB works on 2048 rows at a time, however long their lists. So long rankings are handled in slices.
LONG_RANKING, ITEMS_AT_ONCE = 500, 1_000_000
RANKING = (DT, Column("ranking_id", "VARCHAR", "The ranking, or the session that stands for one."), CUSTOMER)
ITEMS = Column("impressions", "STRUCT(item_id BIGINT, is_order BOOLEAN)[]", "The items shown, in order.")
SHOWN_AT = Column("shown_at", "TIMESTAMP", "When it was shown, in UTC, or when the session's first action was.")
LOGGED_POSITION = Column("logged_position", "BIGINT", "The item's position as it was delivered.")


@warning_check
def rankings_are_whole(plan: Plan) -> list[Finding]:
    """No ranking was replaced by a later one, or cut to the limit of 10,000 items."""
    by_key, cut = plan.loaded.by_key, dict[date, int]()
    replaced: dict[tuple[str, ...], dict[date, int]] = defaultdict(dict)
    for day, manifest in plan[IMPRESSIONS].all_current.items():
        facts = manifest.facts
        if items := facts.get("items_past_limit", 0) + sum(facts.get("past_limit", {}).values()):
            cut[day] = items
        for key, rows in facts.get("resent", {}).items():
            replaced[tuple(by_key[each].path for each in (key, *facts["replaced_by"][key]))][day] = rows
    findings = [
        Finding(
            f"{listed(dict.fromkeys(later))} replaces {counted(sum(days.values()), 'row')} of rankings in {earlier} on "
            f"{spans(days)}; they are listed in `rejects`, and rows with different `position`s would be joined",
            [earlier, *later],
            list(days),
            sum(days.values()),
        )
        for (earlier, *later), days in replaced.items()
    ]
    message = (
        f"{spans(cut)}: {counted(sum(cut.values()), 'item')} past a ranking's limit of {MOST_ITEMS:,}; see `rejects`"
    )
    return findings + ([Finding(message, days=list(cut), rows=sum(cut.values()))] if cut else [])


class Impressions(DailyOutput):
    name = "impressions"
    description = "One row per ranking shown to a customer, from impressions files or else from sessions."
    group = "training"
    left_out: ClassVar = {"resent": "sent again later", "past_limit": "past their ranking's limit"}
    warning_checks = (rankings_are_whole,)
    reads_landed_files = True

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (*RANKING, ITEMS, SHOWN_AT)

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def caches(self, settings: Settings) -> Sequence[Output[Any]]:
        return CLEAN_EVENTS.caches(settings)

    def needs(self, plan: Plan, key: date) -> Needs:
        return {CLEAN_EVENTS: days_of_sessions(plan, key)} if plan.loaded.from_sessions else {}

    def files(self, plan: Plan, key: date) -> Sequence[LoadedFile]:
        return (plan.loaded.events if plan.loaded.from_sessions else plan.loaded.rankings).get(key, ())

    def direct_files(self, plan: Plan) -> Sequence[LoadedFile] | None:
        return None if plan.loaded.from_sessions else [f for f in plan.loaded.files if f.typed.kind == "impressions"]

    def inputs(self, plan: Plan) -> dict[date, str]:
        settings = plan.settings
        kept = settings.kept_columns(of_rankings=True)
        if plan.loaded.from_sessions:
            contents, rules = plan.once(action_contents), (settings.session_gap_minutes, sorted(settings.action_types))
            return {
                day: fingerprint([contents[each] for each in days_of_sessions(plan, day)], rules, kept)
                for day in days_with_sessions(plan)
            }
        return {
            day: fingerprint(
                [(file.typed.key, delivery, bool(file.version.part)) for file, delivery in with_deliveries(files)]
                if len(files) > 1
                else files[0].typed.days[day].digest,
                kept,
            )
            for day, files in sorted(plan.loaded.rankings.items())
        }

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        if plan.loaded.from_sessions:
            events = [file for day in days_of_sessions(plan, key) for file in plan[CLEAN_EVENTS].files(day)]
            return partial(_from_sessions, plan.home, key, events)
        return partial(from_files, plan.home, key, self.files(plan, key))

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        return super().metadata(plan, day) | label_metadata(plan[self].facts(day))


IMPRESSIONS = Impressions()


def details_column(settings: Settings) -> Column:
    columns = (LOGGED_POSITION, *settings.kept_columns(of_rankings=True))
    return Column(DETAILS, f"STRUCT({', '.join(f'{sql.identifier(c.name)} {c.type}' for c in columns)})[]", "")


def label_metadata(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Numbers, which the UI plots by day. A share is of the rankings that have the label."""
    shown: dict[str, Any] = {}
    for name, counts in facts.get("labels", {}).items():
        shown |= {f"{name}_{figure}": value for figure, value in counts.items()}
        if counts["labelled_rankings"]:
            shown[f"{name}_share_with_a_positive"] = counts["with_a_positive"] / counts["labelled_rankings"]
    return shown


def from_files(home: Home, day: date, files: Sequence[LoadedFile], connection: Connection) -> Staged:
    """`files` are in order of arrival and path."""
    folder, typed = home.stage(), sql.parquet(part for file in files for part in typed_parts(home, file, day))
    rankings, facts = join_pieces(connection, typed, files, folder, home.stage())
    rows = _write_rankings(
        connection, rankings, max(f.typed.days[day].longest_ranking for f in files), folder / DAY_FILE
    )
    return Staged(folder, rows, _labels(connection, folder) | facts)


def _labels(connection: Connection, folder: Path) -> dict[str, object]:
    """How many rankings have an ordered item, and how many have both that and another."""
    labels = "list_transform(impressions, lambda item: item.is_order) as labels"
    sql.define(connection, ranking_labels=f"select {labels} from {sql.parquet([folder / DAY_FILE])}")
    return {"labels": {"is_order": sql.records(connection, sql.statement("events/count_labels"))[0]}}


def _write_rankings(connection: Connection, rankings: str, longest: int, target: Path) -> int:
    """In their order. Long ones get a row group for each slice."""
    sql.define(connection, whole_rankings=rankings)
    if longest <= LONG_RANKING:
        return sql.write(connection, sql.statement("events/keep_rankings"), target, ROW_GROUPS)
    import pyarrow.parquet as pq

    sql.keep(connection, "slices", "events/slice_rankings", most=ITEMS_AT_ONCE)
    with ExitStack() as stack:
        writer = None
        for (number,) in sql.rows(connection, "select distinct slice from slices order by slice"):
            in_slice = f"(from slices where slice = {number})"
            sql.define(
                connection, whole_rankings=f"from ({rankings}) semi join {in_slice} using (customer_id, ranking_id)"
            )
            table = connection.sql(sql.statement("events/keep_rankings")).to_arrow_table()
            writer = writer or stack.enter_context(pq.ParquetWriter(target, table.schema, compression="zstd"))
            writer.write_table(table)
    return sql.count(connection, [target])


def _from_sessions(home: Home, day: date, events: list[Path], connection: Connection) -> Staged:
    folder = home.stage()
    rankings, past_limit = derive_rankings(connection, home.settings, day, events, folder)
    with_details = f"select *, null::{details_column(home.settings).type} as {DETAILS} from ({rankings})"
    rows = sql.write(connection, with_details, folder / DAY_FILE, ROW_GROUPS)
    return Staged(folder, rows, _labels(connection, folder) | {"items_past_limit": past_limit})
