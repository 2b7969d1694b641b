"""Which files could share a row, judged by their time spans alone."""

from collections.abc import Sequence
from datetime import date, datetime

from ingest_assets.intake.sources import Source


def contested_datasets(day: date, sources: Sequence[Source]) -> set[str]:
    """The datasets in which two deliveries' spans meet on this day."""
    deliveries: dict[tuple[str, str], tuple[datetime, datetime]] = {}
    for source in sources:
        rows = source.typed.days[day]
        first, last = deliveries.get((source.typed.dataset, source.delivery), (rows.first, rows.last))
        deliveries[source.typed.dataset, source.delivery] = min(first, rows.first), max(last, rows.last)
    contested: set[str] = set()
    reached: dict[str, datetime] = {}
    for (dataset, _), (first, last) in sorted(deliveries.items(), key=lambda item: item[1]):
        if dataset in reached and first <= reached[dataset]:
            contested.add(dataset)
        reached[dataset] = max(last, reached.get(dataset, last))
    return contested
