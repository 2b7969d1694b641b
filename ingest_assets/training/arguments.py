"""Checking the arguments of the public functions."""

import os
from collections.abc import Iterable
from datetime import date
from numbers import Integral
from pathlib import Path

from ingest_assets.errors import UsageError
from ingest_assets.storage.home import Home, existing

HomeLike = str | os.PathLike[str] | Home


def root_of(home: HomeLike) -> Path:
    return home.root if isinstance(home, Home) else existing(home)


def at_least(least: int, name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise UsageError(f"{name}: {value!r} must be a whole number, at least {least}")
    return int(value)


def as_day(name: str, day: object) -> date:
    try:
        # pandas gives days as datetimes at midnight.
        return date.fromisoformat(str(day).removesuffix(" 00:00:00"))
    except ValueError:
        raise UsageError(f"{name}: {day!r} is not a day; give dates, or text like '2025-03-31'") from None


def as_days(days: object) -> set[date] | None:
    if days is None:
        return None
    dates = {
        as_day("days", day) for day in (days if isinstance(days, Iterable) and not isinstance(days, str) else [days])
    }
    if not dates:
        raise UsageError("days: is empty; leave it out to read all days")
    return dates
