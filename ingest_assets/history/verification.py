"""The check on a day of histories: all rankings are there, and a sample equals plain SQL over their actions.

The actions are read whole from the store, whose segments were each checked against clean_events.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays, sql
from ingest_assets.core.clock import day_start, lookback_start
from ingest_assets.core.fields import extra_fields, history_fields, stored_fields
from ingest_assets.core.phrases import counted
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import counts_from_sql, cutoff_sql, history_values, with_tie_order
from ingest_assets.history.enrichment import RankingsOfDay
from ingest_assets.inputs.packing import IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.store import all_time
from ingest_assets.storage.partitions import Staged, parts

# Neighbouring customers share row groups, so a few clusters cost far less than a scattered sample.
CLUSTERS, CLUSTER_SIZE = 2, 12


def sampled_customers(day: RankingsOfDay) -> list[int]:
    with pq.ParquetFile(day.file) as file:
        customers = arrays.as_numpy(file.read(["customer_id"])["customer_id"])
    starts = np.random.default_rng(day.dt.toordinal()).integers(
        max(len(customers) - CLUSTER_SIZE, 0) + 1, size=CLUSTERS
    )
    return sorted({int(customer) for start in starts for customer in customers[start : start + CLUSTER_SIZE]})


def define_sample(day: RankingsOfDay, customers: list[int], connection: Connection) -> None:
    """`sampled_rankings` with their cut-offs, and `sampled_actions`, each with the cut-off from which on it counts."""
    settings, store = day.home.settings, Inputs(day.home.settings, day.folders).store
    fields, keys, file = stored_fields(settings), np.array(customers), day.home.stage() / "actions.parquet"
    actions = store.read(keys, *all_time(len(keys)), store.dtypes)
    columns = [keys[actions.owners], actions[TIME], actions[TYPE], actions[ITEM], actions[IS_DATE].view(np.int8)]
    names = ["customer_id", "time", "action_type", "item_id", "is_date", *(f"stored_{n}" for n in range(len(fields)))]
    table = pa.Table.from_arrays([*map(arrays.numbers, (*columns, *(actions[field.name] for field in fields)))], names)
    # PyArrow's statistics leave NaN out, so DuckDB would trust them that there is none.
    pq.write_table(table, file, compression="none", use_dictionary=False, write_statistics=False)
    values = "".join(f", nullif(stored_{n}, {field.missing}) as _field_{n}" for n, field in enumerate(fields))
    since = day_start(settings, lookback_start(settings, day.dt))
    cutoff = cutoff_sql(settings, f"timestamp '{day_start(settings, day.dt)}'")
    sql.define(
        connection,
        sampled_rankings=f"""
            select *, timestamp '{since}' as since, {cutoff} as cutoff
            from {sql.parquet([day.file])} where customer_id in {customers}""",
        sampled_actions=f"""
            select *, {counts_from_sql(settings)} as counts_from
            from (
                select *, make_timestamp(time) as action_time, is_date = 1 as _is_date{values}
                from {sql.parquet([file])}
            )""",
    )


def check_histories(day: RankingsOfDay, folder: Path, without_history: int, connection: Connection) -> Staged:
    settings, customers = day.home.settings, sampled_customers(day)
    count = sql.count(connection, parts(folder))
    expected = sql.count(connection, [day.file]) - (0 if settings.zero_actions_padding else without_history)
    define_sample(day, customers, connection)
    lists = ", ".join(["actions[:action_count]", *(sql.identifier(f.column.name) for f in history_fields(settings))])
    values = ", ".join(["item_id", *history_values(settings)])
    sql.define(
        connection,
        sampled_output=f"""
            select *, list_zip({lists}) as field_values
            from {sql.parquet(parts(folder))} where customer_id in {customers}""",
        valued_actions=f"select *, row({values}) as field_values from sampled_actions",
    )
    step = with_tie_order(sql.statement("history/compare_histories"), extra_fields(settings))
    [(differing,)] = sql.rows(
        connection, step, most=settings.past_actions_count, keep_empty=settings.zero_actions_padding
    )
    violation = "" if count == expected else f"{count:,} rows, but there are {expected:,} rankings to enrich"
    if differing:
        violation = f"the histories of {counted(differing, 'sampled customer')} differ from plain SQL's"
    return Staged(folder, count, {"customers_checked": len(customers)}, violation)
