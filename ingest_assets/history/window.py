"""How far back a day's histories reach."""

from datetime import date, timedelta

from ingest_assets.settings import Settings


def window_start(settings: Settings, day: date) -> date:
    return settings.actions_start_date or day - timedelta(days=settings.actions_lookback_days)
