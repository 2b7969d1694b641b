"""Typing landed copies: new ones, and old ones whose settings or READMEs have changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, Engine, side_by_side
from ingest_assets.errors import IngestError, Problem, Refused, first_line, framed, problem_of
from ingest_assets.formats.csv.landed_footer import with_footer_rows
from ingest_assets.formats.reading_options import NEED_THE_FILE, reading_of
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.records import Attempt, FileRecord, Typed, Version
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.loading.placer import Placement, Placer, Waiting
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged, read_manifest, seal

Result = TypeVar("Result")
# Planning a file's statements costs as much as typing 50,000 rows, so small files share them.
ROWS_TOGETHER, FILES_TOGETHER = 800_000, 64


def result_or_problem(work: Callable[[], Result]) -> Result | Exception:
    """Keeps one file's problem from stopping the others. Any but an IngestError is the machine's fault."""
    import duckdb

    try:
        return work()
    except (IngestError, OSError, MemoryError, duckdb.IOException, duckdb.OutOfMemoryException) as problem:
        return problem
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        return Refused("its values can't be read: {cell}", cell=first_line(error))


def type_copy(job: TypingJob, connection: Connection) -> tuple[Typed, Path] | Exception:
    def write() -> tuple[Typed, Path]:
        staged = job.home.stage()
        return job.write(connection, staged), staged

    return result_or_problem(write)


def type_copies(jobs: list[TypingJob], connection: Connection) -> list[tuple[Typed, Path] | Exception]:
    """If they fail together, typing them apart shows which is at fault."""
    together = result_or_problem(partial(jobs[0].write_together, connection, jobs)) if len(jobs) > 1 else None
    return [*together] if isinstance(together, list) else [type_copy(job, connection) for job in jobs]


class Typing(NamedTuple):
    """What a file's datasets made of it. One's refusal doesn't keep it from the others."""

    typed: list[Typed]
    error: Exception | None

    def give_to(self, version: Version) -> None:
        version.typed, version.also_typed = next(iter(self.typed), None), self.typed[1:]
        version.problem = problem_of(self.error) if self.error else None


def _typing(outcomes: list[tuple[TypingJob, Typed | Exception]]) -> Typing:
    typed = [outcome for _, outcome in outcomes if isinstance(outcome, Typed)]
    errors = [(job, each) for job, each in outcomes if isinstance(each, Exception) and not job.can_pass_over(each)]
    if faults := [error for _, error in errors if not isinstance(error, IngestError)]:
        return Typing([], faults[0])
    if errors and typed:
        job, error = errors[0]
        loaded = f"; it is loaded only as {listed(each.dataset for each in typed)}"
        return Typing(typed, Refused(framed(f"as {job.dataset}: ", problem_of(error), loaded)))
    return Typing(typed, errors[0][1] if errors else None)


def _admitted(job: TypingJob, outcome: Typed | Exception) -> Typed | Exception:
    refusal = result_or_problem(partial(job.admit, outcome)) if isinstance(outcome, Typed) else None
    return refusal or outcome


def _groups(jobs: Iterable[TypingJob]) -> list[list[TypingJob]]:
    alike: dict[Hashable, list[list[TypingJob]]] = defaultdict(list)
    for job in jobs:
        groups = alike[(job.landed.rows and job.batch_key) or job.key]
        group = [*groups[-1], job] if groups else []
        if 0 < len(group) <= FILES_TOGETHER and sum(each.landed.rows for each in group) <= ROWS_TOGETHER:
            groups[-1] = group
        else:
            groups.append([job])
    return [group for groups in alike.values() for group in groups]


class Typist:
    def __init__(self, home: Home, placer: Placer, engine: Engine) -> None:
        self.home, self.placer, self.engine = home, placer, engine

    def type(self, jobs: list[TypingJob]) -> list[Typed | Exception]:
        """Types each job whose rows aren't in the warehouse already."""
        results: dict[str, Typed | Exception] = {}
        for job in jobs:
            if manifest := read_manifest(self.home.typed / job.key):
                results[job.key] = Typed.model_validate(manifest.facts["typed"])
        groups = _groups({job.key: job for job in jobs if job.key not in results}.values())
        units = [partial(type_copies, group) for group in groups]
        most_rows = max((sum(job.landed.rows for job in group) for group in groups), default=0)
        at_once = side_by_side(self.home.settings, most_rows * BYTES_FOR_A_ROW)
        keys = [job.key for group in groups for job in group]
        for key, result in zip(keys, chain.from_iterable(self.engine.map(units, at_once)), strict=True):
            if isinstance(result, Exception):
                results[key] = result
            else:
                results[key], staged = result
                seal(self.home, Staged(staged, result[0].rows, {"typed": result[0]}), self.home.typed / key, key)
        return [_admitted(job, results[job.key]) for job in jobs]

    def type_files(self, jobs: list[list[TypingJob]]) -> list[Typing]:
        """Each file has a job for each of its datasets."""
        outcomes = iter(self.type([job for of_file in jobs for job in of_file]))
        return [_typing([(job, next(outcomes)) for job in of_file]) for of_file in jobs]

    def retype(self, files: list[FileRecord]) -> list[Attempt]:
        """Types the files' landed copies under today's settings and READMEs."""
        placed: list[tuple[FileRecord, Version, Placement, list[TypingJob]]] = []
        attempts = []
        for file in files:
            for version in (version for version in file.versions if not version.retracted):
                try:
                    placement = self.placement_of(file, version)
                    placed.append((file, version, placement, placement.jobs(version.copy_name, version.landed)))
                except (Refused, Waiting) as problem:
                    attempts += self._retyped(file, version, Typing([], problem))
        for (file, version, placement, _), typing in zip(placed, self.type_files([p[3] for p in placed]), strict=True):
            version.readmes = placement.readmes
            attempts += self._retyped(file, version, typing)
            if version.typed and not (version.problem or _is_read_as_set(file, version, placement.options)):
                version.problem = Problem(f"{NEED_THE_FILE}, so its rows are as first read")
        return attempts

    def placement_of(self, file: FileRecord, version: Version) -> Placement:
        """Raises Refused or Waiting if today's settings and READMEs give the copy no place."""
        placement = self.placer.place(file.path, partial(_landed_header, version), version)
        if version.landed.is_csv:
            # A copy that can't be read fails again when it is typed, which reports it.
            result_or_problem(partial(self._apply_footer, version, placement.options.footer_rows))
        return placement

    def _apply_footer(self, version: Version, footer_rows: int | None) -> None:
        copy = self.home.landed / version.copy_name
        version.landed = with_footer_rows(self.engine.connection, copy, version.landed, footer_rows)

    def _retyped(self, file: FileRecord, version: Version, typing: Typing) -> list[Attempt]:
        if typing.error and not isinstance(typing.error, IngestError):
            version.failure = first_line(typing.error)
            return [attempt_of(file, "failed", version.failure)]
        typed, problem = version.all_typed, version.problem
        version.failure, version.context = "", self.placer.router.route(file.path).context
        typing.give_to(version)
        if version.all_typed == typed and version.problem in (problem, None):
            return []
        file.processed_at = now()
        return [attempt_of(file, "refused" if version.problem else "loaded", version.problem or "", version.typed)]


def _is_at_hand(file: FileRecord, version: Version) -> bool:
    return file.in_inbox and version.md5 == file.md5


def _is_read_as_set(file: FileRecord, version: Version, options: Dataset) -> bool:
    """Once the file has gone, `footer_rows` is applied to its copy."""
    if options.footer_rows is not None and not _is_at_hand(file, version):
        options = options.model_copy(update={"footer_rows": version.landed.footer_rows})
    return version.reading == reading_of(options)


def _landed_header(version: Version, *_: object) -> list[str]:
    return version.landed.columns
