"""Which files could share a row, judged by their time spans alone."""

from collections.abc import Sequence
from datetime import date, datetime

from ingest_assets.landing.loaded import LoadedFile


def contested_datasets(day: date, files: Sequence[LoadedFile]) -> set[str]:
    """The datasets in which two deliveries' spans meet on this day."""
    deliveries: dict[tuple[str, str], tuple[datetime, datetime]] = {}
    for file in files:
        rows = file.typed.days[day]
        first, last = deliveries.get((file.typed.dataset, file.delivery), (rows.first, rows.last))
        deliveries[file.typed.dataset, file.delivery] = min(first, rows.first), max(last, rows.last)
    contested: set[str] = set()
    reached: dict[str, datetime] = {}
    for (dataset, _), (first, last) in sorted(deliveries.items(), key=lambda item: item[1]):
        if dataset in reached and first <= reached[dataset]:
            contested.add(dataset)
        reached[dataset] = max(last, reached.get(dataset, last))
    return contested
