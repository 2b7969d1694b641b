"""The benchmark's features for all days in one DuckDB statement. Arguments: WORKLOAD OUTPUT DAY..."""

import sys
from pathlib import Path

import duckdb

QUERY = """
with wanted_pairs as (select distinct dt, customer_id, item_id from shown),
of_pairs as (
    select dt, customer_id, item_id, count(*) filter (action_time >= dt - 30) as seen_30d, count(*) as seen_all,
        min(epoch(dt - action_time)) as since_seen_all
    from wanted_pairs join actions using (customer_id, item_id)
    where action_time < dt and action_time >= dt - 365 group by all
),
clicks as not materialized (select *, action_time::date as day from actions where action_type = 1),
of_customers as (
    select dt, customer_id, sum(clicks) filter (day >= dt - 7) as clicks_7d, sum(clicks) as clicks_all
    from (select distinct dt, customer_id from shown)
    join (select customer_id, day, count(*) as clicks from clicks group by all) using (customer_id)
    where day < dt and day >= dt - 365 group by all
),
of_items as (
    select dt, item_id, sum(clicks) filter (day >= dt - 7) as item_clicks_7d, sum(clicks) as item_clicks_30d
    from (select distinct dt, item_id from shown)
    join (
        select item_id, day, count(*) as clicks from clicks
        where action_time >= (select min(dt) - 30 from shown) group by all
    ) using (item_id)
    where day < dt and day >= dt - 30 group by all
)
from shown
left join of_pairs using (dt, customer_id, item_id)
left join of_customers using (dt, customer_id)
left join of_items using (dt, item_id)
"""


def main(workload: Path, output: Path, days: list[str]) -> None:
    connection = duckdb.connect(config={"temp_directory": str(output / "spill")})
    connection.read_parquet(f"{workload}/actions/*.parquet").create_view("actions")
    rankings = connection.read_parquet([f"{workload}/impressions/{day}.parquet" for day in days])
    rankings.select("dt, ranking_id, customer_id, unnest(impressions).item_id as item_id").create_view("shown")
    connection.sql(QUERY).write_parquet(str(output / "features.parquet"), compression="zstd")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]), sys.argv[3:])
