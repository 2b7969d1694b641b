"""Staging days of `enriched_impressions`: cutting them into units of work, and checking what those wrote."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np

from ingest_assets.core.progress import Progress
from ingest_assets.engines.engine import Engine, attempt, side_by_side
from ingest_assets.errors import Problem, problem_of
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.enrichment import RankingsOfDay, enrich_slice
from ingest_assets.history.store import BYTES_FOR_A_PIECE
from ingest_assets.history.verification import check_histories
from ingest_assets.inputs.reader import Folders, Inputs, joined
from ingest_assets.inputs.row_lists import Ints
from ingest_assets.inputs.store import pieces_of
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import DAY_FILE, Staged

# Days whose units are handed out together. They are sealed before the next begin.
DAYS_AT_ONCE = 16
RANKINGS_IN_A_CHECK = 100_000  # of the days that share one

Results = Iterator[tuple[date, Staged | Problem]]


def enrich(plan: Plan, engine: Engine, days: Mapping[date, Folders]) -> Results:
    return in_groups(plan, "enriched_impressions", days, partial(_enrich_together, plan, engine))


def in_groups(
    plan: Plan, title: str, days: Mapping[date, Folders], stage: Callable[[list[date], Inputs, Progress], Results]
) -> Results:
    """Stages the days that have rankings, some at a time, with all that those read mapped once."""
    counts = {day: plan[IMPRESSIONS].rows_of(day) for day in days}
    yield from ((day, Staged(plan.home.stage(), 0)) for day in days if not counts[day])
    filled = [day for day in days if counts[day]]
    groups = [filled[start : start + DAYS_AT_ONCE] for start in range(0, len(filled), DAYS_AT_ONCE)]
    with Progress(title, sum(counts.values()), "rankings") as progress:
        while groups:
            together = groups.pop(0)
            try:
                inputs = Inputs(plan.settings, joined(days[day] for day in together))
            except OSError as error:
                # A damaged segment spares the days that don't reach it.
                groups[:0] = [[day] for day in together] if together[1:] else []
                yield from () if together[1:] else [(together[0], problem_of(error))]
            else:
                yield from stage(together, inputs, progress)


def _enrich_together(plan: Plan, engine: Engine, together: list[date], inputs: Inputs, progress: Progress) -> Results:
    days = [RankingsOfDay(plan.home, day, plan[IMPRESSIONS].folder(day) / DAY_FILE, inputs) for day in together]
    at_once = side_by_side(plan.settings, BYTES_FOR_A_PIECE)
    slices = [(day, rows) for day in days for rows in day.slices()]
    units = [partial(attempt, partial(enrich_slice, day, rows)) for day, rows in slices]
    folders, lengths, errors = {day.dt: plan.home.stage() for day in days}, defaultdict[date, Any](int), {}
    for (day, rows), result in zip(slices, engine.map(units, at_once), strict=True):
        if isinstance(result, Problem):
            errors[day.dt] = result
        else:
            result.file.rename(folders[day.dt] / f"data_{rows.start:09}.parquet")
            lengths[day.dt] += result.lengths
        progress.advance(len(rows))
    yield from errors.items()
    days = [day for day in days if day.dt not in errors]
    keeps_empty = plan.settings.zero_actions_padding
    left_out = {day.dt: 0 if keeps_empty else int(lengths[day.dt][0]) for day in days}
    sizes = np.array([plan[IMPRESSIONS].rows_of(day.dt) for day in days], np.int64)
    groups = [days[piece] for piece in pieces_of(sizes, min(int(sizes.sum()) // at_once + 1, RANKINGS_IN_A_CHECK))]
    checks = [partial(attempt, partial(check_histories, group, folders, left_out)) for group in groups]
    for group, checked in zip(groups, engine.map(checks, at_once), strict=True):
        for dt in (day.dt for day in group):
            if isinstance(checked, Problem):
                yield dt, checked
            else:
                yield dt, replace(checked[dt], facts=checked[dt].facts | _spread(lengths[dt], keeps_empty))


def _spread(lengths: Ints, keeps_empty: bool) -> dict[str, object]:
    """Of the history lengths of the rankings that were written, from how many rankings have each."""
    lengths = np.append(lengths[0] * keeps_empty, lengths[1:])
    total, cumulative = int(lengths.sum()), np.cumsum(lengths)
    if not total:
        return {}
    shares = {"min": 0, "p25": 0.25, "median": 0.5, "p75": 0.75, "max": 1}
    return {
        "history_lengths": {k: int(np.searchsorted(cumulative, max(share * total, 1))) for k, share in shares.items()},
        "share_without_history": round(int(lengths[0]) / total, 4),
        "share_with_full_history": round(int(lengths[-1]) / total, 4),
    }
