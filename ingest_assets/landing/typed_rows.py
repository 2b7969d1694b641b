"""Typing landed copies: new ones, and old ones whose settings or READMEs have changed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from ingest_assets.core.datasets import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, Engine, side_by_side
from ingest_assets.errors import IngestError, Refused, first_line
from ingest_assets.formats import amendments, format_of
from ingest_assets.formats.csv import Csv
from ingest_assets.formats.landed import EDITION, Landed
from ingest_assets.formats.reading_options import NEED_THE_FILE, reading_of
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.placement import Placement, Placer, Waiting
from ingest_assets.landing.records import Attempt, FileRecord, Typed, Version
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import Staged, publish, read_manifest

Result = TypeVar("Result")
# Up to this size, planning a file's statements costs more than running them.
SMALL_ROWS, FILES_TOGETHER = 5_000, 64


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
        return Refused(f"its values can't be read: {first_line(error)}")


def type_copy(job: TypingJob, connection: Connection) -> tuple[Typed, Path] | Exception:
    def write() -> tuple[Typed, Path]:
        staged = job.home.stage()
        return job.write(connection, staged), staged

    return result_or_problem(write)


def type_copies(jobs: list[TypingJob], connection: Connection) -> list[tuple[Typed, Path] | Exception]:
    """If they fail together, typing them apart shows which is at fault."""
    together = result_or_problem(partial(jobs[0].write_together, connection, jobs)) if len(jobs) > 1 else None
    return [*together] if isinstance(together, list) else [type_copy(job, connection) for job in jobs]


def _groups(jobs: Iterable[TypingJob]) -> list[list[TypingJob]]:
    alike: dict[Hashable, list[TypingJob]] = defaultdict(list)
    for job in jobs:
        alike[(0 < job.landed.rows <= SMALL_ROWS and job.likeness) or job.key].append(job)
    return [each[at : at + FILES_TOGETHER] for each in alike.values() for at in range(0, len(each), FILES_TOGETHER)]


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
                publish(self.home, Staged(staged, result[0].rows, {"typed": result[0]}), self.home.typed / key, key)
        return [results[job.key] for job in jobs]

    def retype(self, files: list[FileRecord]) -> list[Attempt]:
        """Types the files' landed copies under today's settings and READMEs."""
        placed: list[tuple[FileRecord, Version, Placement, TypingJob]] = []
        attempts = []
        for file in files:
            for version in (version for version in file.versions if not version.retracted):
                try:
                    placed.append((file, version, *self.job_of(file, version)))
                except (Refused, Waiting) as problem:
                    attempts += self._retyped(file, version, problem)
        for (file, version, placement, _), typed in zip(placed, self.type([p[3] for p in placed]), strict=True):
            version.readmes = placement.readmes
            attempts += self._retyped(file, version, typed)
            if version.typed and not _is_read_as_set(file, version, placement.options):
                version.note = f"{NEED_THE_FILE}, so its rows are as first read"
        return attempts

    def job_of(self, file: FileRecord, version: Version) -> tuple[Placement, TypingJob]:
        """Raises Refused or Waiting if today's settings and READMEs give the copy no place."""
        placement = self.placer.place(file.path, partial(_landed_header, version), version)
        # A copy that can't be read fails again when it is typed, which reports it.
        result_or_problem(partial(self._amend, file, version, placement.options))
        return placement, placement.job(version.copy_name, version.landed)

    def _amend(self, file: FileRecord, version: Version, options: Dataset) -> None:
        """Brings a copy in line with today's readers, and has its file read again where that does it better."""
        copy, landed, is_csv = self.home.landed / version.copy_name, version.landed, _is_csv(file, version.landed)
        connection = self.engine.connection
        if landed.edition < EDITION:
            landed = amendments.brought_up_to_date(connection, copy, landed, options, is_csv)
            if is_csv and _is_at_hand(file, version):
                is_amended = landed.row_names_delimiter or landed.units_line
                if is_amended or amendments.may_be_misread(connection, copy, landed, options):
                    version.reading = ""
        version.landed = (
            amendments.with_footer_rows(connection, copy, landed, options.footer_rows) if is_csv else landed
        )

    def _retyped(self, file: FileRecord, version: Version, outcome: Typed | Exception) -> list[Attempt]:
        if not isinstance(outcome, Typed | IngestError):
            version.failure = first_line(outcome)
            return [attempt_of(file, "failed", version.failure)]
        before, version.failure = (version.typed, version.note), ""
        version.context = self.placer.router.route(file.path).context
        version.typed, version.note = (outcome, "") if isinstance(outcome, Typed) else (None, str(outcome))
        if (version.typed, version.note) == before or (version.typed and version.typed == before[0]):
            return []
        file.processed_at = now()
        return [attempt_of(file, "loaded" if version.typed else "refused", version.note, version.typed)]


def _is_csv(file: FileRecord, landed: Landed) -> bool:
    """A copy of the first edition doesn't say, but then its file's name did."""
    name = file.path.lower()
    return landed.is_csv or (landed.edition < EDITION and name.endswith(Csv.endings) and format_of(name) != "json")


def _is_at_hand(file: FileRecord, version: Version) -> bool:
    return file.in_inbox and version.md5 == file.md5


def _is_read_as_set(file: FileRecord, version: Version, options: Dataset) -> bool:
    """Once the file has gone, `footer_rows` is applied to its copy."""
    if options.footer_rows is not None and not _is_at_hand(file, version):
        options = options.model_copy(update={"footer_rows": version.landed.footer_rows})
    return version.reading == reading_of(options)


def _landed_header(version: Version, *_: object) -> list[str]:
    return version.landed.columns
