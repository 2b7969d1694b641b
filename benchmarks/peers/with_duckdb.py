"""Enrichment as one DuckDB query a day."""

from collections.abc import Iterable

import duckdb

from benchmarks.peers import HISTORY_LENGTH, Task, spill_folder, tasks
from ingest_assets.core import sql

QUERY = f"""
with wanted as (select * from actions semi join impressions using (customer_id)),
latest as (
    select * from wanted
    qualify row_number() over (
        partition by customer_id order by action_time desc, action_type desc, item_id desc
    ) <= {HISTORY_LENGTH}
),
histories as (
    select customer_id,
        list(item_id order by action_time desc, action_type desc, item_id desc) as items,
        list(action_type order by action_time desc, action_type desc, item_id desc) as types
    from latest group by customer_id
)
select impressions.*,
    list_resize(coalesce(items, []), {HISTORY_LENGTH}, 0) as actions,
    list_resize(coalesce(types, []), {HISTORY_LENGTH}, 0) as action_types
from impressions left join histories using (customer_id)
"""


def enrich(connection: sql.Connection, task: Task, customers: str = "true", query: str = QUERY) -> None:
    sql.define(
        connection,
        actions=f"from {sql.parquet(task.actions)}",
        impressions=f"from {sql.parquet([task.impressions])} where {customers}",
    )
    sql.write(connection, query, task.target / "part.parquet", sql.NO_FLOATS)


def main(work: Iterable[Task], query: str) -> None:
    database = duckdb.connect(config={"temp_directory": spill_folder(), "preserve_insertion_order": False})
    database.execute("set parquet_metadata_cache = true")
    for each in work:
        enrich(database, each, query=query)


if __name__ == "__main__":
    main(tasks(), QUERY)
