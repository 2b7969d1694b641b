"""Which days' events a day's histories reach."""

from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from itertools import pairwise

from ingest_assets.core.clock import cutoff_of, day_of, lookback_start
from ingest_assets.planning.plan import Plan


def has_expired_rows(plan: Plan, day: date) -> bool:
    """Whether this day's histories would be shorter than they were."""
    last = plan.loaded.last_expired_day
    return last is not None and lookback_start(plan.settings, day) <= last


def days_reached(plan: Plan, day: date, cutoff: datetime) -> list[date]:
    """The days with events that are in this day's lookback, and begin before the cut-off."""
    days, last = plan.loaded.event_days, day_of(plan.settings, cutoff - timedelta.resolution)
    return days[bisect_left(days, lookback_start(plan.settings, day)) : bisect_right(days, last)]


def lookback(plan: Plan, day: date) -> list[date]:
    """The days with events that any of this day's histories may reach."""
    settings, shown = plan.settings, list[datetime | None]([None])
    if settings.cutoff == "ranking" and plan.loaded.from_sessions:
        shown += [file.typed.days[day].last for file in plan.loaded.events.get(day, ())]
    elif settings.cutoff == "ranking":
        shown += [file.typed.days[day].last_shown for file in plan.loaded.rankings.get(day, ())]
    return days_reached(plan, day, max(cutoff_of(settings, day, each) for each in shown))


def skipped_days(present: set[date]) -> list[date]:
    """The gaps of a dataset whose days mostly follow one another."""
    steps = [(day, (following - day).days) for day, following in pairwise(sorted(present))]
    if len(steps) < 3 or 2 * sum(length == 1 for _, length in steps) <= len(steps):
        return []
    return [day + timedelta(days=offset) for day, length in steps for offset in range(1, length)]
