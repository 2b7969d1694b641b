"""Arranging roll-ups and enrichment into units of work."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from functools import partial

import numpy as np

from ingest_assets.history import enrichment, verification
from ingest_assets.history.enrichment import CustomerRange, Part
from ingest_assets.history.kernel import Ints
from ingest_assets.history.rollups import roll_up
from ingest_assets.history.segments import DaySegment, MonthSegment, Segment
from ingest_assets.planning.plan import Plan
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.engine import Engine, side_by_side
from ingest_assets.warehouse.progress import Progress
from ingest_assets.warehouse.publishing import parts, publish, read_manifest
from ingest_assets.warehouse.staged import Staged, attempt

# Days that share one pass over the segments. More would make each day's parts too small.
DAYS_AT_ONCE = 16


def update_rollups(plan: Plan, engine: Engine, months: Iterable[str]) -> None:
    """Rolls up those of the months that are stale and whose days are all current."""
    home = plan.home
    stale = [
        month
        for month in months
        if all(plan.current("actions", day) for day in plan.months[month])
        and getattr(read_manifest(home.rollups / month), "fingerprint", None) != plan.month_fingerprint(month)
    ]
    units = [partial(roll_up, home, plan.months[month]) for month in stale]
    with Progress("roll-ups", len(stale), "months") as progress:
        for month, staged in zip(
            stale, engine.map(units, side_by_side(plan.settings, enrichment.BYTES_FOR_A_RANGE)), strict=True
        ):
            publish(home, staged.folder, home.rollups / month, plan.month_fingerprint(month), staged.rows)
            progress.advance()


def enrich(plan: Plan, engine: Engine, days: list[date]) -> Iterator[tuple[date, Staged | str]]:
    rankings = {day: getattr(plan.current("impressions", day), "rows", 0) for day in days}
    yield from ((day, Staged(plan.home.stage(), 0)) for day in days if not rankings[day])
    days = [day for day in days if rankings[day]]
    with Progress("enriched_impressions", sum(rankings.values()), "rankings") as progress:
        for start in range(0, len(days), DAYS_AT_ONCE):
            yield from _enrich_together(plan, engine, days[start : start + DAYS_AT_ONCE], progress).items()


def _enrich_together(plan: Plan, engine: Engine, days: list[date], progress: Progress) -> dict[date, Staged | str]:
    home = plan.home
    segments = _segments(plan, engine, days)
    customers = {day: enrichment.ranking_customers(home, day) for day in days}
    ranges = enrichment.split(customers, plan.settings.past_actions_count)
    units = [partial(attempt, partial(enrichment.enrich_range, CustomerRange(home, r, segments))) for r in ranges]

    written: dict[date, list[Part]] = defaultdict(list)
    errors: dict[date, str] = {}
    for rows, result in zip(
        ranges, engine.map(units, side_by_side(plan.settings, enrichment.BYTES_FOR_A_RANGE)), strict=True
    ):
        for day, (start, stop) in rows.items():
            if isinstance(result, str):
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
    sampled = verification.sample(
        {day: customers[day] for day in folders}, plan.expected["enriched_impressions"][days[0]]
    )
    action_days = sorted({reached for day in folders for reached in plan.window(day)})
    violations = verification.find_differences(home, sampled, folders, action_days, engine.connection)

    results: dict[date, Staged | str] = dict(errors)
    for day, folder in folders.items():
        lengths = np.sum([part.lengths for part in written[day]], axis=0)
        count = sql.count(engine.connection, parts(folder))
        expected = len(customers[day]) - (0 if plan.settings.zero_actions_padding else int(lengths[0]))
        miscount = "" if count == expected else f"{count:,} rows, but there are {expected:,} rankings to enrich"
        facts = {**_spread(lengths), "customers_checked": len(sampled[day])}
        results[day] = Staged(folder, count, facts, violations.get(day, miscount))
    return results


def _segments(plan: Plan, engine: Engine, days: list[date]) -> list[tuple[Segment, frozenset[date]]]:
    """Covers each day's window with whole months where it can, and single days at the two ends."""
    home = plan.home
    reached_by: dict[tuple[date, str], set[date]] = defaultdict(set)
    for day in days:
        window = set(plan.window(day))
        for month, month_days in plan.months.items():
            if window.issuperset(month_days):
                window.difference_update(month_days)
                reached_by[month_days[-1], month].add(day)
        for single in window:
            reached_by[single, ""].add(day)
    update_rollups(plan, engine, {month for _, month in reached_by if month})
    return [
        (
            MonthSegment(home.rollups / month) if month else DaySegment(home.partition("actions", last)),
            frozenset(by),
        )
        for (last, month), by in sorted(reached_by.items(), reverse=True)
    ]


def _spread(lengths: Ints) -> dict[str, object]:
    """Of history lengths, from how many rankings have each."""
    total, cumulative = int(lengths.sum()), np.cumsum(lengths)
    shares = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "max": 1}
    return {
        "history_lengths": {k: int(np.searchsorted(cumulative, max(share * total, 1))) for k, share in shares.items()},
        "share_without_history": round(int(lengths[0]) / total, 4),
        "share_with_full_history": round(int(lengths[-1]) / total, 4),
    }
