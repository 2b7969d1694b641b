"""Days, cut-offs and lookbacks. An instant is a datetime in UTC with no zone, or its microseconds since 1970."""

from datetime import UTC, date, datetime, time, timedelta

from ingest_assets.core.settings import Settings
from ingest_assets.core.zones import zone_named
from ingest_assets.errors import StaleDayError

# Any time beyond these gives the same history as they do, and could not be moved between zones.
EARLIEST, LATEST = datetime(1800, 1, 1), datetime(9000, 1, 1)
EPOCH, ONE_DAY = datetime(1970, 1, 1), timedelta(days=1)


def microseconds(instant: datetime) -> int:
    return (instant - EPOCH) // timedelta.resolution


def instant_of(count: int) -> datetime:
    return EPOCH + timedelta(microseconds=count)


def lookback_start(settings: Settings, day: date) -> date:
    return settings.actions_start_date or day - timedelta(days=settings.actions_lookback_days)


def day_start(settings: Settings, day: date, clock: time = time.min) -> datetime:
    """Or another time by that day's clock."""
    return datetime.combine(day, clock, zone_named(settings.day_time_zone)).astimezone(UTC).replace(tzinfo=None)


def clamped(instant: datetime) -> datetime:
    return min(max(instant, EARLIEST), LATEST)


def day_of(settings: Settings, instant: datetime) -> date:
    return instant.replace(tzinfo=UTC).astimezone(zone_named(settings.day_time_zone)).date()


def cutoff_of(settings: Settings, day: date, shown_at: datetime | None) -> datetime:
    """The instant before which the actions of a ranking's history lie."""
    if settings.cutoff == "day":
        return day_start(settings, day)
    shown = clamped(shown_at) if shown_at else day_start(settings, day)
    return shown - timedelta(seconds=settings.cutoff_delay_seconds)


def require_unexpired(settings: Settings, last_expired_day: date | None, day: date) -> None:
    if last_expired_day and lookback_start(settings, day) <= last_expired_day:
        raise StaleDayError(f"{day}: its histories reach back to rows that have expired; ask for a later day")
