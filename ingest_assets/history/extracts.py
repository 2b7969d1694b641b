"""A day of each extract, and of their union `actions`."""

from datetime import date

from ingest_assets.names import ACTION_TYPES, EXTRACTS
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import DAY_FILE, parts
from ingest_assets.warehouse.sql import Connection
from ingest_assets.warehouse.staged import Staged

# Small groups let a range of customers be read without much of its neighbours.
ACTION_ROW_GROUPS = f"row_group_size 32768, {sql.NO_DICTIONARIES}"


def extract_day(home: Home, asset: str, day: date, connection: Connection) -> Staged:
    folder, most, action_type = home.stage(), home.settings.past_actions_count, EXTRACTS[asset]
    event_types = sql.literals(name for name, number in ACTION_TYPES.items() if number == action_type)
    sql.define(
        connection,
        day_actions=f"""
            select user_id as customer_id, event_time as action_time, {action_type}::tinyint as action_type,
                product_id as item_id
            from {sql.parquet(parts(home.partition("clean_events", day)))}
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
    folder = home.stage()
    # A scan for each file, since DuckDB sorts these rows a quarter quicker than those of one scan of all three.
    scans = [f"select * from {sql.parquet([home.partition(asset, day) / DAY_FILE])}" for asset in EXTRACTS]
    sql.define(connection, day_extracts=" union all ".join(scans))
    return Staged(
        folder,
        sql.write(connection, sql.statement("history/union_actions"), folder / DAY_FILE, ACTION_ROW_GROUPS),
    )
