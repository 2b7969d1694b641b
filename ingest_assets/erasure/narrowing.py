"""Where an erasure may filter what is already built, which is quicker than building it again.

This is only a shortcut, known to one update. After a kill, or where it doesn't apply, the same rows are built anew.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path

from ingest_assets.events.actions_job import ActionsJob
from ingest_assets.events.clean_events import with_deliveries
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.landing.records import Version
from ingest_assets.landing.typed_rows import SMALL_ROWS
from ingest_assets.landing.typing_job import Former, TypingJob
from ingest_assets.planning.plan import Plan

# For each file of a day, its typed rows' key and all else that decides which of those rows are kept.
Sources = list[tuple[str, object]]


def narrowing_job(job: TypingJob | None, versions: Iterable[Version], scratch: Path) -> ActionsJob | None:
    """`job` typed the old copy. The versions have the new one, and still the old one's typed rows."""
    if not isinstance(job, ActionsJob):
        return None
    for version in versions:
        typed, landed = version.typed, version.landed
        if not (typed and typed.key == job.key) or version.retracted or typed.dropped or typed.reshaped:
            continue
        # Small files are quicker typed together.
        if landed.has_gaps and landed.rows > SMALL_ROWS:
            former = Former(typed.key, scratch / f"{typed.key}.parquet")
            return replace(job, copy_name=version.copy_name, landed=landed, former=former)
    return None


def built_days(plan: Plan) -> dict[date, Sources]:
    """The days whose extracts and `actions` are current, with what those were built from."""
    outputs = [ACTIONS, *ACTIONS.parents(plan.settings)]
    return {day: _sources(plan, day) for day in plan.loaded.events if all(plan[out].current(day) for out in outputs)}


def narrowed_days(plan: Plan, before: Mapping[date, Sources], formers: Mapping[str, Former]) -> dict[date, list[Path]]:
    """Those of the built days whose files are as before, or narrowed. `formers` is by the new key."""
    days = {}
    for day in before.keys() & plan.loaded.events.keys():
        sources = _sources(plan, day)
        if [(formers[key].key if key in formers else key, rules) for key, rules in sources] == before[day]:
            days[day] = [formers[key].customers for key, _ in sources if key in formers]
    return {day: customers for day, customers in days.items() if customers}


def _sources(plan: Plan, day: date) -> Sources:
    files = with_deliveries(plan.loaded.events[day])
    return [(file.typed.key, (delivery, file.watermark)) for file, delivery in files]
