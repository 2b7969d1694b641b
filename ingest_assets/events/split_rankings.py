"""Rankings that come in several pieces, each of which is either a part of the latest or replaced by it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.sql import Connection
from ingest_assets.events.clean_events import with_deliveries
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.storage.partitions import REJECTS

MOST_ITEMS = 10_000


def join_pieces(
    connection: Connection, typed: str, files: Sequence[LoadedFile], folder: Path, scratch: Path
) -> tuple[str, dict[str, object]]:
    """Lists the rows that lose in `folder`. Returns a query with one row a ranking, and facts about those rows."""
    values = ", ".join(
        f"({sql.literal(file.typed.key)}, {place}, {delivery}, "
        f"{file.typed.has_a_row_an_item}, {bool(file.version.part)})"
        for place, (file, delivery) in enumerate(with_deliveries(files))
    )
    sql.define(
        connection,
        typed_rows=f"select * from {typed}",
        day_sources=f"from (values {values}) as files (_source, place, delivery, is_by_item, is_a_tables)",
    )
    if not sql.rows(
        connection, "select 1 from typed_rows group by customer_id, ranking_id having count(*) > 1 limit 1"
    ):
        return f"select * from {typed}", {}
    sql.keep(connection, "ranking_pieces", "events/judge_ranking_pieces")
    sql.keep(connection, "ranking_items", "events/place_ranking_items")
    sql.write(connection, sql.statement("events/join_ranking_pieces"), scratch / "joined.parquet", most=MOST_ITEMS)
    facts: dict[str, Any] = {}
    if sql.keep(connection, "lost_rows", "events/list_resent_rankings", most=MOST_ITEMS):
        sql.write(connection, "select * exclude (outcome, latest_source) from lost_rows", folder / REJECTS)
        counts = "select outcome, _source, count(*), list(distinct latest_source) from lost_rows group by all"
        for outcome, source, rows, later in sql.rows(connection, counts):
            facts.setdefault(outcome, {})[source] = rows
            facts.setdefault("replaced_by", {}).setdefault(source, []).extend(sorted(later))
    # A ranking with no items has none to join.
    joined = f"from {sql.parquet([scratch / 'joined.parquet'])}"
    others = (
        f"from {typed} anti join (from ranking_pieces where age > 1 or item_ids <> []) using (_source, _line, _row)"
    )
    return f"from ({others}) anti join ({joined}) using (customer_id, ranking_id) union all by name {joined}", facts
