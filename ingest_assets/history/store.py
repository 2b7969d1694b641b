"""The store as an output: every action, uncapped, in segments of a month, a week or a day."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from itertools import groupby
from typing import Any

from ingest_assets.core.fields import stored_fields
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import STORE_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, Unit, side_by_side
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.history.action_rows import action_fingerprints
from ingest_assets.planning.output import LOGIC_VERSION, Needs, Output, most_rows
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged

# A generous guess at the memory for one piece of work, on the store or from it.
BYTES_FOR_A_PIECE = 400_000_000


class ActionStore(Output[str]):
    name = STORE_NAME
    description = "One row per action, by customer and newest first."
    partition_noun = "segment"
    is_cache = is_read_by_models = True

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def inputs(self, plan: Plan) -> dict[str, str]:
        """A day whose events are stale is left out of its segment, so that the days beside it can be read."""
        contents, inputs = action_fingerprints(plan, stored_fields(plan.settings)), {}

        def of(days: list[date]) -> tuple[str, str]:
            return f"{days[0]}_{days[-1]}", fingerprint(LOGIC_VERSION, [(day, contents[day]) for day in days])

        for days in _spans(plan.loaded.event_days):
            ready = days if plan[self].has(*of(days)) else [day for day in days if plan[CLEAN_EVENTS].current(day)]
            if ready:
                key, inputs[key] = of(ready)
                plan[self].days_in[key] = ready
        return inputs

    def needs(self, plan: Plan, key: str) -> Needs:
        return {CLEAN_EVENTS: plan[self].days_in[key]}

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        from ingest_assets.history.segments import build_segment

        return partial(
            build_segment, plan.home, {day: plan[CLEAN_EVENTS].files(day) for day in plan[self].days_in[key]}
        )

    def units_at_once(self, plan: Plan, keys: Sequence[str]) -> int:
        days = (day for key in keys for day in plan[self].days_in[key])
        return side_by_side(plan.settings, max(BYTES_FOR_A_PIECE, most_rows(plan, days) * BYTES_FOR_A_ROW))


STORE = ActionStore()


def segments_with(plan: Plan, output: Output[str], days: Collection[date]) -> list[str]:
    wanted = set(days)
    return [key for key in plan[output].expected if not wanted.isdisjoint(plan[output].days_in[key])]


def unstored_days(plan: Plan) -> list[date]:
    stored = {day for key in plan[STORE].all_current for day in plan[STORE].days_in[key]}
    return [day for day in plan.loaded.event_days if day not in stored]


def _spans(days: list[date]) -> list[list[date]]:
    """Months that are over, then weeks that are, then single days: few to read, and little to write for a new day."""

    def span(day: date) -> tuple[int, ...]:
        place, newest = ((each.year, each.month, (each.day - 1) // 7, each.day) for each in (day, days[-1]))
        return place[: 2 if place[:2] < newest[:2] else 3 if place[:3] < newest[:3] else 4]

    return [list(together) for _, together in groupby(days, span)]
