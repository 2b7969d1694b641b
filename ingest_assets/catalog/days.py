"""The `days` view."""

from bisect import bisect_left
from datetime import date

from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.clock import lookback_start
from ingest_assets.core.columns import DT, Column
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.events.raw_events import RAW_EVENTS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.lookback import skipped_days
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan

_COLUMNS = (
    DT,
    Column("current", "BOOLEAN", "Whether every output of the day is up to date."),
    Column("complete", "BOOLEAN", "Whether every action dataset reaches the day before."),
    Column("raw_rows", "BIGINT", "Delivered event rows."),
    Column("clean_rows", "BIGINT", "Rows in clean_events."),
    Column("repeated_rows", "BIGINT", "Rows left out because another file has them, or another row their unique_key."),
    Column("held_rows", "BIGINT", "Late rows left out by late_rows = hold."),
    Column("action_rows", "BIGINT", "Rows in actions."),
    Column("impression_rows", "BIGINT", "Rows in impressions."),
    Column("enriched_rows", "BIGINT", "Rows in enriched_impressions."),
    Column("missing_days", "INTEGER", "How many days of its lookback a usually daily dataset skips."),
)


def day_rows(plan: Plan) -> list[tuple[object, ...]]:
    def count(output: DailyOutput, day: date, *facts: str) -> int | None:
        if not (manifest := plan[output].current(day)):
            return None if day in plan[output].expected else 0
        return sum(rows for fact in facts for rows in manifest.facts.get(fact, {}).values()) if facts else manifest.rows

    stale = plan.stale_days
    gaps = sorted({gap for present in plan.loaded.action_days.values() for gap in skipped_days(present)})
    return [
        (
            day,
            day not in stale,
            not plan.loaded.datasets_behind(day),
            count(RAW_EVENTS, day),
            *(count(CLEAN_EVENTS, day, *facts) for facts in ((), ("repeated", "outdated"), ("held",))),
            *(count(output, day) for output in (ACTIONS, IMPRESSIONS, ENRICHED_IMPRESSIONS)),
            max(bisect_left(gaps, day) - bisect_left(gaps, lookback_start(plan.settings, day)), 0),
        )
        for day in plan.days
    ]


DAYS = View(
    "days",
    "One row per day with data. A count is NULL while its output is stale.",
    lambda _: _COLUMNS,
    lambda plan, connection: sql.store(connection, "_ingest.day_rows", _COLUMNS, day_rows(plan)),
)
