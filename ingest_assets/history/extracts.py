"""The extracts of each type of action, and their union `actions`."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.actions import ACTION_TYPES, CART, CLICK, ORDER
from ingest_assets.core.columns import CUSTOMER, DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.planning.output import DailyOutput, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE, Staged, parts

# Small groups let a range of customers be read without much of its neighbours.
ACTION_ROW_GROUPS = f"row_group_size 32768, {sql.NO_DICTIONARIES}"


class _OfActions(DailyOutput):
    group = "actions"

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (
            DT,
            CUSTOMER,
            Column("action_time", "TIMESTAMP", "When it happened, in UTC."),
            Column("action_type", "TINYINT", "1 click, 2 cart, 3 order."),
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

    def __init__(self, name: str, action_type: int, noun: str) -> None:
        self.name, self.action_type = name, action_type
        self.description = f"One row per {noun}, at most past_actions_count per customer and day."

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        return partial(extract_day, plan.home, self.action_type, key)

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        return plan[self].facts(day)


class Actions(_OfActions):
    name = "actions"
    description = "One row per click, cart or order: the three extracts together, by customer and newest first."

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return EXTRACTS

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        return partial(union_day, plan.home, key)


EXTRACTS = (
    Extract("clicks_extract", CLICK, "click"),
    Extract("carts_extract", CART, "add to cart"),
    Extract("orders_extract", ORDER, "order"),
)
ACTIONS = Actions()


def _capped_contents(plan: Plan) -> dict[date, str]:
    most = plan.settings.past_actions_count
    return {day: fingerprint(content, most) for day, content in plan.once(action_contents).items()}


def extract_day(home: Home, action_type: int, day: date, connection: Connection) -> Staged:
    """The day's actions of one type, less those of a customer that no history could reach."""
    folder, most = home.stage(), home.settings.past_actions_count
    event_types = sql.literals(name for name, number in ACTION_TYPES.items() if number == action_type)
    sql.define(
        connection,
        day_actions=f"""
            select user_id as customer_id, event_time as action_time, {action_type}::tinyint as action_type,
                product_id as item_id
            from {sql.parquet(parts(CLEAN_EVENTS.partition(home, day)))}
            where event_type in {event_types} and user_id is not null and product_id is not null
        """,
    )
    # Counting by bucket first spares a hash table of all customers, of whom few pass the cap in one day.
    connection.execute(f"create temp table over_cap as {sql.statement('history/count_over_cap')}", {"most": most})
    options = f"{sql.NO_DICTIONARIES}, {sql.ANY_ORDER}"
    sql.write(connection, sql.statement("history/extract_actions"), folder / DAY_FILE, options, most=most)

    written = sql.count(connection, [folder / DAY_FILE])
    counts = "select (select count(*) from day_actions), (select coalesce(sum(excess), 0) from over_cap)"
    [(actions, excess)] = sql.rows(connection, counts)
    miscount = f"{written:,} rows, but clean_events has {actions - excess:,} after the cap"
    return Staged(folder, written, {"over_cap": excess}, "" if written == actions - excess else miscount)


def union_day(home: Home, day: date, connection: Connection) -> Staged:
    """The day's extracts in the order that the kernel needs."""
    folder = home.stage()
    # A scan for each file, since DuckDB sorts these rows a quarter quicker than those of one scan of all three.
    scans = [f"select * from {sql.parquet([extract.partition(home, day) / DAY_FILE])}" for extract in EXTRACTS]
    sql.define(connection, day_extracts=" union all ".join(scans))
    return Staged(
        folder,
        sql.write(connection, sql.statement("history/union_actions"), folder / DAY_FILE, ACTION_ROW_GROUPS),
    )
