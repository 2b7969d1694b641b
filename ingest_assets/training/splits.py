"""`split`: days to train, validate and test on, with a gap so that no label looks into the next part."""

from datetime import date, timedelta
from itertools import pairwise

from ingest_assets.core.declarations import DAY_SECONDS
from ingest_assets.core.names import ENRICHED
from ingest_assets.core.phrases import counted, spans
from ingest_assets.errors import UsageError
from ingest_assets.training.arguments import HomeLike, as_day
from ingest_assets.training.epoch import choose_days
from ingest_assets.training.sources import TrainingSet, training_set


def split(
    home: HomeLike, *days: date | str, commit: str | None = None, snapshot: str | None = None
) -> list[list[date]]:
    """Lists of days for `days=`: one before the first given day, and one from each.

    Each but the last loses its final days, as many as the longest label window takes.
    """
    return split_days(training_set(home, commit, snapshot), [as_day("split", day) for day in days])


def split_days(source: TrainingSet, starts: list[date]) -> list[list[date]]:
    if not starts or starts != sorted(set(starts)):
        raise UsageError("split: give one or more days in rising order, each the first of its part")
    published = source.commit.days(ENRICHED)
    available = [day for day in choose_days(source, None) if published[day].rows]
    gap = timedelta(
        days=max((-(-label.seconds // DAY_SECONDS) for label in source.settings.labels.values()), default=0)
    )
    parts = []
    for first, following in pairwise([date.min, *starts, date.max]):
        is_last = following == date.max
        if not (part := [day for day in available if first <= day and (is_last or day + gap < following)]):
            where = f"from {first} on" if is_last else f"before {following}"
            less = f", less the {counted(gap.days, 'day')} that the labels look ahead" if gap and not is_last else ""
            raise UsageError(f"split: no day with rankings is left {where}{less}; choose within {spans(available)}")
        parts.append(part)
    return parts
