"""The figures of each day's actions, as one small cache that is carried forward from its last version."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Any

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, Unit, side_by_side
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.planning.output import LOGIC_VERSION, Output, most_rows
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged

ALL = "days"


class ActionProfiles(Output[str]):
    name = "profiles"
    description = "One row per item, with the day on which it was first acted on. Its facts are each day's figures."
    partition_noun = "partition"
    is_cache = True

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def needs(self, plan: Plan, key: str) -> dict[Output[Any], list[Any]]:
        return {}

    def inputs(self, plan: Plan) -> dict[str, str]:
        contents = _contents(plan)
        return {ALL: fingerprint(sorted(contents.items()))} if contents else {}

    def unit(self, plan: Plan, key: str) -> Unit[Staged]:
        from ingest_assets.profiles.measuring import profile_days

        days = {day: (content, plan[CLEAN_EVENTS].files(day)) for day, content in _contents(plan).items()}
        former, at_once = (
            plan[self].last_built(key),
            side_by_side(plan.settings, most_rows(plan, days) * BYTES_FOR_A_ROW),
        )
        return partial(
            profile_days, plan.home, days, (plan[self].root / former.folder, former.facts) if former else None, at_once
        )


PROFILES = ActionProfiles()


def _contents(plan: Plan) -> dict[date, str]:
    """Of the current days. A stale one is left out, as it is of the views."""
    rules = fingerprint(LOGIC_VERSION, plan.settings.actions)[:8]
    return {day: rules + manifest.fingerprint for day, manifest in plan[CLEAN_EVENTS].all_current.items()}


def action_figures(plan: Plan) -> dict[date, dict[str, list[float]]]:
    """For each figure of a day, its value and how many things it is made from."""
    return {date.fromisoformat(day): each["figures"] for day, each in plan[PROFILES].facts(ALL).items()}
