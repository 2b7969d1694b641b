"""A day of each extract, and of their union `actions`."""

from datetime import date

from ingest_assets.names import ACTION_TYPES, EXTRACTS
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import DAY_FILE, parts
from ingest_assets.warehouse.sql import Connection
from ingest_assets.warehouse.staged import Staged

# Small groups let a range of customers be read without much of its neighbours.
ACTION_ROW_GROUPS = "row_group_size 32768, dictionary_size_limit 64"


def extract_day(home: Home, asset: str, day: date, connection: Connection) -> Staged:
    folder = home.stage()
    sql.define(connection, day_events=f"select * from {sql.parquet(parts(home.partition('clean_events', day)))}")
    wanted = {
        "event_types": [name for name, action_type in ACTION_TYPES.items() if action_type == EXTRACTS[asset]],
        "most": home.settings.past_actions_count,
    }
    step = sql.statement("history/extract_actions")
    sql.write(connection, step, folder / DAY_FILE, "dictionary_size_limit 64", action_type=EXTRACTS[asset], **wanted)

    written = sql.count(connection, [folder / DAY_FILE])
    [(expected, over_cap)] = sql.rows(connection, sql.statement("history/count_capped_actions"), **wanted)
    violation = "" if written == expected else f"{written:,} rows, but clean_events has {expected:,} after the cap"
    return Staged(folder, written, {"over_cap": over_cap}, violation)


def union_day(home: Home, day: date, connection: Connection) -> Staged:
    folder = home.stage()
    extracts = [home.partition(asset, day) / DAY_FILE for asset in EXTRACTS]
    sql.define(connection, day_extracts=f"select * from {sql.parquet(extracts)}")
    return Staged(
        folder,
        sql.write(connection, sql.statement("history/union_actions"), folder / DAY_FILE, ACTION_ROW_GROUPS),
    )
