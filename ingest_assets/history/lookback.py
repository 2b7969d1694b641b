"""Which days' events a day's histories reach."""

from bisect import bisect_left, bisect_right
from datetime import date, datetime, timedelta
from itertools import pairwise

from ingest_assets.core.clock import clamped, cutoff_of, day_of, day_start, lookback_start
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.planning.plan import Plan


def has_expired_rows(plan: Plan, day: date) -> bool:
    """Whether this day's histories would be shorter than they were."""
    last = plan.loaded.last_expired_day
    return last is not None and lookback_start(plan.settings, day) <= last


def days_reached(plan: Plan, day: date, cutoff: datetime) -> list[date]:
    """The days with events that are in this day's lookback, and begin before the cut-off."""
    days, last = plan.loaded.event_days, day_of(plan.settings, cutoff - timedelta.resolution)
    return days[bisect_left(days, lookback_start(plan.settings, day)) : bisect_right(days, last)]


def shown_between(plan: Plan, day: date) -> tuple[datetime, datetime]:
    """Instants between which all of a day's rankings were shown."""
    times: list[datetime | None] = [day_start(plan.settings, day)]
    if plan.loaded.from_sessions:
        times += [file.typed.days[day].last for file in plan.loaded.events.get(day, ())]
    else:
        of_files = [file.typed.days[day] for file in plan.loaded.rankings.get(day, ())]
        times += [time for rows in of_files for time in (rows.first_shown, rows.last_shown)]
    return clamped(min(filter(None, times))), clamped(max(filter(None, times)))


def last_cutoff(plan: Plan, day: date) -> datetime:
    return cutoff_of(plan.settings, day, shown_between(plan, day)[1] if plan.settings.cutoff == "ranking" else None)


def lookback(plan: Plan, day: date) -> list[date]:
    """The days with events that any of this day's histories may reach."""
    return days_reached(plan, day, last_cutoff(plan, day))


def training_days(plan: Plan) -> list[date]:
    """The days whose rankings get histories, labels and features."""
    settings, days = plan.settings, list(plan[IMPRESSIONS].inputs)
    if settings.impressions_date:
        days = [day for day in days if day == settings.impressions_date]
    elif newest := settings.impressions_lookback_days:
        days = [day for day in days if (days[-1] - day).days < newest]
    return [day for day in days if not has_expired_rows(plan, day)]


def skipped_days(present: set[date]) -> list[date]:
    """The gaps of a dataset whose days mostly follow one another."""
    steps = [(day, (following - day).days) for day, following in pairwise(sorted(present))]
    if len(steps) < 3 or 2 * sum(length == 1 for _, length in steps) <= len(steps):
        return []
    return [day + timedelta(days=offset) for day, length in steps for offset in range(1, length)]
