"""Staging days of `enriched_impressions`: cutting them into units of work, and checking what those wrote."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial

import numpy as np

from ingest_assets.core import sql
from ingest_assets.core.progress import Progress
from ingest_assets.engines.engine import Engine, attempt, side_by_side
from ingest_assets.errors import Problem
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history import enrichment, verification
from ingest_assets.history.enrichment import CustomerRange, Part
from ingest_assets.history.kernel import Ints
from ingest_assets.history.lookback import lookback
from ingest_assets.history.reach import Calendar, Reach, segments_for
from ingest_assets.history.rollups import BYTES_FOR_A_RANGE
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.publishing import Staged, parts

# Days that share one pass over the segments. More would make each day's parts too small.
DAYS_AT_ONCE = 16


def enrich(plan: Plan, engine: Engine, days: Sequence[date]) -> Iterator[tuple[date, Staged | Problem]]:
    rankings = {day: getattr(plan[IMPRESSIONS].current(day), "rows", 0) for day in days}
    yield from ((day, Staged(plan.home.stage(), 0)) for day in days if not rankings[day])
    days = [day for day in days if rankings[day]]
    with Progress("enriched_impressions", sum(rankings.values()), "rankings") as progress:
        for start in range(0, len(days), DAYS_AT_ONCE):
            yield from _enrich_together(plan, engine, days[start : start + DAYS_AT_ONCE], progress).items()


def _enrich_together(plan: Plan, engine: Engine, days: list[date], progress: Progress) -> dict[date, Staged | Problem]:
    home = plan.home
    calendar, customers, reaches = Calendar.of(plan), {}, set[Reach]()
    for day in days:
        customers[day], cutoffs = enrichment.customers_and_cutoffs(home, day)
        reaches.update(calendar.reaches(day, cutoffs)[0])
    segments = segments_for(plan, reaches)
    cells = plan.settings.past_actions_count * (2 + len(plan.settings.history_fields)) // 2
    longest = max(cells, *(enrichment.items_per_ranking(home, day) for day in days))
    ranges = enrichment.split(customers, longest)
    units = [
        partial(attempt, partial(enrichment.enrich_range, CustomerRange(home, r, calendar, segments))) for r in ranges
    ]

    written: dict[date, list[Part]] = defaultdict(list)
    errors: dict[date, Problem] = {}
    for rows, result in zip(ranges, engine.map(units, side_by_side(plan.settings, BYTES_FOR_A_RANGE)), strict=True):
        for day, (start, stop) in rows.items():
            if isinstance(result, Problem):
                errors[day] = result
            else:
                written[day].append(result[day])
            progress.advance(stop - start)

    folders = {day: home.stage() for day in days if day not in errors}
    for day, folder in folders.items():
        for index, part in enumerate(written[day]):
            part.file.rename(folder / f"data_{index:05}.parquet")
    if not folders:
        return dict(errors)
    sampled = verification.sample({day: customers[day] for day in folders}, plan[IMPRESSIONS].expected[days[0]])
    action_days = sorted({reached for day in folders for reached in lookback(plan, day)})
    violations = verification.find_differences(home, sampled, folders, action_days, engine.connection)

    results: dict[date, Staged | Problem] = dict(errors)
    for day, folder in folders.items():
        lengths = np.sum([part.lengths for part in written[day]], axis=0)
        count = sql.count(engine.connection, parts(folder))
        expected = len(customers[day]) - (0 if plan.settings.zero_actions_padding else int(lengths[0]))
        miscount = "" if count == expected else f"{count:,} rows, but there are {expected:,} rankings to enrich"
        facts = {**_spread(lengths), "customers_checked": len(sampled[day])}
        results[day] = Staged(folder, count, facts, violations.get(day, miscount))
    return results


def _spread(lengths: Ints) -> dict[str, object]:
    """Of history lengths, from how many rankings have each."""
    total, cumulative = int(lengths.sum()), np.cumsum(lengths)
    shares = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "max": 1}
    return {
        "history_lengths": {k: int(np.searchsorted(cumulative, max(share * total, 1))) for k, share in shares.items()},
        "share_without_history": round(int(lengths[0]) / total, 4),
        "share_with_full_history": round(int(lengths[-1]) / total, 4),
    }
