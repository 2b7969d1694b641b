"""Where a path belongs, as far as its folder, the settings and the READMEs around it can say."""

import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.kinds import BUILT_IN_DATASETS, Kind
from ingest_assets.core.paths import TABLE_ENDING, comparable, folder_of, is_within
from ingest_assets.core.settings import Settings
from ingest_assets.landing.records import Document

# Raise this when a change to typing gives other rows: every file is then typed again.
TYPING_VERSION = 2


@dataclass(frozen=True)
class Route:
    dataset: str | None  # the event dataset whose folder holds the path
    readmes: tuple[Document, ...]  # otherwise those of the nearest folder that has any
    context: str  # changes whenever anything that typing depends on may have


class Router:
    def __init__(self, settings: Settings, readmes: dict[str, Document]) -> None:
        self.settings = settings
        self.datasets: dict[str, Dataset] = {name: Dataset() for name in BUILT_IN_DATASETS}
        self.datasets |= {n: d for n, d in settings.datasets.items() if d.kind or n in BUILT_IN_DATASETS}
        # A table's day always replaces its former rows.
        self.datasets |= {name: table.model_copy(update={"on_change": None}) for name, table in settings.tables.items()}
        # The innermost folder wins, then a dataset with a pattern, then one that a section has put there.
        folders = [(comparable(dataset.path or name), name) for name, dataset in reversed(self.datasets.items())]
        folders += [(name, name) for name in BUILT_IN_DATASETS]
        self._folders = sorted(folders, key=lambda item: (-len(item[0]), not self.datasets[item[1]].files))
        self._readmes: dict[str, list[Document]] = defaultdict(list)
        for path, document in sorted(readmes.items()):
            self._readmes[folder_of(path)].append(document)
        sections = {
            name: section.model_dump(exclude={"url", "refresh_days", "max_delay_hours"}, exclude_defaults=True)
            for name, section in settings.sections.items()
        }
        self._settings = fingerprint(
            TYPING_VERSION,
            sections,
            settings.day_time_zone,
            settings.extra_columns,
            settings.typing_inputs(False),
            settings.typing_inputs(True),
        )
        self._routes: dict[str, Route] = {}  # by folder, or by path if any dataset has a pattern
        self._has_patterns = any(dataset.files for dataset in self.datasets.values())

    def kind(self, dataset: str) -> Kind:
        return self.datasets[dataset].kind or BUILT_IN_DATASETS[dataset]

    def is_erasures(self, path: str) -> bool:
        dataset = self.route(path).dataset
        return dataset is not None and self.kind(dataset) == "erasures"

    def has_readme(self, folder: str) -> bool:
        return folder in self._readmes

    def is_table_day(self, path: str) -> bool:
        return path.endswith(TABLE_ENDING) and folder_of(path) in self.settings.tables

    def route(self, path: str) -> Route:
        folder = folder_of(path)
        if self.is_table_day(path):
            return Route(folder, (), self._settings)
        key = path if self._has_patterns else folder
        if key not in self._routes:
            self._routes[key] = self._route(path)
        return self._routes[key]

    def _route(self, path: str) -> Route:
        folder = folder_of(path)
        # An archive of a dataset's folder, `clicks.zip`, counts as that folder.
        spellings = comparable(path), re.sub(r"\.zip(?=/)", "", comparable(path))
        for dataset_folder, dataset in self._folders:
            inside = [
                p.removeprefix(f"{dataset_folder}/") for p in spellings if is_within(folder_of(p), dataset_folder)
            ]
            if any(_matches(each, self.datasets[dataset].files) for each in inside):
                return Route(dataset, (), fingerprint(self._settings, dataset))
        while folder and folder not in self._readmes:
            folder = folder_of(folder)
        readmes = tuple(self._readmes.get(folder, ()))
        return Route(None, readmes, fingerprint(self._settings, [(r.path, r.text, r.error) for r in readmes]))


def _matches(path: str, pattern: str | None) -> bool:
    """A pattern with a slash is for the path within the dataset's folder, and any other for the name."""
    return not pattern or fnmatchcase(path if "/" in pattern else path.rpartition("/")[2], comparable(pattern))
