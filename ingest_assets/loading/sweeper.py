"""Holding every landed copy to the erasure list: a new one before it is typed, and the others when the list grows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ingest_assets.core.paths import folder_values
from ingest_assets.core.phrases import counted
from ingest_assets.core.progress import Progress
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, LocalEngine, side_by_side
from ingest_assets.erasure.finding import Request
from ingest_assets.erasure.matching import Matcher
from ingest_assets.erasure.requests import delivered_ids
from ingest_assets.erasure.rewriting import Swept, emptied, sweep_copy
from ingest_assets.erasure.subjects import Subject, subject_of, unplaced_subject
from ingest_assets.errors import Message, Refused, framed, problem_of
from ingest_assets.events.actions_job import ActionsJob
from ingest_assets.events.erasures_job import ErasuresJob
from ingest_assets.formats.landed import Removed
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.copies import check_copies, making_durable, new_copy_names, take_in
from ingest_assets.landing.customer_columns import choice_of, hidden_rows, standing_choices
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.receipts import write_receipts
from ingest_assets.landing.records import Attempt, FileRecord, Original, Version
from ingest_assets.landing.sweeping import is_swept, mark_swept, unswept_paths
from ingest_assets.loading.candidates import Candidate
from ingest_assets.loading.placer import Waiting
from ingest_assets.loading.typist import Typist, result_or_problem
from ingest_assets.storage.erasure_list import ErasureList
from ingest_assets.storage.home import Home

BATCH_COPIES = 64
Holders = list[tuple[FileRecord, Version]]


@dataclass(frozen=True)
class Task:
    holders: Holders  # the versions that share the copy, and read it alike
    subjects: list[Subject]
    request: Request

    @property
    def copy(self) -> Path:
        return self.subjects[0].copy


class Sweeper:
    def __init__(self, ledger: Ledger, typist: Typist) -> None:
        self.ledger, self.home, self.typist, self.router = ledger, ledger.home, typist, typist.placer.router
        self.removed = Removed()  # from the copies that were loaded before
        self.has_request = False  # whether a file of erasures has added to the list
        self._matchers: dict[str, Matcher] = {}

    def screen(self, candidates: list[Candidate]) -> None:
        """Takes the listed rows out of new copies. A file of erasures first adds its ids to the list."""
        for candidate in candidates:
            for job in (job for job in candidate.jobs if isinstance(job, ErasuresJob) and _is_a_request(candidate)):
                candidate.problem = result_or_problem(partial(self._take_request, candidate, job))
        erasures = self.ledger.erasures
        waiting = [each for each in candidates if each.jobs and not each.problem and erasures.digest]
        tasks = [self._new_task(each, Request(self._matcher(erasures), erasures.expired_before)) for each in waiting]
        for candidate, task, outcome in zip(waiting, tasks, self._work(tasks, is_dry=False), strict=True):
            if isinstance(outcome, Exception):
                candidate.problem = outcome
            else:
                self._replace_new_copy(candidate, task, outcome)

    def _new_task(self, candidate: Candidate, request: Request) -> Task:
        assert candidate.version
        subjects = [subject_of(job, self.ledger.erasures) for job in candidate.jobs]
        return Task([(candidate.file, candidate.version)], subjects, request)

    def sweep(self, paths: Collection[str]) -> list[Attempt]:
        """Each new copy takes the old one's place in one transaction of the ledger, and is typed later."""
        self.ledger.save_erasures(ErasureList())
        tasks, attempts = self._tasks(paths, self.ledger.erasures), []
        with Progress("erasing", len(tasks), "files") as progress:
            for start in range(0, len(tasks), BATCH_COPIES):
                batch, outcomes = tasks[start : start + BATCH_COPIES], []
                for outcome in self._work(batch, is_dry=False):
                    outcomes.append(outcome)
                    progress.advance()
                attempts += self._save(list(zip(batch, outcomes, strict=True)))
        return attempts

    def _save(self, done: list[tuple[Task, Swept | Exception]]) -> list[Attempt]:
        # A new checksum must not vouch for damaged bytes.
        read = [task.copy.name for task, outcome in done if isinstance(outcome, Exception) or outcome.shown.staged]
        damaged = check_copies(self.ledger, read)
        done = [(task, outcome) for task, outcome in done if task.copy.name not in damaged]
        if count := sum(len(_staged(outcome)) for _, outcome in done if isinstance(outcome, Swept)):
            self.ledger.set_clearing_due()
        names = new_copy_names(self.ledger, count)
        unused = iter(names)
        attempts = [attempt for task, outcome in done for attempt in self._record(task, outcome, unused)]
        with making_durable(self.ledger, names):
            files = [file for task, _ in done for file, _ in task.holders]
        self.ledger.save(files, attempts=attempts)
        write_receipts(self.ledger)
        return attempts

    def count(self, erasures: ErasureList) -> dict[str, Removed | Message]:
        """What `sweep` would take out of each file under this list, or why it couldn't tell."""
        tasks = self._tasks(self.ledger.files, erasures)
        counts: dict[str, Removed | Message] = {}
        for task, outcome in zip(tasks, self._work(tasks, is_dry=True), strict=True):
            for file, _ in task.holders:
                before = counts.get(file.path, Removed())
                if isinstance(outcome, Exception):
                    counts[file.path] = _why_not(outcome)
                elif outcome.kept.removed.rows and isinstance(before, Removed):
                    counts[file.path] = before + outcome.kept.removed
        return counts

    def _tasks(self, paths: Collection[str], erasures: ErasureList) -> list[Task]:
        shared: dict[object, Holders] = defaultdict(list)
        for file in (self.ledger.files[path] for path in sorted(paths) if path in self.ledger.files):
            context = self.router.route(file.path).context
            for version in file.versions:
                if not is_swept(version, erasures, context) and (self.home.landed / version.copy_name).exists():
                    shared[version.copy_name, context, str(folder_values(file.path))].append((file, version))
        return [self._task(holders, erasures) for holders in shared.values()]

    def _task(self, holders: Holders, erasures: ErasureList) -> Task:
        file, version = holders[0]
        if not (self.home.landed / version.fullest.copy_name).exists():
            version.original = None
        try:
            placement = self.typist.placement_of(file, version)
            jobs = placement.jobs(version.fullest.copy_name, version.fullest.landed)
            subjects = [subject_of(job, erasures) for job in jobs]
        except (Refused, Waiting):
            subjects = [unplaced_subject(self.ledger, self.router, file.path, version)]
        # Rows expire only when asked, or a slip in `time_format` would take a whole dataset.
        before, typed = erasures.expired_before, version.typed
        is_known = not subjects[0].job or version.context == self.router.route(file.path).context
        # The days of filtered and dropped rows are not recorded.
        is_dated = typed and is_known and not (typed.filtered or typed.dropped or version.original)
        has_none = before and typed and is_dated and all(day >= before for day in typed.days)
        is_due = version.expired_before != before and not has_none
        return Task(holders, subjects, Request(self._matcher(erasures), before if is_due else None))

    def _matcher(self, erasures: ErasureList) -> Matcher | None:
        if (digest := erasures.customers_digest) and digest not in self._matchers:
            self._matchers[digest] = Matcher.of(erasures, self.typist.engine.connection, self.home.stage())
        return self._matchers.get(digest)

    def _work(self, tasks: list[Task], is_dry: bool) -> Iterator[Swept | Exception]:
        units = [partial(_sweep, self.home, task.subjects, task.request, is_dry) for task in tasks]
        most_rows = max((task.subjects[0].landed.rows for task in tasks), default=0)
        return self.typist.engine.map(units, side_by_side(self.home.settings, most_rows * BYTES_FOR_A_ROW))

    def _take_request(self, candidate: Candidate, job: ErasuresJob) -> None:
        def unit(connection: Connection) -> None:
            ids, removed = delivered_ids(job, connection), Removed(erased=job.landed.rows)
            erasures = self.ledger.erasures.with_customers(ids, self.home.settings.customer_ids)
            self.ledger.save_erasures(erasures.joined(ErasureList(confirmed=self._harmless_choices())))
            task = self._new_task(candidate, Request(None, None))
            empty = emptied(self.home, task.subjects[0], removed, connection)
            self._replace_new_copy(candidate, task, Swept(empty, empty))
            self.has_request = True

        if job.landed.rows:
            next(LocalEngine(self.typist.engine.connection).map([unit]))

    def _harmless_choices(self) -> list[str]:
        """Nobody looks at the settings as a file arrives, so it vouches only for those that match no earlier id."""
        ledger = self.ledger
        if not ledger.erasures.customers:
            return standing_choices(ledger)
        if hidden_rows(ledger) or unswept_paths(ledger, self.router):
            return []
        loaded = {typed.dataset for file in ledger.files.values() for v in file.versions for typed in v.all_typed}
        return [choice_of(name, options) for name, options in self.home.settings.sections.items() if name in loaded]

    def _replace_new_copy(self, candidate: Candidate, task: Task, outcome: Swept) -> None:
        version, count = candidate.version, len(_staged(outcome))
        assert version
        self._take_in(task, outcome, iter(new_copy_names(self.ledger, count) if count else ()))
        candidate.jobs = [replace(job, copy_name=version.copy_name, landed=version.landed) for job in candidate.jobs]
        if outcome.kept.staged and self.ledger.copies[task.copy.name].state == "incoming":
            task.copy.unlink()

    def _record(self, task: Task, outcome: Swept | Exception, names: Iterator[str]) -> list[Attempt]:
        if isinstance(outcome, Exception):
            return [attempt_of(file, "failed", _why_not(outcome)) for file, _ in task.holders]
        before = task.holders[0][1].copy_name
        self._take_in(task, outcome, names)
        attempts, removed = [], outcome.kept.removed
        self.removed += removed
        for file, version in (holder for holder in task.holders if holder[1].copy_name != before):
            version.context, file.processed_at = "", now()
            if removed.rows:
                status = "expired" if removed.rows == removed.expired else "erased"
                attempts.append(attempt_of(file, status, worded(removed)))
        return attempts

    def _take_in(self, task: Task, outcome: Swept, names: Iterator[str]) -> None:
        """`names` are for the new copies."""
        last_day, is_in = outcome.kept.removed.last_day, any(not version.retracted for _, version in task.holders)
        if last_day and is_in and any(isinstance(subject.job, ActionsJob) for subject in task.subjects):
            self.ledger.save_erasures(ErasureList(last_expired_day=last_day))
        named: dict[Path | None, str] = {None: task.copy.name}
        for staged in _staged(outcome):
            named[staged] = next(names)
            take_in(self.ledger, staged, named[staged])
        kept, shown = outcome
        original = Original(copy_name=named[kept.staged], landed=kept.landed) if kept.staged != shown.staged else None
        for file, version in task.holders:
            version.copy_name, version.landed, version.original = named[shown.staged], shown.landed, original
            mark_swept(version, self.ledger.erasures, self.router.route(file.path).context)


def _staged(outcome: Swept) -> list[Path]:
    return list(dict.fromkeys(filter(None, (outcome.kept.staged, outcome.shown.staged))))


def worded(removed: Removed) -> str:
    counts = {"erased": removed.erased, "expired": removed.expired}
    parts = [f"{counted(rows, 'row')} {what}" for what, rows in counts.items() if rows]
    return ", ".join([*parts, *([f"{counted(removed.blanked, 'broken row')} blanked"] if removed.blanked else [])])


def _is_a_request(candidate: Candidate) -> bool:
    """Not while it is being written, since half an id is another customer's. Nor if it was loaded as something else."""
    was_data = any(version.md5 == candidate.md5 and version.landed.rows for version in candidate.file.versions)
    return not candidate.has_changed() and (candidate.reload or not was_data)


def _sweep(
    home: Home, subjects: list[Subject], request: Request, is_dry: bool, connection: Connection
) -> Swept | Exception:
    return result_or_problem(partial(sweep_copy, home, subjects, request, is_dry, connection))


def _why_not(error: Exception) -> Message:
    remedy = "correct the settings, or `retract --purge` it" if isinstance(error, Refused) else "run again"
    return framed("its erased or expired rows are still there: ", problem_of(error), f"; {remedy}")
