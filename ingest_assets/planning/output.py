"""The declaration of an output. Its asset, view, plan entry and DataHub entry are all derived from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic

from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import listed, spans
from ingest_assets.core.progress import Progress
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, Engine, Unit, attempt, side_by_side
from ingest_assets.errors import Problem
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.checks import BlockingCheck, WarningCheck
from ingest_assets.planning.plan import Key, Plan
from ingest_assets.storage.partitions import Staged

# Raise this when a change to the code gives other outputs: every partition is then stale.
LOGIC_VERSION = 2

# The partitions of other outputs that one is built from.
Needs = dict["Output[Any]", list[Any]]


class Output(ABC, Generic[Key]):
    """Folders in the warehouse, one a partition, each of which is sealed whole.

    A run with nothing to do imports every declaration, so heavy libraries are imported inside its methods.
    """

    name: str
    description: str  # what one row is
    blocking_check: BlockingCheck | None = None
    warning_checks: tuple[WarningCheck, ...] = ()
    is_cache = False  # it has no asset, and is built along with its parents and its readers
    is_read_by_models = False  # commits then list its files
    shapes_the_plan = False  # later outputs' partitions depend on which of its own are current, or on their facts
    partition_noun: str
    left_out: ClassVar[dict[str, str]] = {}  # facts that count rows by loaded file, and why those rows are not here

    def link_folder(self, settings: Settings, key: Key) -> str | None:
        """The folder of links, within the warehouse, through which other tools read the partition."""
        return None

    def name_keys(self, keys: Iterable[Key]) -> str:
        return listed(keys)

    def exists(self, settings: Settings) -> bool:
        return True

    def parents(self, settings: Settings) -> Sequence["Output[Any]"]:
        return ()

    def caches(self, settings: Settings) -> Sequence["Output[Any]"]:
        """The caches that it reads, which are built just before it."""
        return ()

    @abstractmethod
    def inputs(self, plan: Plan) -> dict[Key, str]:
        """For each partition that should exist, a fingerprint of everything that its rows depend on."""

    def fingerprint(self, key: Key, inputs: str) -> str:
        """What the partition's manifest should hold."""
        return inputs

    def needs(self, plan: Plan, key: Key) -> Needs:
        """What must be current before the partition can be built."""
        return {parent: [key] for parent in self.parents(plan.settings) if key in plan[parent].expected}

    def stale_needs(self, plan: Plan, key: Key) -> Needs:
        """What must be built before the partition can be."""
        return stale_among(plan, self.needs(plan, key))

    def cache_needs(self, plan: Plan, key: Key) -> Needs:
        """The partitions of its caches that it reads."""
        return {cache: list(plan[cache].expected) for cache in self.caches(plan.settings)}

    def cache_folders(self, plan: Plan, key: Key) -> dict[str, list[Path]]:
        return {cache.name: list(map(plan[cache].folder, keys)) for cache, keys in self.cache_needs(plan, key).items()}

    def files(self, plan: Plan, key: Key) -> Sequence[LoadedFile]:
        """The loaded files whose rows make up the partition."""
        return ()

    def untyped_files(self, plan: Plan, key: Key) -> Sequence[LoadedFile]:
        """Files that could not be typed under today's settings, and so keep the partition stale."""
        return plan.untyped_events

    def overwrites(self, settings: Settings, incremental: bool) -> bool:
        """Whether the output modes say to rewrite current partitions too."""
        return False

    def unit(self, plan: Plan, key: Key) -> Unit[Staged]:
        """The work that stages one partition. An output overrides this or `stage`."""
        raise NotImplementedError

    def units_at_once(self, plan: Plan, keys: Sequence[Key]) -> int:
        return 1

    def stage(self, plan: Plan, engine: Engine, keys: Sequence[Key]) -> Iterator[tuple[Key, Staged | Problem]]:
        """Each partition staged, or why it couldn't be."""
        ahead = {key: plan.staged_ahead.pop(plan[self].expected[key], None) for key in keys}
        units = [partial(attempt, self.unit(plan, key)) for key in keys if not ahead[key]]
        made = engine.map(units, self.units_at_once(plan, keys))
        with Progress(self.name, len(keys), f"{self.partition_noun}s") as progress:
            for key in keys:
                if isinstance(staged := ahead[key] or next(made), Staged):
                    plan.staged_ahead |= staged.along
                yield key, staged
                progress.advance()
        next(made, None)  # lets the engine finish its job


class DailyOutput(Output[date]):
    """An output with a partition a day, an asset and a view of its name."""

    group: str  # in the UI
    partition_noun = "day"
    reads_landed_files = False

    @abstractmethod
    def columns(self, settings: Settings) -> Sequence[Column]: ...

    def stored_columns(self, settings: Settings) -> Sequence[Column]:
        """Those that its view doesn't compute."""
        return self.columns(settings)

    def link_folder(self, settings: Settings, key: date) -> str:
        return f"{settings.output_name(self.name)}/dt={key}"

    def name_keys(self, keys: Iterable[date]) -> str:
        return spans(keys)

    def fingerprint(self, key: date, inputs: str) -> str:
        return fingerprint(LOGIC_VERSION, self.name, key, inputs)

    def files(self, plan: Plan, key: date) -> Sequence[LoadedFile]:
        return plan.loaded.events.get(key, ())

    def units_at_once(self, plan: Plan, keys: Sequence[date]) -> int:
        rows = (sum(file.typed.days[day].rows for file in self.files(plan, day)) for day in keys)
        return side_by_side(plan.settings, max(rows, default=0) * BYTES_FOR_A_ROW)

    def view(self, plan: Plan, *internal: Column) -> str:
        """The query behind its view, which leaves out the stale days. `internal` adds columns of its files."""
        columns, files = [*self.columns(plan.settings), *internal], plan[self].all_files()
        names = ", ".join(sql.identifier(column.name) for column in columns)
        return f"select {names} from ({sql.by_day(map(sql.exact, files))})" if files else sql.no_rows(columns)

    def rows_of_day(self, plan: Plan, day: date, connection: Connection, most: int) -> str | None:
        """A query for some of a current day's rows, to show."""
        files = plan[self].files(day)[:4]
        return f"select *, date '{day}' as dt from {sql.parquet(files)}" if files else None

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        """What the UI shows of a current day, beside its row count."""
        facts = plan[self].facts(day)
        return {f"{outcome}_rows": sum(facts[outcome].values()) for outcome in self.left_out if outcome in facts}

    def rows_without_a_day(self, plan: Plan) -> int:
        """How many rows its view has beyond those of its partitions."""
        return 0

    def direct_files(self, plan: Plan) -> Sequence[LoadedFile] | None:
        """The loaded files that it is made from, or None if it is made from its parents."""
        return None


def stale_among(plan: Plan, needs: Needs) -> Needs:
    stale = {output: [key for key in keys if not plan[output].current(key)] for output, keys in needs.items()}
    return {output: keys for output, keys in stale.items() if keys}


def outputs_of(plan: Plan) -> list[Output[Any]]:
    return [output for output in plan.planned if isinstance(output, Output)]


def dailies_of(plan: Plan) -> list[DailyOutput]:
    return [output for output in plan.planned if isinstance(output, DailyOutput)]


def most_rows(plan: Plan, days: Iterable[date]) -> int:
    """Of events, on any of these days."""
    return max((sum(file.typed.days[day].rows for file in plan.loaded.events.get(day, ())) for day in days), default=0)
