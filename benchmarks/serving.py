"""Times serving one customer at a time. Arguments: HOME, and a file of rankings whose customers and times are asked."""

import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.measuring import Failure
from benchmarks.peers import HISTORY_LENGTH, LOOKBACK_DAYS
from benchmarks.workload import EVENT_TYPES
from ingest_assets.core import sql
from ingest_assets.engines.engine import connect
from ingest_assets.serving import Histories

REQUESTS, CHECKED = 5_000, 10
FROM_EVENTS = f"""
select product_id, list_position($types, event_type::varchar) as action_type, epoch_us(event_time) from events
where event_time >= $start and event_time < $at and user_id = $customer
order by event_time desc, action_type desc, product_id desc limit {HISTORY_LENGTH}
"""


def requests(rankings: Path, count: int) -> list[dict]:
    """In no order, and as often for each customer as rankings are."""
    table = pq.read_table(rankings, columns=["customer_id", "shown_at"])
    return table.take(np.random.default_rng(0).permutation(len(table))[:count]).to_pylist()


def require_same_as_events(home: Path, rankings: Path, events: list[Path]) -> None:
    histories, asked = Histories(home), requests(rankings, CHECKED)
    with connect() as connection:
        customers = [request["customer_id"] for request in asked]
        connection.execute(f"create temp table events as from {sql.parquet(events)} where user_id in {customers}")
        for customer, at in (request.values() for request in asked):
            served = histories.get([customer], at)
            count, start = served["action_count"][0], at.date() - timedelta(LOOKBACK_DAYS)
            columns = (served[name][0, :count].tolist() for name in ("actions", "action_types", "history_action_time"))
            bound = {"types": EVENT_TYPES.to_pylist(), "start": start, "at": at, "customer": customer}
            if list(zip(*columns, strict=True)) != sql.rows(connection, FROM_EVENTS, **bound):
                raise Failure("a served history differs from the events")


def main(home: str, rankings: str) -> None:
    histories, seconds = Histories(home), []
    asked = requests(Path(rankings), REQUESTS + 1)
    for request in asked:
        start = time.perf_counter()
        histories.get([request["customer_id"]], request["shown_at"])
        seconds.append(time.perf_counter() - start)
    first, *warm = seconds
    for name, taken in (("first", first), ("median", np.median(warm)), ("p99", np.percentile(warm, 99))):
        print(f"{name}: answered in {taken:.6f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
