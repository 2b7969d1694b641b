"""How far back a day's histories reach."""

from bisect import bisect_left
from datetime import date, timedelta
from itertools import pairwise

from ingest_assets.core.settings import Settings
from ingest_assets.planning.plan import Plan


def lookback_start(settings: Settings, day: date) -> date:
    return settings.actions_start_date or day - timedelta(days=settings.actions_lookback_days)


def lookback(plan: Plan, day: date) -> list[date]:
    """The days with events that this day's histories reach."""
    days = plan.loaded.event_days
    return days[bisect_left(days, lookback_start(plan.settings, day)) : bisect_left(days, day)]


def skipped_days(present: set[date]) -> list[date]:
    """The gaps of a dataset whose days mostly follow one another."""
    steps = [(day, (following - day).days) for day, following in pairwise(sorted(present))]
    if len(steps) < 3 or 2 * sum(length == 1 for _, length in steps) <= len(steps):
        return []
    return [day + timedelta(days=offset) for day, length in steps for offset in range(1, length)]
