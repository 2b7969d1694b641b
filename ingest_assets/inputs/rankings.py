"""The rankings whose inputs are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import numpy as np

from ingest_assets.core.clock import cutoff_of, day_of, day_start, instant_of, lookback_start, microseconds
from ingest_assets.core.fields import MISSING
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.inputs.store import ALL_TIME

_QUARTER_HOUR = 900_000_000  # zones differ by whole ones


@dataclass(frozen=True)
class Rankings:
    customers: Ints
    since: Ints  # the start of each one's lookback
    cutoffs: Ints

    @classmethod
    def of_day(cls, settings: Settings, day: date, customers: Ints, shown_at: Ints | None = None) -> "Rankings":
        """A `shown_at` that is MISSING is the start of the day."""
        since = np.full(len(customers), microseconds(day_start(settings, lookback_start(settings, day))))
        cutoffs = np.full(len(customers), microseconds(cutoff_of(settings, day, None)))
        if settings.cutoff == "ranking" and shown_at is not None:
            delayed = np.minimum(np.maximum(shown_at, ALL_TIME[0]), ALL_TIME[1]) - settings.cutoff_delay_seconds * 10**6
            cutoffs = np.where(shown_at == MISSING, cutoffs, delayed)
        return cls(customers, since, cutoffs)

    @classmethod
    def of_one(cls, settings: Settings, day: date, customer: int, shown_at: datetime | None) -> "Rankings":
        return cls.of_day(settings, day, np.array([customer]), np.array([microseconds(shown_at)]) if shown_at else None)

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
    quarters = instants // _QUARTER_HOUR
    distinct = np.unique(quarters) if len(quarters) > 1 else quarters
    days = [day_of(settings, instant_of(quarter * _QUARTER_HOUR)) for quarter in distinct.tolist()]
    starts = {day: microseconds(day_start(settings, day - timedelta(days=days_back))) for day in set(days)}
    return np.array([starts[day] for day in days], np.int64)[distinct.searchsorted(quarters)]
