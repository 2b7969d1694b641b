"""Holding every landed copy to the erasure list: a new one before it is typed, and the others when the list grows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from ingest_assets.core.paths import folder_values
from ingest_assets.core.phrases import counted
from ingest_assets.core.progress import Progress
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import BYTES_FOR_A_ROW, LocalEngine, side_by_side
from ingest_assets.erasure.finding import Request
from ingest_assets.erasure.matching import Matcher
from ingest_assets.erasure.narrowing import narrowing_job
from ingest_assets.erasure.requests import delivered_ids
from ingest_assets.erasure.rewriting import Rewritten, emptied, without_rows
from ingest_assets.erasure.subjects import Subject, subject_of, unplaced_subject
from ingest_assets.errors import Refused, first_line
from ingest_assets.events.erasures_job import ErasuresJob
from ingest_assets.events.event_job import EventJob
from ingest_assets.formats.landed import Removed
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.candidates import Candidate
from ingest_assets.landing.copies import check_copies, making_durable, new_copy_names, take_in
from ingest_assets.landing.erasure_list import ErasureList
from ingest_assets.landing.labels import write_labels
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.placement import Waiting
from ingest_assets.landing.records import Attempt, FileRecord, Version
from ingest_assets.landing.sweeping import is_swept, mark_swept
from ingest_assets.landing.typed_rows import Typist, result_or_problem
from ingest_assets.landing.typing_job import Former
from ingest_assets.storage.home import Home

BATCH_COPIES = 64
Holders = list[tuple[FileRecord, Version]]


@dataclass(frozen=True)
class Task:
    holders: Holders  # the versions that share the copy, and read it alike
    subject: Subject
    request: Request


class Sweeper:
    def __init__(self, ledger: Ledger, typist: Typist) -> None:
        self.ledger, self.home, self.typist, self.router = ledger, ledger.home, typist, typist.placer.router
        self.formers: dict[str, Former] = {}  # by the key of the typed rows that were narrowed from them
        self._matchers: dict[str, Matcher] = {}

    def screen(self, candidates: list[Candidate]) -> None:
        """Takes the listed rows out of new copies. A file of erasures first adds its ids to the list."""
        for candidate in candidates:
            if isinstance(candidate.job, ErasuresJob) and candidate.version and _is_a_request(candidate):
                candidate.problem = result_or_problem(partial(self._take_request, candidate, candidate.job))
        erasures, tasks = self.ledger.erasures, []
        waiting = [each for each in candidates if each.job and each.version and not each.problem and erasures.digest]
        for candidate in waiting:
            assert candidate.job and candidate.version
            request = Request(self._matcher(erasures), erasures.expired_before)
            tasks.append(Task([(candidate.file, candidate.version)], subject_of(candidate.job), request))
        for candidate, task, outcome in zip(waiting, tasks, self._work(tasks, is_dry=False), strict=True):
            if isinstance(outcome, Exception):
                candidate.problem = outcome
            else:
                self._replace_new_copy(candidate, task, outcome)
        for candidate in (each for each in candidates if each.problem):
            candidate.job = None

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

    def _save(self, done: list[tuple[Task, Rewritten | Exception]]) -> list[Attempt]:
        # A new checksum must not vouch for damaged bytes.
        read = [task.subject.copy.name for task, outcome in done if isinstance(outcome, Exception) or outcome.staged]
        damaged = check_copies(self.ledger, read, self.typist.engine.connection)
        done = [(task, outcome) for task, outcome in done if task.subject.copy.name not in damaged]
        if rewritten := [task for task, outcome in done if isinstance(outcome, Rewritten) and outcome.staged]:
            self.ledger.set_clearing_due()
        names = new_copy_names(self.ledger, len(rewritten))
        unused = iter(names)
        attempts = [attempt for task, outcome in done for attempt in self._record(task, outcome, unused)]
        with making_durable(self.ledger, names):
            self._narrow(rewritten)
        self.ledger.save([file for task, _ in done for file, _ in task.holders], attempts=attempts)
        write_labels(self.ledger)
        return attempts

    def _narrow(self, rewritten: list[Task]) -> None:
        """Puts typed rows for the new copies into the warehouse, where typing them then finds its work done."""
        scratch = self.home.stage()
        found = (narrowing_job(task.subject.job, (v for _, v in task.holders), scratch) for task in rewritten)
        jobs = list(filter(None, found))
        for job, typed in zip(jobs, self.typist.type([*jobs]), strict=True):
            if job.former and not isinstance(typed, Exception):
                self.formers[job.key] = job.former

    def count(self, erasures: ErasureList) -> dict[str, Removed | str]:
        """What `sweep` would take out of each file under this list, or why it couldn't tell."""
        tasks = self._tasks(self.ledger.files, erasures)
        counts: dict[str, Removed | str] = {}
        for task, outcome in zip(tasks, self._work(tasks, is_dry=True), strict=True):
            for file, _ in task.holders:
                before = counts.get(file.path, Removed())
                if isinstance(outcome, Exception):
                    counts[file.path] = _why_not(outcome)
                elif outcome.removed.rows and isinstance(before, Removed):
                    counts[file.path] = before + outcome.removed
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
        try:
            subject = subject_of(self.typist.job_of(file, version)[1])
        except (Refused, Waiting):
            subject = unplaced_subject(self.ledger, self.router, file.path, version)
        # Rows expire only when asked, or a slip in `time_format` would take a whole dataset.
        before, typed = erasures.expired_before, version.typed
        is_known = not subject.job or version.context == self.router.route(file.path).context
        # The days of filtered and dropped rows are not recorded.
        is_dated = typed and is_known and not (typed.filtered or typed.dropped)
        has_none = before and typed and is_dated and all(day >= before for day in typed.days)
        is_due = version.expired_before != before and not has_none
        return Task(holders, subject, Request(self._matcher(erasures), before if is_due else None))

    def _matcher(self, erasures: ErasureList) -> Matcher | None:
        if (digest := erasures.customers_digest) and digest not in self._matchers:
            self._matchers[digest] = Matcher.of(erasures, self.typist.engine.connection, self.home.stage())
        return self._matchers.get(digest)

    def _work(self, tasks: list[Task], is_dry: bool) -> Iterator[Rewritten | Exception]:
        units = [partial(_rewrite, self.home, task.subject, task.request, is_dry) for task in tasks]
        most_rows = max((task.subject.landed.rows for task in tasks), default=0)
        return self.typist.engine.map(units, side_by_side(self.home.settings, most_rows * BYTES_FOR_A_ROW))

    def _take_request(self, candidate: Candidate, job: ErasuresJob) -> None:
        def unit(connection: Connection) -> None:
            ids, removed = delivered_ids(job, connection), Removed(erased=job.landed.rows)
            self.ledger.save_erasures(self.ledger.erasures.with_customers(ids, self.home.settings.customer_ids))
            assert candidate.version
            task = Task([(candidate.file, candidate.version)], subject_of(job), Request(None, None))
            self._replace_new_copy(candidate, task, emptied(self.home, task.subject, removed, connection))

        if job.landed.rows:
            next(LocalEngine(self.typist.engine.connection).map([unit]))

    def _replace_new_copy(self, candidate: Candidate, task: Task, outcome: Rewritten) -> None:
        job, version = candidate.job, candidate.version
        assert job and version
        self._take_in(task, outcome, new_copy_names(self.ledger, 1)[0] if outcome.staged else "")
        if outcome.staged:
            candidate.job = replace(job, copy_name=version.copy_name, landed=version.landed)
            if self.ledger.copies[job.copy_name].state == "incoming":
                job.copy.unlink()

    def _record(self, task: Task, outcome: Rewritten | Exception, names: Iterator[str]) -> list[Attempt]:
        if isinstance(outcome, Exception):
            return [attempt_of(file, "failed", _why_not(outcome)) for file, _ in task.holders]
        self._take_in(task, outcome, next(names) if outcome.staged else "")
        attempts, removed = [], outcome.removed
        for file, version in task.holders if outcome.staged else ():
            version.context, file.processed_at = "", now()
            attempts.append(attempt_of(file, "expired" if removed.rows == removed.expired else "erased", told(removed)))
        return attempts

    def _take_in(self, task: Task, outcome: Rewritten, name: str) -> None:
        """`name` is for the new copy, if there is one."""
        job, is_in = task.subject.job, any(not version.retracted for _, version in task.holders)
        if outcome.removed.last_day and is_in and isinstance(job, EventJob) and job.kind != "impressions":
            self.ledger.save_erasures(ErasureList(last_expired_day=outcome.removed.last_day))
        if outcome.staged:
            take_in(self.ledger, outcome.staged, name)
        for file, version in task.holders:
            if outcome.staged:
                version.copy_name, version.landed = name, outcome.landed
            mark_swept(version, self.ledger.erasures, self.router.route(file.path).context)


def told(removed: Removed) -> str:
    counts = {"erased": removed.erased, "expired": removed.expired}
    parts = [f"{counted(rows, 'row')} {what}" for what, rows in counts.items() if rows]
    return ", ".join([*parts, *([f"{counted(removed.blanked, 'broken row')} blanked"] if removed.blanked else [])])


def _is_a_request(candidate: Candidate) -> bool:
    """Not while it is being written, since half an id is another customer's. Nor if it was loaded as something else."""
    was_data = any(version.md5 == candidate.md5 and version.landed.rows for version in candidate.file.versions)
    return not candidate.has_changed() and (candidate.reload or not was_data)


def _rewrite(
    home: Home, subject: Subject, request: Request, is_dry: bool, connection: Connection
) -> Rewritten | Exception:
    return result_or_problem(partial(without_rows, home, subject, request, is_dry, connection))


def _why_not(problem: Exception) -> str:
    remedy = "correct the settings, or `retract --purge` it" if isinstance(problem, Refused) else "run again"
    return f"its erased or expired rows are still there: {first_line(problem)}; {remedy}"
