"""Which segments a history is read from. Training and serving both ask here."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from ingest_assets.core.settings import Settings
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.fields import history_fields
from ingest_assets.history.kernel import Ints
from ingest_assets.history.lookback import day_start, lookback_start
from ingest_assets.history.rollups import ROLLUPS, finished_months
from ingest_assets.history.segments import DaySegment, MonthSegment, PartialDaySegment, Segment
from ingest_assets.planning.plan import Plan


class Reach(NamedTuple):
    """The event days from `first` up to `stop` count whole, and the day at `stop` up to the cut-off."""

    first: int
    stop: int
    is_partial: bool  # whether the cut-off falls within the day at `stop`


@dataclass(frozen=True)
class Calendar:
    """The days with events, and when each begins and ends, in UTC microseconds."""

    settings: Settings
    days: list[date]
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, plan: Plan) -> "Calendar":
        days = plan.loaded.event_days
        starts, ends = (microseconds([day_start(plan.settings, d + timedelta(n)) for d in days]) for n in (0, 1))
        return cls(plan.settings, days, starts, ends)

    def reaches(self, day: date, cutoffs: Ints) -> tuple[list[Reach], Ints]:
        """The different reaches of a day's rankings, and which of them each cut-off has."""
        first = bisect_left(self.days, lookback_start(self.settings, day))
        # A cut-off has passed as many day starts as day ends, or one more if it is within a day.
        marks = np.searchsorted(self.ends, cutoffs, "right") + np.searchsorted(self.starts, cutoffs)
        distinct, which = np.unique(marks, return_inverse=True)
        reaches = [
            Reach(first, max(mark // 2, first), mark % 2 == 1 and mark // 2 >= first) for mark in distinct.tolist()
        ]
        return reaches, which


def microseconds(instants: Sequence[datetime]) -> Ints:
    return np.array(instants, "datetime64[us]").view(np.int64)


def segments_for(plan: Plan, reaches: Iterable[Reach]) -> list[tuple[Segment, frozenset[Reach]]]:
    """Newest first, each with the reaches that cover it: months where one is covered whole, and else single days."""
    home, days, fields = plan.home, plan.loaded.event_days, tuple(history_fields(plan.settings))
    months = {
        bisect_left(days, its_days[0]): (bisect_right(days, its_days[-1]), month)
        for month, its_days in plan.once(finished_months).items()
        if plan[ROLLUPS].current(month)
    }
    covering: dict[tuple[int, Segment], set[Reach]] = defaultdict(set)
    for reach in reaches:
        if reach.is_partial:
            covering[reach.stop, PartialDaySegment(ACTIONS.partition(home, days[reach.stop]), fields)].add(reach)
        at = reach.first
        while at < reach.stop:
            if at in months and months[at][0] <= reach.stop:
                covering[at, MonthSegment(ROLLUPS.partition(home, months[at][1]), fields)].add(reach)
                at = months[at][0]
            else:
                covering[at, DaySegment(ACTIONS.partition(home, days[at]), fields)].add(reach)
                at += 1
    newest_first = sorted(covering, key=lambda place: place[0], reverse=True)
    return [(place[1], frozenset(covering[place])) for place in newest_first]
