"""Whether two outputs hold the same rows, by a count and a checksum that ignores row order."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.measuring import Failure
from benchmarks.peers import HISTORY_LENGTH
from ingest_assets.core import sql
from ingest_assets.engines.engine import connect

RANKING = """dt::date, ranking_id, customer_id::bigint,
    impressions::struct(item_id bigint, is_order boolean)[], actions::bigint[], action_types::tinyint[]"""
TIMES = "shown_at::timestamp, history_action_time::timestamp[]"
ACTION = "customer_id::bigint, action_time::timestamp, action_type::tinyint, item_id::bigint"
# The peers write no action_count, so theirs is where the padding starts.
PEER_ACTION_COUNT = "coalesce(list_position(action_types, 0) - 1, len(action_types))"


def day_files(dataset: Path, days: Sequence[object] = ("*",)) -> list[Path]:
    files = [file for day in days for file in sorted(dataset.glob(f"dt={day}/*.parquet"))]
    if not files:
        raise Failure(f"{dataset.name} has no output")
    return files


def require_same_rankings(ours: list[Path], theirs: list[Path], customers: str = "true", timed: bool = False) -> None:
    hive, columns = "hive_partitioning = true", f"{RANKING}, {TIMES}" if timed else RANKING
    _require_same(
        _digest(f"select {columns}, action_count::bigint from {sql.parquet(ours, hive)} where {customers}"),
        _digest(f"select {columns}, {PEER_ACTION_COUNT}::bigint from {sql.parquet(theirs, hive)}"),
    )


def require_same_actions(ours: list[Path], generated: Path) -> None:
    _require_same(_digest(f"select {ACTION} from {sql.parquet(ours)}"), _capped_digest(generated))


def require_same_features(ours: list[Path], theirs: Path) -> None:
    counts = ("seen_30d", "seen_all", "clicks_7d", "clicks_all", "item_clicks_7d", "item_clicks_30d")
    columns = ", ".join(f"coalesce({name}, 0)::bigint" for name in counts)
    query = f"select dt::date, ranking_id, item_id, since_seen_all::double, {columns} from"
    _require_same(
        _digest(f"{query} {sql.parquet(ours, 'hive_partitioning = true')}"), _digest(f"{query} {sql.parquet([theirs])}")
    )


@cache
def _capped_digest(generated: Path) -> tuple[int, int]:
    return _digest(f"""
        select {ACTION} from {sql.parquet([generated])}
        qualify row_number() over (
            partition by customer_id, action_type order by action_time desc, item_id desc
        ) <= {HISTORY_LENGTH}""")


def _digest(query: str) -> tuple[int, int]:
    with connect() as connection:
        [(rows, checksum)] = sql.rows(connection, f"select count(*), sum(hash(*columns(*))) from ({query})")
    return rows, checksum


def _require_same(ours: tuple[int, int], theirs: tuple[int, int]) -> None:
    (our_rows, our_sum), (their_rows, their_sum) = ours, theirs
    if not our_rows or (our_rows, our_sum) != (their_rows, their_sum):
        raise Failure(f"outputs differ: our {our_rows:,} rows against {their_rows:,}")
