"""Which files could share a row, judged without reading them."""

from collections.abc import Sequence
from datetime import date, datetime

from ingest_assets.core.settings import Settings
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


def keyed_files(settings: Settings, files: Sequence[LoadedFile]) -> list[LoadedFile]:
    """Those of datasets with a `unique_key`. Of two rows with one key, the later file's is kept."""
    keyed = {name for name, section in settings.sections.items() if section.unique_key}
    return sorted((file for file in files if file.typed.dataset in keyed), key=lambda f: (f.path, f.version.arrival))
