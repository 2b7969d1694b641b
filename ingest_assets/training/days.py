"""The enriched days that may be read."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pyarrow.fs import FileSystem

from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.planning.guards import require_current
from ingest_assets.planning.plan import Plan


class IncompleteDayWarning(UserWarning):
    """A day's histories may lack their newest actions, because a dataset doesn't reach their last day."""


@dataclass(frozen=True)
class Day:
    dt: date
    folder: Path
    files: dict[str, int]  # sizes, by name
    history_length: int
    complete: bool
    item_ids: str  # the setting, as it was when the day was built
    fingerprint: str | None = None  # None in a snapshot, which no run replaces
    filesystem: FileSystem | None = None  # for a day in a published table, the table


def current_days(plan: Plan, days: Iterable[date]) -> list[Day]:
    home, length = plan.home, plan.settings.past_actions_count
    return [
        Day(
            day,
            ENRICHED_IMPRESSIONS.partition(home, day),
            found.files,
            length,
            not plan.loaded.datasets_behind(day),
            plan.settings.item_ids,
            found.fingerprint,
        )
        for day, found in require_current(plan, ENRICHED_IMPRESSIONS, sorted(days)).items()
    ]
