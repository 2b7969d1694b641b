"""How far back a day's histories reach."""

from bisect import bisect_left, bisect_right
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from ingest_assets.core.settings import Settings
from ingest_assets.errors import StaleDayError
from ingest_assets.planning.plan import Plan

# Any time beyond these gives the same history as they do, and could not be moved between zones.
EARLIEST, LATEST = datetime(1800, 1, 1), datetime(9000, 1, 1)


def lookback_start(settings: Settings, day: date) -> date:
    return settings.actions_start_date or day - timedelta(days=settings.actions_lookback_days)


def has_expired_rows(plan: Plan, day: date) -> bool:
    """Whether this day's histories would be shorter than they were."""
    last = plan.loaded.last_expired_day
    return last is not None and lookback_start(plan.settings, day) <= last


def require_unexpired(plan: Plan, day: date) -> None:
    if has_expired_rows(plan, day):
        raise StaleDayError(f"{day}: its histories reach back to rows that have expired; ask for a later day")


def day_start(settings: Settings, day: date) -> datetime:
    """In UTC."""
    return datetime.combine(day, time.min, ZoneInfo(settings.day_time_zone)).astimezone(UTC).replace(tzinfo=None)


def day_of(settings: Settings, instant: datetime) -> date:
    return instant.replace(tzinfo=UTC).astimezone(ZoneInfo(settings.day_time_zone)).date()


def cutoff_of(settings: Settings, day: date, shown_at: datetime | None) -> datetime:
    """The instant before which the actions of a ranking's history lie."""
    if settings.cutoff == "day":
        return day_start(settings, day)
    shown = min(max(shown_at, EARLIEST), LATEST) if shown_at else day_start(settings, day)
    return shown - timedelta(seconds=settings.cutoff_delay_seconds)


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
