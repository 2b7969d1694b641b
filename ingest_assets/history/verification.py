"""The check on a day of histories: all rankings are there, and a sample equals plain SQL over their actions.

The actions are read whole from the store, whose segments were each checked against clean_events.
"""

from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import arrays, sql
from ingest_assets.core.fields import extra_fields, history_fields
from ingest_assets.core.phrases import counted
from ingest_assets.core.sql import Connection
from ingest_assets.history.action_rows import counts_from_sql, history_values, with_bounds, with_tie_order
from ingest_assets.history.enrichment import RankingsOfDay, filled_in
from ingest_assets.inputs.packing import DTYPES, IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.reader import Inputs
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.inputs.store import Store, all_time
from ingest_assets.inputs.totals import as_floats
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged, parts

# Neighbouring customers share row groups, so a few clusters cost far less than a scattered sample.
CLUSTERS, CLUSTER_SIZE = 2, 12
MOST_ACTIONS = 50_000  # past which the busiest of them are left out, though never all


def neighbours(rankings: Path, day: date, clusters: int, size: int) -> Ints:
    """The customers of some runs of a day's rankings, ascending."""
    with pq.ParquetFile(rankings) as file:
        customers = arrays.as_numpy(file.read(["customer_id"], use_threads=False)["customer_id"])
    starts = np.random.default_rng(day.toordinal()).integers(max(len(customers) - size, 0) + 1, size=clusters)
    return np.unique(np.concatenate([customers[start : start + size] for start in starts]))


def sampled_customers(day: RankingsOfDay, store: Store) -> list[int]:
    sampled = neighbours(day.file, day.dt, CLUSTERS, CLUSTER_SIZE)
    order = (counts := store.count(sampled, *all_time(len(sampled)))).argsort(kind="stable")
    return sorted(sampled[order[: counts[order].cumsum().searchsorted(MOST_ACTIONS) + 1]].tolist())


def stored_column(field: str) -> str:
    """Of `stored_rows`."""
    return sql.identifier(f"_of_{field}")


def stored_rows(home: Home, store: Store, keys: Ints) -> str:
    """A query for all of these keys' rows, each with its `_key` and its `_place`, and with NULL for what is missing."""
    rows, file = store.read(keys, *all_time(len(keys)), store.dtypes), home.stage() / "rows.parquet"
    columns = rows.columns | {"_key": keys[rows.owners], "_place": np.arange(rows.offsets[-1])}
    columns[IS_DATE] = rows[IS_DATE].view(np.int8)
    fields = store.dtypes.keys() - DTYPES.keys()
    with_nulls = {
        (name if name in DTYPES or name[0] == "_" else f"_of_{name}"): arrays.numbers(
            values, np.isnan(as_floats(values)) if name in fields else None
        )
        for name, values in columns.items()
    }
    pq.write_table(
        pa.Table.from_arrays([*with_nulls.values()], [*with_nulls]),
        file,
        compression="none",
        use_dictionary=False,
        write_statistics=False,
    )
    return f"""
        select *, {counts_from_sql(home.settings)} as counts_from
        from (
            select * replace (make_timestamp({TIME}) as action_time, {IS_DATE} = 1 as _is_date),
                {TYPE} as action_type, {ITEM} as item_id
            from {sql.parquet([file])}
        )"""


def _sampled_output(day: RankingsOfDay, inputs: Inputs, folder: Path, customers: list[int]) -> list[Path]:
    """Under on_read, the histories that the loaders would give."""
    if day.home.settings.histories == "stored":
        return parts(folder)
    file, table = day.home.stage() / "sample.parquet", pa.concat_tables(pq.ParquetFile(f).read() for f in parts(folder))
    table = table.filter(arrays.flags(np.isin(arrays.filled(table["customer_id"], "int64", 0), customers)))
    filled = filled_in(inputs, day.dt, table)
    filled = filled.set_column(5, "action_count", table["action_count"])
    pq.write_table(filled, file, compression="none", use_dictionary=False, write_statistics=False)
    return [file]


def check_histories(day: RankingsOfDay, folder: Path, without_history: int, connection: Connection) -> Staged:
    settings, inputs = day.home.settings, day.inputs
    customers = sampled_customers(day, inputs.store)
    count = sql.count(connection, parts(folder))
    expected = sql.count(connection, [day.file]) - (0 if settings.zero_actions_padding else without_history)
    stored = "".join(f", {stored_column(f.name)} as _field_{n}" for n, f in enumerate(extra_fields(settings)))
    rankings = f"select *, date '{day.dt}' as dt from {sql.parquet([day.file])} where customer_id in {customers}"
    actions = f"select *, _key as customer_id{stored} from ({stored_rows(day.home, inputs.store, np.array(customers))})"
    lists = ", ".join(["actions[:action_count]", *(sql.identifier(f.column.name) for f in history_fields(settings))])
    values = ", ".join(["item_id", *history_values(settings)])
    sql.define(
        connection,
        sampled_output=f"""
            select *, list_zip({lists}) as field_values
            from {sql.parquet(_sampled_output(day, inputs, folder, customers))} where customer_id in {customers}""",
        sampled_rankings=f"select *, _since as since, _cutoff as cutoff from ({with_bounds(settings, rankings)})",
        valued_actions=f"select *, row({values}) as field_values from ({actions})",
    )
    step = with_tie_order(sql.statement("history/compare_histories"), extra_fields(settings))
    [(differing,)] = sql.rows(
        connection, step, most=settings.past_actions_count, keep_empty=settings.zero_actions_padding
    )
    violation = "" if count == expected else f"{count:,} rows, but there are {expected:,} rankings to enrich"
    if differing:
        violation = f"the histories of {counted(differing, 'sampled customer')} differ from plain SQL's"
    return Staged(folder, count, {"customers_checked": len(customers)}, violation)
