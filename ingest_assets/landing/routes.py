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
TYPING_VERSION = 3


@dataclass(frozen=True)
class Route:
    datasets: tuple[str, ...]  # the event datasets that match the path most closely
    readmes: tuple[Document, ...]  # otherwise those of the nearest folder that has any
    context: str  # changes whenever anything that typing depends on may have
    wider: tuple[str, ...] = ()  # datasets of other kinds that match it too, and take it if it has their columns

    @property
    def dataset(self) -> str | None:
        return self.datasets[0] if self.datasets else None


class Router:
    def __init__(self, settings: Settings, readmes: dict[str, Document]) -> None:
        self.settings = settings
        self.datasets: dict[str, Dataset] = {name: Dataset() for name in BUILT_IN_DATASETS}
        self.datasets |= {n: d for n, d in settings.datasets.items() if d.kind or n in BUILT_IN_DATASETS}
        # A table's day always replaces its former rows.
        self.datasets |= {name: table.model_copy(update={"on_change": None}) for name, table in settings.tables.items()}
        folders = [(comparable(dataset.path or name), name) for name, dataset in reversed(self.datasets.items())]
        folders += [(name, name) for name in BUILT_IN_DATASETS]
        self._folders = sorted(folders, key=lambda item: self._closeness(*item), reverse=True)
        self._readmes: dict[str, list[Document]] = defaultdict(list)
        for path, document in sorted(readmes.items()):
            self._readmes[folder_of(path)].append(document)
        sections = {
            name: section.model_dump(exclude={"url", "refresh_days", "max_delay_hours", "ends"}, exclude_defaults=True)
            for name, section in settings.sections.items()
        }
        self._settings = fingerprint(
            TYPING_VERSION,
            sections,
            settings.day_time_zone,
            settings.extra_columns,
            settings.typing_inputs(False),
            settings.typing_inputs(True),
            settings.needs_shown_at,
            bool(settings.labels),
        )
        self._routes: dict[str, Route] = {}  # by folder, or by path if any dataset has a pattern
        self._has_patterns = any(dataset.files for dataset in self.datasets.values())

    def kind(self, dataset: str) -> Kind:
        return self.datasets[dataset].kind or BUILT_IN_DATASETS[dataset]

    def _closeness(self, folder: str, dataset: str) -> tuple[int, bool, bool]:
        """The innermost folder is closest, then a dataset with a pattern, then one that a section has put there."""
        options = self.datasets[dataset]
        is_put_there = dataset in self.settings.sections and folder == comparable(options.path or dataset)
        return len(folder), bool(options.files), is_put_there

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
            return Route((folder,), (), self._settings)
        key = path if self._has_patterns else folder
        if key not in self._routes:
            self._routes[key] = self._route(path)
        return self._routes[key]

    def _route(self, path: str) -> Route:
        folder = folder_of(path)
        # An archive of a dataset's folder, `clicks.zip`, counts as that folder.
        spellings = comparable(path), re.sub(r"\.zip(?=/)", "", comparable(path))
        matching: dict[str, tuple[int, bool, bool]] = {}
        for dataset_folder, dataset in self._folders:
            inside = [
                p.removeprefix(f"{dataset_folder}/") for p in spellings if is_within(folder_of(p), dataset_folder)
            ]
            if any(_matches(each, self.datasets[dataset].files) for each in inside):
                matching.setdefault(dataset, self._closeness(dataset_folder, dataset))
        if matching:
            return self._among(matching)
        while folder and folder not in self._readmes:
            folder = folder_of(folder)
        readmes = tuple(self._readmes.get(folder, ()))
        texts = [(readme.path, readme.undecoded or readme.text, readme.error) for readme in readmes]
        return Route((), readmes, fingerprint(self._settings, texts))

    def _among(self, matching: dict[str, tuple[int, bool, bool]]) -> Route:
        """A closer section takes the place of a wider one of its kind, and a list of erasures is nothing else."""
        first = next(iter(matching))
        if self.kind(first) == "erasures":
            return Route((first,), (), fingerprint(self._settings, first))
        closest: dict[Kind, tuple[int, bool, bool]] = {}
        fed = [
            name
            for name, closeness in matching.items()
            if closest.setdefault(self.kind(name), closeness) == closeness and self.kind(name) != "erasures"
        ]
        datasets = tuple(name for name in fed if matching[name] == matching[first])
        return Route(datasets, (), fingerprint(self._settings, fed), tuple(fed[len(datasets) :]))


def _matches(path: str, pattern: str | None) -> bool:
    """A pattern with a slash is for the path within the dataset's folder, and any other for the name."""
    return not pattern or fnmatchcase(path if "/" in pattern else path.rpartition("/")[2], comparable(pattern))
