"""The roll-ups: a cache of each customer's latest actions in each month that is over."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Unit, side_by_side
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.planning.output import Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import Staged

# A generous guess at the memory for one range of customers, in a roll-up or in enrichment.
BYTES_FOR_A_RANGE = 400_000_000


class Rollups(Output[str]):
    name = "roll-ups"
    description = "One row per action, at most past_actions_count per customer and month."
    partition_noun = "month"
    is_cache = True

    def folder(self, home: Home) -> Path:
        return home.rollups

    def key_of(self, folder_name: str) -> str:
        return folder_name

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (ACTIONS,)

    def needs(self, plan: Plan, key: str) -> Needs:
        return {ACTIONS: plan.once(finished_months)[key]}

    def inputs(self, plan: Plan) -> dict[str, str]:
        actions = plan[ACTIONS].expected
        fields = [plan.settings.history_fields] if plan.settings.history_fields else []
        return {
            month: fingerprint([actions[d] for d in days], *fields)
            for month, days in plan.once(finished_months).items()
        }

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        from ingest_assets.history.month_merge import roll_up

        return partial(roll_up, plan.home, plan.once(finished_months)[key])

    def units_at_once(self, plan: Plan, keys: Sequence[str]) -> int:
        return side_by_side(plan.settings, BYTES_FOR_A_RANGE)


ROLLUPS = Rollups()


def finished_months(plan: Plan) -> dict[str, list[date]]:
    """The days of each month that is over, and so worth rolling up."""
    months: dict[str, list[date]] = defaultdict(list)
    for day in plan.loaded.event_days:
        months[f"{day:%Y-%m}"].append(day)
    return {month: days for month, days in list(months.items())[:-1] if len(days) > 1}
