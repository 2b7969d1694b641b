"""The extracts of each type of action, and their union `actions`."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.actions import CART, CLICK, ORDER
from ingest_assets.core.columns import CUSTOMER, DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents
from ingest_assets.history.fields import actions_of, extra_fields, with_tie_order
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE, Staged, parts

# Small groups let a range of customers be read without much of its neighbours. Many make a long footer.
GROUP_ROWS, MOST_GROUPS = 16_384, 512
# With cutoff = "ranking", all the timed actions of the customers who pass the cap, since a history may end mid-day.
BUSY_FILE = "_busy.pq"


class _OfActions(DailyOutput):
    group = "actions"

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (
            DT,
            CUSTOMER,
            Column("action_time", "TIMESTAMP", "When it happened, in UTC."),
            Column("action_type", "TINYINT", "1 click, 2 cart, 3 order, or a code of action_types."),
            Column("item_id", "BIGINT", "The item acted on."),
        )

    def inputs(self, plan: Plan) -> dict[date, str]:
        return plan.once(_capped_contents)

    def overwrites(self, settings: Settings, incremental: bool) -> bool:
        mode = settings.actions_incremental_output_mode if incremental else settings.actions_normalize_output_mode
        return mode == "overwrite"


class Extract(_OfActions):
    blocking_check = BlockingCheck(
        "extract_matches_clean_events", "Each day has as many rows as clean_events has after the cap."
    )

    def __init__(self, name: str, action_type: int | None, noun: str) -> None:
        """With no `action_type` it has those of the action_types setting, and exists only then."""
        self.name, self.action_type, self.yields_to_tables = name, action_type, action_type is None
        self.description = f"One row per {noun}, at most past_actions_count per customer and day."

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def exists(self, settings: Settings) -> bool:
        return bool(self.action_type or settings.action_types)

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        codes = {self.action_type} if self.action_type else set(plan.settings.action_types.values())
        return partial(extract_day, plan.home, codes, key)

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        return plan[self].facts(day)


class Actions(_OfActions):
    name = "actions"
    description = "One row per click, cart or order: the extracts together, by customer and newest first."

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return [extract for extract in EXTRACTS if extract.exists(settings)]

    def needs(self, plan: Plan, key: date) -> Needs:
        return super().needs(plan, key) | ({CLEAN_EVENTS: [key]} if plan.settings.cutoff == "ranking" else {})

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        is_capped = any(plan[extract].facts(key)["over_cap"] for extract in self.parents(plan.settings))
        rows = sum(file.typed.days[key].rows for file in self.files(plan, key))
        return partial(union_day, plan.home, key, is_capped, max(GROUP_ROWS, rows // MOST_GROUPS))


EXTRACTS = (
    Extract("clicks_extract", CLICK, "click"),
    Extract("carts_extract", CART, "add to cart"),
    Extract("orders_extract", ORDER, "order"),
    Extract("other_extract", None, "action of the types in action_types"),
)
ACTIONS = Actions()


def _capped_contents(plan: Plan) -> dict[date, str]:
    settings = plan.settings
    shape: list[object] = [settings.past_actions_count]
    shape += [settings.action_types, extra_fields(settings)] if settings.action_types or extra_fields(settings) else []

    def dates(day: date) -> list[object]:
        digests = sorted(file.typed.days[day].date_digest or "" for file in plan.loaded.events[day])
        return [digests] if settings.cutoff == "ranking" else []

    return {day: fingerprint(content, *shape, *dates(day)) for day, content in plan.once(action_contents).items()}


def _file_options(settings: Settings) -> str:
    has_floats = any(field.is_float for field in extra_fields(settings))
    return sql.NO_DICTIONARIES if has_floats else f"{sql.NO_DICTIONARIES}, {sql.NO_FLOATS}"


def extract_day(home: Home, codes: Collection[int], day: date, connection: Connection) -> Staged:
    """The day's actions of these types, less those of a customer that no history could reach."""
    folder, most = home.stage(), home.settings.past_actions_count
    events = sql.parquet(parts(CLEAN_EVENTS.partition(home, day)))
    sql.define(connection, day_actions=actions_of(events, home.settings, codes))
    # Counting by bucket first spares a hash table of all customers, of whom few pass the cap in one day.
    [(actions, fullest_bucket)] = sql.rows(connection, sql.statement("history/count_actions"))
    query, excess = "select * from day_actions", 0
    if fullest_bucket > most:
        connection.execute(f"create temp table over_cap as {sql.statement('history/count_over_cap')}", {"most": most})
        [(excess,)] = sql.rows(connection, "select coalesce(sum(excess), 0) from over_cap")
        query = with_tie_order(sql.statement("history/extract_actions"), home.settings).replace("$most", str(most))
    sql.write(connection, query, folder / DAY_FILE, f"{_file_options(home.settings)}, {sql.ANY_ORDER}")

    written = sql.count(connection, [folder / DAY_FILE])
    miscount = f"{written:,} rows, but clean_events has {actions - excess:,} after the cap"
    return Staged(folder, written, {"over_cap": excess}, "" if written == actions - excess else miscount)


def union_day(home: Home, day: date, is_capped: bool, group_rows: int, connection: Connection) -> Staged:
    """The day's extracts in the order that the kernel needs."""
    folder, settings = home.stage(), home.settings
    step = with_tie_order(sql.statement("history/union_actions"), settings)
    # A scan for each file, since DuckDB sorts these rows a quarter quicker than those of one scan of all three.
    scans = [
        f"select * from {sql.parquet([each.partition(home, day) / DAY_FILE])}" for each in ACTIONS.parents(settings)
    ]
    sql.define(connection, day_extracts=" union all ".join(scans))
    options = f"{_file_options(settings)}, row_group_size {group_rows}"
    rows = sql.write(connection, step, folder / DAY_FILE, options)
    if is_capped and settings.cutoff == "ranking":
        events = sql.parquet(parts(CLEAN_EVENTS.partition(home, day)))
        sql.define(connection, day_actions=actions_of(events, settings, set(settings.actions.values())))
        over_cap = sql.statement("history/count_over_cap").replace("$most", str(settings.past_actions_count))
        busy = f"select * from day_actions semi join ({over_cap}) using (customer_id) where not _is_date"
        sql.define(connection, day_extracts=busy)
        sql.write(connection, step, folder / BUSY_FILE, options)
    return Staged(folder, rows)
