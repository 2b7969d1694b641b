"""Deciding which dataset or table a file belongs to, and so how it is read and typed."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from ingest_assets.attributes.typing_job import AttributesJob
from ingest_assets.core.columns import name_key
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.headers import expected_names, find_columns, with_folder_columns
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, BUILT_IN_DATASETS, Kind
from ingest_assets.core.paths import export_day, folder_day, folder_of, folder_values, is_within
from ingest_assets.errors import IngestError, Refused
from ingest_assets.events.actions_job import ActionsJob
from ingest_assets.events.erasures_job import ErasuresJob
from ingest_assets.events.ranking_job import RankingsJob
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.reading_options import READING_KEYS
from ingest_assets.formats.text import readme_text
from ingest_assets.landing.delta_tables import column_types
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.moved_readmes import moved_readmes
from ingest_assets.landing.records import Document, Version
from ingest_assets.landing.routes import Router
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.outputs import reserved_names
from ingest_assets.readme_tables.matching import likely_label, match
from ingest_assets.readme_tables.partitioned import PartitionedTableJob
from ingest_assets.readme_tables.registry import Registry
from ingest_assets.readme_tables.schema import Readme
from ingest_assets.readme_tables.typing_job import TableJob
from ingest_assets.storage.home import Home

# Gives the file's header, from its reading options and the names to look for.
HeaderReader = Callable[[Dataset, Expected], Sequence[str]]


class Waiting(IngestError):
    """Nothing says yet what the file is."""


@dataclass(frozen=True)
class Placement:
    options: Dataset  # by which the file is read
    expected: Expected
    readmes: list[str]
    jobs: Callable[[str, Landed], list[TypingJob]]  # one for each dataset, from the landed copy's name and layout
    joined: str = ""  # the dataset that a file outside its folder joins by its columns


@lru_cache(maxsize=256)
def _parsed(path: str, text: str) -> Readme:
    from ingest_assets.readme_tables.readme import parse_readme

    return parse_readme(text, markdown=path.lower().endswith(".md"))


def _decoded(readme: Document, encoding: str) -> str:
    """A README that is no UTF-8 was most likely saved as its table was."""
    return readme_text(readme.undecoded.encode("latin-1"), encoding) if readme.undecoded else readme.text


def job_type_of(kind: Kind) -> type[ActionsJob | RankingsJob | AttributesJob]:
    return AttributesJob if kind in ATTRIBUTE_KINDS else RankingsJob if kind == "impressions" else ActionsJob


class Placer:
    def __init__(self, home: Home, ledger: Ledger, router: Router, readmes: dict[str, Document]) -> None:
        self.home, self.ledger, self.router, self.present = home, ledger, router, readmes
        self.registry = Registry(ledger.table_names, router, reserved_names())
        # Before any file is placed, since a new file in a moved folder may be read before those that show the move.
        for old, new in moved_readmes(ledger, readmes):
            self.registry.follow(folder_of(old), folder_of(new))

    def place(self, path: str, header: HeaderReader, previous: Version | None) -> Placement:
        """Raises Refused or Waiting if the file has no place."""
        route = self.router.route(path)
        if route.dataset:
            return self._event(path, route.datasets, route.wider)
        refusals: list[Refused] = []
        for group in self._describers(path, route.readmes, previous):
            try:
                return self._table(path, group, header, previous)
            except Refused as refusal:
                refusals.append(refusal)
        # A slip in a table's README must not turn its rows into events.
        was_table = bool(refusals and previous and previous.readmes)
        if not was_table and (dataset := self._recognise(path, header)):
            return replace(self._event(path, [dataset]), joined=dataset)
        if refusals:
            raise refusals[0]
        raise Waiting(
            "no README describes it; put one beside it, move it into "
            f"{', '.join(f'{name}/' for name in self.router.datasets)}, or map it in a [datasets.NAME] section, "
            f"which `ingest-assets suggest {shlex.quote(folder_of(path) or path)}` writes"
        )

    def _describers(self, path: str, nearest: Sequence[Document], previous: Version | None) -> list[Sequence[Document]]:
        """The READMEs to try, a folder's at a time. Deleted ones go on describing the rows that they described."""
        former = previous.readmes if previous else []
        deleted = [] if any(p in self.present for p in former) else [self.ledger.documents[p] for p in former]
        is_nearer = bool(deleted) and (not nearest or len(folder_of(former[0])) > len(folder_of(nearest[0].path)))
        if self.ledger.files[path].in_inbox:
            groups = [nearest, deleted if is_nearer and is_within(path, folder_of(former[0])) else []]
        else:
            # Its rows stay with their table, though its README has moved or a parent folder has one too.
            folder = self.registry.folder(previous.typed.dataset) if previous and previous.typed else None
            own = () if folder is None else self.router.route(f"{folder}/").readmes
            groups = [own] if own else [deleted, nearest] if is_nearer else [nearest, deleted]
        return [group for group in groups if group]

    def _recognise(self, path: str, header: HeaderReader) -> str | None:
        """An event dataset, by the header alone for `events`, and by the file's name too for the others."""
        file_name = path.rpartition("/")[2].lower()
        named = [name for name in BUILT_IN_DATASETS if re.match(rf"{name}(?![a-z])", file_name)]
        for dataset in dict.fromkeys([*named, "events"]):
            kind, options = self.router.kind(dataset), self.router.datasets[dataset]
            try:
                columns = header(options, [expected_names(kind, options)])
                find_columns(
                    kind, options, with_folder_columns(columns, folder_values(path)), folder_day(path) is not None
                )
            except Refused:
                continue
            return dataset
        return None

    def _event(self, path: str, datasets: Sequence[str], wider: Sequence[str] = ()) -> Placement:
        sections, types = [self.router.datasets[name] for name in datasets], column_types(self.ledger, path)
        path = self.ledger.files[path].logged_path or path

        def job(dataset: str, copy_name: str, landed: Landed) -> TypingJob:
            kind, options = self.router.kind(dataset), self.router.datasets[dataset]
            if kind == "erasures":
                return ErasuresJob(self.home, copy_name, landed, dataset, options, path)
            return job_type_of(kind)(
                self.home,
                copy_name,
                landed,
                dataset,
                options,
                path,
                kind,
                is_optional=dataset in wider,
                table_types=types,
            )

        # The file is read once, by what any of its sections says.
        keys = {k: v for each in reversed(sections) for k, v in each.model_dump(exclude_defaults=True).items()}
        reading = {key: keys[key] for key in (*READING_KEYS, "on_change") if key in keys}
        # A catalogue that is saved over the last one has lost the values that earlier rankings had.
        if sections[0].kind in ATTRIBUTE_KINDS and not (sections[0].static or export_day(path)):
            reading.setdefault("on_change", "append")
        return Placement(
            sections[0].model_copy(update=reading),
            [expected_names(self.router.kind(name), self.router.datasets[name]) for name in datasets],
            [],
            lambda copy_name, landed: [job(dataset, copy_name, landed) for dataset in (*datasets, *wider)],
        )

    def _table(
        self, path: str, documents: Sequence[Document], header: HeaderReader, previous: Version | None
    ) -> Placement:
        if not any(document.text for document in documents) and documents[0].error:
            raise Refused(f"its README {documents[0].path} can't be read: {documents[0].error}")
        readmes = [_parsed(document.path, document.text) for document in documents]
        folder, (file_folder, _, file_name) = folder_of(documents[0].path), path.rpartition("/")
        was_in = previous.typed.dataset if previous and previous.typed else None
        labels = {layout.label for readme in readmes for layout in readme.layouts}

        # Options belong to the table, which is known only from the header, which they may be needed to read.
        likely = self.registry.name(folder, likely_label(readmes, file_name), path, was_in, labels)
        if encoding := self.registry.options(likely.name, file_folder, folder).encoding:
            readmes = [_parsed(document.path, _decoded(document, encoding)) for document in documents]
        expected = [[column.name for column in layout.columns] for readme in readmes for layout in readme.layouts]
        described = {name_key(name) for names in expected for name in names}
        from_folders = {
            name: value
            for name, value in folder_values(self.ledger.files[path].logged_path or path).items()
            if name_key(name) in described
        }
        found = with_folder_columns(
            header(self.registry.options(likely.name, file_folder, folder), expected), from_folders
        )
        table = self.registry.name(folder, match(readmes, file_name, found).label, path, was_in, labels)
        self.registry.give(table)
        options = self.registry.options(table.name, file_folder, folder)

        def jobs(copy_name: str, landed: Landed) -> list[TypingJob]:
            names = with_folder_columns(landed.columns, from_folders)
            job_type = TableJob if names == landed.columns else partial(PartitionedTableJob, from_folders=from_folders)
            columns = match(readmes, file_name, names)
            return [job_type(self.home, copy_name, landed, table.name, options, path, columns, table.warning)]

        return Placement(options, expected, [document.path for document in documents], jobs)
