"""Enrichment with times and the ranking cut-off, as one DuckDB query a day."""

from benchmarks.peers import HISTORY_LENGTH, tasks
from benchmarks.peers.with_duckdb import main

NEWEST_FIRST = "order by action_time desc, action_type desc, item_id desc"
QUERY = f"""
with rankings as materialized (select row_number() over () as ranking, * from impressions),
latest as (
    select ranking, action_time, action_type, item_id
    from actions join rankings on actions.customer_id = rankings.customer_id and action_time < shown_at
    qualify row_number() over (partition by ranking {NEWEST_FIRST}) <= {HISTORY_LENGTH}
),
histories as (
    select ranking,
        list(item_id {NEWEST_FIRST}) as items,
        list(action_type {NEWEST_FIRST}) as types,
        list(action_time {NEWEST_FIRST}) as times
    from latest group by ranking
)
select rankings.* exclude (ranking),
    list_resize(coalesce(items, []), {HISTORY_LENGTH}, 0) as actions,
    list_resize(coalesce(types, []), {HISTORY_LENGTH}, 0) as action_types,
    coalesce(times, []) as history_action_time
from rankings left join histories using (ranking)
"""

if __name__ == "__main__":
    main(tasks(timed=True), QUERY)
