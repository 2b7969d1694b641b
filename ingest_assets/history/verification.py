"""The check on some days of histories: all rankings are there, and a sample equals plain SQL over their actions.

The actions are read whole from the store, whose segments were each checked against clean_events.
"""

from collections.abc import Mapping, Sequence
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


def of_customers(files: Mapping[date, list[Path]], customers: Mapping[date, list[int]]) -> str:
    """A query for each day's rows of its customers, with `dt`."""
    return " union all ".join(
        f"select *, date '{day}' as dt from {sql.parquet(each)} where customer_id in {customers[day]}"
        for day, each in files.items()
    )


def _sampled_output(day: RankingsOfDay, folder: Path, customers: list[int]) -> list[Path]:
    """Under on_read, the histories that the loaders would give."""
    if day.home.settings.histories == "stored":
        return parts(folder)
    file = day.home.stage() / "sample.parquet"
    table = pa.concat_tables(pq.ParquetFile(f).read(use_threads=False) for f in parts(folder))
    table = table.filter(arrays.flags(np.isin(arrays.filled(table["customer_id"], "int64", 0), customers)))
    filled = filled_in(day.inputs, day.dt, table)
    filled = filled.set_column(5, "action_count", table["action_count"])
    pq.write_table(filled, file, compression="none", use_dictionary=False, write_statistics=False)
    return [file]


def check_histories(
    days: Sequence[RankingsOfDay], folders: Mapping[date, Path], left_out: Mapping[date, int], connection: Connection
) -> dict[date, Staged]:
    """Several days share one query, so that it is planned once."""
    home, store = days[0].home, days[0].inputs.store
    settings, customers = home.settings, {day.dt: sampled_customers(day, store) for day in days}
    rankings = of_customers({day.dt: [day.file] for day in days}, customers)
    written = of_customers({d.dt: _sampled_output(d, folders[d.dt], customers[d.dt]) for d in days}, customers)
    stored = "".join(f", {stored_column(f.name)} as _field_{n}" for n, f in enumerate(extra_fields(settings)))
    everyone = np.unique(np.concatenate([*customers.values()]))
    actions = f"select *, _key as customer_id{stored} from ({stored_rows(home, store, everyone)})"
    lists = ", ".join(["actions[:action_count]", *(sql.identifier(f.column.name) for f in history_fields(settings))])
    values = ", ".join(["item_id", *history_values(settings)])
    sql.define(
        connection,
        sampled_output=f"select *, list_zip({lists}) as field_values from ({written})",
        sampled_rankings=f"select *, _since as since, _cutoff as cutoff from ({with_bounds(settings, rankings)})",
        valued_actions=f"select *, row({values}) as field_values from ({actions})",
    )
    step = with_tie_order(sql.statement("history/compare_histories"), extra_fields(settings))
    differing = dict(
        sql.rows(connection, step, most=settings.past_actions_count, keep_empty=settings.zero_actions_padding)
    )
    results = {}
    for day in days:
        count = sql.count(connection, parts(folders[day.dt]))
        expected = sql.count(connection, [day.file]) - left_out[day.dt]
        violation = "" if count == expected else f"{count:,} rows, but there are {expected:,} rankings to enrich"
        if day.dt in differing:
            violation = f"the histories of {counted(differing[day.dt], 'sampled customer')} differ from plain SQL's"
        results[day.dt] = Staged(folders[day.dt], count, {"customers_checked": len(customers[day.dt])}, violation)
    return results
