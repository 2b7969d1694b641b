"""The store and the totals as outputs: every action, uncapped, in segments of a month, a week or a day."""

from collections.abc import Collection, Sequence
from datetime import date
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

from ingest_assets.attributes.output import attribute_needs, changes_of
from ingest_assets.core.fields import StoredField, Totalled, all_totalled, extra_fields, fields_named, stored_fields
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import STORE_NAME, TOTALS_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Unit, side_by_side
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.history.action_rows import action_fingerprints
from ingest_assets.planning.output import LOGIC_VERSION, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged

if TYPE_CHECKING:
    from ingest_assets.history.segments import SegmentSource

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
        return segment_inputs(plan, self, stored_fields(plan.settings))

    def needs(self, plan: Plan, key: str) -> Needs:
        names = [field.name for field in self.fields(plan.settings, key)]
        return {CLEAN_EVENTS: plan[self].days_in[key], **attribute_needs(plan.settings, names)}

    def fields(self, settings: Settings, key: str) -> list[StoredField]:
        return stored_fields(settings)

    def source(self, plan: Plan, key: str) -> "SegmentSource":
        from ingest_assets.history.segments import SegmentSource

        days = {day: plan[CLEAN_EVENTS].files(day) for day in plan[self].days_in[key]}
        firsts = sorted(min(file.typed.days[day].first for file in plan.loaded.events[day]) for day in days)
        events = sum(sum(plan[CLEAN_EVENTS].facts(day)["action_event_types"].values()) for day in days)
        return SegmentSource(plan.home, days, firsts, events, changes_of(plan), self.fields(plan.settings, key))

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        from ingest_assets.history.segments import build_segment

        return partial(build_segment, self.source(plan, key))

    def units_at_once(self, plan: Plan, keys: Sequence[str]) -> int:
        return side_by_side(plan.settings, BYTES_FOR_A_PIECE)


class Totals(ActionStore):
    name = TOTALS_NAME
    description = "One row per item or value of an attribute, day and type of action."

    def exists(self, settings: Settings) -> bool:
        return bool(all_totalled(settings))

    def inputs(self, plan: Plan) -> dict[str, str]:
        return {
            key: inputs
            for each in all_totalled(plan.settings)
            for key, inputs in segment_inputs(
                plan, self, self.fields(plan.settings, each.name), f"{each.name}_"
            ).items()
        }

    def totalled(self, settings: Settings, key: str) -> Totalled:
        return next(each for each in all_totalled(settings) if key.startswith(each.name))

    def fields(self, settings: Settings, key: str) -> list[StoredField]:
        """The history fields say which of the actions that tie has the last value."""
        by, column = self.totalled(settings, key)
        return fields_named(settings, [*(field.name for field in extra_fields(settings) if column), column, by])

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        from ingest_assets.history.segments import build_totals

        return partial(build_totals, self.source(plan, key), self.totalled(plan.settings, key))


STORE, TOTALS = ActionStore(), Totals()


def segment_inputs(plan: Plan, output: Output[str], fields: list[StoredField], prefix: str = "") -> dict[str, str]:
    """A day whose events are stale is left out of its segment, so that the days beside it can be read."""
    contents, inputs = action_fingerprints(plan, fields), {}

    def of(days: list[date]) -> tuple[str, str]:
        return f"{prefix}{days[0]}_{days[-1]}", fingerprint(LOGIC_VERSION, [(day, contents[day]) for day in days])

    for days in _spans(plan.loaded.event_days):
        ready = days if plan[output].has(*of(days)) else [day for day in days if plan[CLEAN_EVENTS].current(day)]
        if ready:
            key, inputs[key] = of(ready)
            plan[output].days_in[key] = ready
    return inputs


def segments_with(plan: Plan, output: Output[str], days: Collection[date]) -> list[str]:
    wanted = set(days)
    return [key for key in plan[output].expected if not wanted.isdisjoint(plan[output].days_in[key])]


def unstored_days(plan: Plan, output: Output[str] = STORE) -> list[date]:
    planned = {day for key in plan[output].expected for day in plan[output].days_in[key]}
    stale = {day for key in plan[output].stale for day in plan[output].days_in[key]}
    return [day for day in plan.loaded.event_days if day in stale or day not in planned]


def _spans(days: list[date]) -> list[list[date]]:
    """Months that are over, then weeks that are, then single days: few to read, and little to write for a new day."""

    def span(day: date) -> tuple[int, ...]:
        place, newest = ((each.year, each.month, (each.day - 1) // 7, each.day) for each in (day, days[-1]))
        return place[: 2 if place[:2] < newest[:2] else 3 if place[:3] < newest[:3] else 4]

    return [list(together) for _, together in groupby(days, span)]
