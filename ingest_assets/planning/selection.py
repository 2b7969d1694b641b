"""Which partitions a run is meant to build, and which outputs can be built next."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from ingest_assets.core.phrases import spans
from ingest_assets.core.settings import Settings
from ingest_assets.planning.output import DailyOutput, Key, Needs, Output
from ingest_assets.planning.plan import Plan


@dataclass(frozen=True)
class Selection:
    """The stale days from `first` to `last`, and every stale table."""

    first: date = date.min
    last: date = date.max
    force: bool = False  # current ones too
    incremental: bool = False  # which of the output modes apply

    def overwrites(self, settings: Settings, output: Output[Any]) -> bool:
        return self.force or output.overwrites(settings, self.incremental)

    def wanted(self, plan: Plan, output: Output[Key]) -> list[Key]:
        partitions, has_all_days = plan[output], (self.first, self.last) == (date.min, date.max)
        if not isinstance(output, DailyOutput):
            return sorted(partitions.expected) if self.force and has_all_days else partitions.stale
        keys = sorted(partitions.expected) if self.overwrites(plan.settings, output) else partitions.stale
        return [key for key in keys if isinstance(key, date) and self.first <= key <= self.last]


def next_days(plan: Plan, wanted: Mapping[DailyOutput, Collection[date]]) -> dict[DailyOutput, list[date]]:
    """Of the wanted days, those that one run can build: what they need is current, or is built earlier in it."""
    days: dict[Output[Any], set[date]] = {}
    for output in plan.daily:
        days[output] = {
            day
            for day in wanted.get(output, ())
            if all(days[parent].issuperset(keys) for parent, keys in plan[output].stale_needs(day).items())
        }
    return {output: sorted(days[output]) for output in plan.daily if days[output]}


def lacking_days(plan: Plan, outputs: Sequence[DailyOutput], days: Collection[date]) -> Needs:
    """The stale days that these outputs need of each other, at any remove, before they can build `days`."""
    lacking: dict[Output[Any], set[date]] = defaultdict(set)
    for output in reversed(outputs):
        for day in plan[output].expected.keys() & {*days, *lacking[output]}:
            for parent, keys in plan[output].stale_needs(day).items():
                lacking[parent].update(keys)
    return {output: sorted(keys) for output, keys in lacking.items()}


def needs_message(stale: Needs) -> str:
    named = "; ".join(f"{parent.name} for {spans(days)}" for parent, days in stale.items())
    return f"needs {named}, which is stale; build those days first"
