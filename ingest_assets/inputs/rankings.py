"""The rankings whose inputs are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

import numpy as np

from ingest_assets.core.clock import cutoff_of, day_start, instant_of, lookback_start, microseconds
from ingest_assets.core.fields import MISSING
from ingest_assets.core.settings import Settings
from ingest_assets.core.zones import zone_named
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.inputs.store import ALL_TIME

_QUARTER_HOUR = 900_000_000  # zones differ by whole ones


@dataclass(frozen=True)
class Rankings:
    customers: Ints
    since: Ints  # the start of each one's lookback
    cutoffs: Ints

    @classmethod
    def of_day(cls, settings: Settings, day: date, customers: Ints, shown_at: Ints) -> "Rankings":
        """A `shown_at` that is MISSING is the start of the day."""
        at_the_start = cls.at_once(settings, day, customers, None)
        if settings.cutoff == "day":
            return at_the_start
        delayed = shown_at.clip(*ALL_TIME) - settings.cutoff_delay_seconds * 10**6
        return replace(at_the_start, cutoffs=np.where(shown_at == MISSING, at_the_start.cutoffs, delayed))

    @classmethod
    def of_one(cls, settings: Settings, day: date, customer: int, shown_at: datetime | None) -> "Rankings":
        return cls.at_once(settings, day, np.array([customer]), shown_at)

    @classmethod
    def at_once(cls, settings: Settings, day: date, customers: Ints, shown_at: datetime | None) -> "Rankings":
        since, cutoff = day_start(settings, lookback_start(settings, day)), cutoff_of(settings, day, shown_at)
        return cls(customers, *np.array([[microseconds(since)], [microseconds(cutoff)]]).repeat(len(customers), axis=1))

    @classmethod
    def joined(cls, pieces: Sequence["Rankings"]) -> "Rankings":
        return cls(
            *map(np.concatenate, zip(*((each.customers, each.since, each.cutoffs) for each in pieces), strict=True))
        )

    def without(self, is_erased: Sequence[bool]) -> "Rankings":
        """Those customers are then unknown."""
        return replace(self, customers=np.where(is_erased, MISSING, self.customers))

    def __len__(self) -> int:
        return len(self.customers)


def day_starts(settings: Settings, instants: Ints, days_back: int = 0) -> Ints:
    """The start of the day in which each falls, or of the day so many before."""
    quarters, zone = instants // _QUARTER_HOUR, settings.day_time_zone
    if len(quarters) == 1:
        return np.array([_day_start(zone, quarters.item(), days_back)])
    distinct = np.unique(quarters)
    starts = np.array([_day_start(zone, quarter, days_back) for quarter in distinct.tolist()], np.int64)
    return starts[distinct.searchsorted(quarters)]


@lru_cache(maxsize=1 << 14)
def _day_start(zone: str, quarter: int, days_back: int) -> int:
    day = instant_of(quarter * _QUARTER_HOUR).replace(tzinfo=UTC).astimezone(zone_named(zone)).date()
    return round(datetime.combine(day - timedelta(days=days_back), time.min, zone_named(zone)).timestamp()) * 10**6
