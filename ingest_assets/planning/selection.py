"""What a run is meant to do, and which days can be built next."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from typing import Any

from ingest_assets.core.settings import Settings
from ingest_assets.planning.output import DailyOutput, Needs, Output, dailies_of
from ingest_assets.planning.plan import Key, Plan


@dataclass(frozen=True)
class Selection:
    """By default everything: land the inbox, and build every stale table and day."""

    first: date = date.min
    last: date = date.max
    force: bool = False  # current partitions too
    incremental: bool = False  # which of the output modes apply
    lands: bool = True
    leaves_caches: bool = False  # those that the outputs feed, for a later part of the same update
    outputs: Collection[str] | None = None  # the names of those to build
    keys: Collection[Any] | None = None  # just these partitions, which are errors if they can't be built
    later_outputs: Collection[str] = ()  # that will build the same keys, so the days that those lack are built too

    def includes(self, output: Output[Any]) -> bool:
        return self.outputs is None or output.name in self.outputs

    def overwrites(self, settings: Settings, output: Output[Any]) -> bool:
        return self.force or output.overwrites(settings, self.incremental)

    def wanted(self, plan: Plan, output: Output[Key]) -> list[Key]:
        partitions, has_all_days = plan[output], (self.first, self.last) == (date.min, date.max)
        if self.keys is not None:
            return _with_lacking_days(plan, output, self)
        if not isinstance(output, DailyOutput):
            return sorted(partitions.expected) if self.force and has_all_days else partitions.stale
        days = sorted(partitions.expected) if self.overwrites(plan.settings, output) else partitions.stale
        return [key for key in days if isinstance(key, date) and self.first <= key <= self.last]


def next_days(plan: Plan, selection: Selection) -> dict[DailyOutput, list[date]]:
    """Of the selected days, those that one run can build: what they need is current, or is built earlier in it."""
    days: dict[Output[Any], set[date]] = {}
    for output in dailies_of(plan):
        days[output] = {
            day
            for day in selection.wanted(plan, output)
            if all(days[parent].issuperset(keys) for parent, keys in output.stale_needs(plan, day).items())
        }
    return {output: sorted(days[output]) for output in dailies_of(plan) if days[output]}


def _with_lacking_days(plan: Plan, wanted: Output[Any], selection: Selection) -> list[Any]:
    """The selected keys, and the stale days that the later outputs need of this one, at any remove."""
    names, days = {wanted.name, *selection.later_outputs}, selection.keys or ()
    lacking: dict[Output[Any], set[Any]] = defaultdict(set)
    for output in reversed([each for each in dailies_of(plan) if each.name in names]):
        for day in plan[output].expected.keys() & {*days, *lacking[output]}:
            for parent, keys in output.stale_needs(plan, day).items():
                lacking[parent].update(keys)
    return sorted({*days, *lacking[wanted]})


def needs_message(stale: Needs) -> str:
    named = "; ".join(f"{parent.name} for {parent.name_keys(keys)}" for parent, keys in stale.items())
    return f"needs {named}, which is stale; build that first"
