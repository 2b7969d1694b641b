"""A step: one asset's part of a run, and the notices of what it did."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date

from ingest_assets.build.run import Change, run
from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import fatal_findings
from ingest_assets.catalog.health import health_of
from ingest_assets.core.phrases import spans
from ingest_assets.errors import IngestError, Message
from ingest_assets.history.extracts import ACTIONS, EXTRACTS
from ingest_assets.planning.output import DailyOutput, dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting import checks, reports
from ingest_assets.reporting.graph import LANDED_FILES, STATUS, Graph
from ingest_assets.reporting.metadata import MOST_ROWS, for_dagster
from ingest_assets.reporting.notices import Described, Ended, Logged, Notice, Tables


@dataclass(frozen=True)
class Step:
    asset: str | None  # None for a job of one op
    selection: Selection
    partitions: Sequence[str] = ()  # the run's
    change: Change | None = None
    settled_only: bool = False
    is_followed: bool = False  # whether another run is about to build the days


def assets_with_steps(plan: Plan, days: Mapping[DailyOutput, list[date]], run_day: date) -> list[str]:
    """Those with days to build. An empty extract has a step only if Dagster would miss its "no rows"."""

    def is_missed(extract: DailyOutput) -> bool:
        empty = set(days.get(ACTIONS, ())) - plan[extract].expected.keys()
        return any(day != run_day or plan[extract].last_built(day) for day in empty)

    return [each.name for each in dailies_of(plan) if each in days or (each in EXTRACTS and is_missed(each))]


def work(update: Update, step: Step) -> list[Message]:
    """Returns the problems that fail the step."""
    before = len(update.report.errors)
    run(update, step.selection, step.change)
    # Failing for a README table would hold back the days. The status names one that stays stale.
    return [] if step.asset == LANDED_FILES and update.has_typed else update.report.errors[before:]


def notices_of(update: Update, graph: Graph, step: Step) -> list[Notice]:
    if not update.has_typed:
        return []
    if step.asset in (None, LANDED_FILES):
        return list(_of_landing(update, graph, has_result=bool(step.asset)))
    if step.asset == STATUS:
        health = health_of(update.plan, update.inbox)
        result = reports.as_result(reports.of_status(update.plan, health))
        return [result, *checks.warnings(graph, update.plan, STATUS, health.pending)]
    if isinstance(output := graph.outputs[str(step.asset)], DailyOutput):
        return list(_of_days(update, graph, output, step))
    return list(_of_table(update, graph, *step.partitions))


def ending(update: Update, graph: Graph, step: Step, in_run: Collection[str], problems: Sequence[Message]) -> Ended:
    """A step that fails holds back those after it, so the status is left to apply `fail_on` wherever it can."""
    if not problems and (step.asset == STATUS if STATUS in in_run else graph.is_last(step.asset, in_run)):
        problems = fatal_findings(update.plan)
    return Ended("\n".join(map(for_dagster, problems)))


@contextmanager
def forwarding_log(to: Callable[[Logged], object]) -> Iterator[None]:
    """Passes the core's log on, line by line as it is written."""

    class Forward(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            to(Logged(record.levelno, for_dagster(record.getMessage())))

    log, forward = logging.getLogger("ingest_assets"), Forward()
    log.addHandler(forward)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(forward)


def _of_landing(update: Update, graph: Graph, has_result: bool) -> Iterator[Notice]:
    yield Tables(sorted(update.plan.loaded.tables))
    went_badly, attempts = ("refused", "waiting", "failed"), update.report.attempts
    for attempt in [attempt for attempt in attempts if attempt.status in went_badly][:MOST_ROWS]:
        yield Logged(logging.WARNING, for_dagster(attempt.line))
    if others := [for_dagster(attempt.line) for attempt in attempts if attempt.status not in went_badly]:
        yield Logged(logging.INFO, "\n".join(others[:MOST_ROWS]))
    files = reports.of_files(update)
    yield reports.as_result(files) if has_result else files
    yield from checks.warnings(graph, update.plan, LANDED_FILES)
    # A job of one op ends with the corrections, which tell of its tables.
    if has_result:
        tables = update.report.outcome(README_TABLES)
        yield from (event for table in tables.built for event in reports.of_table(update, table))
        yield from checks.warnings(graph, update.plan, README_TABLES.name) if tables.built else ()
        yield from (Logged(logging.ERROR, for_dagster(problem)) for problem in tables.problems)


def _of_table(update: Update, graph: Graph, table: str) -> Iterator[Notice]:
    if (outcome := update.report.outcome(README_TABLES)).problems:
        return
    if not update.plan[README_TABLES].current(table):
        raise IngestError(f"{table}: no loaded file belongs to this table; see `ingest-assets status`")
    if outcome.skipped:
        yield _skipped(table)
    partition, own_asset = reports.of_table(update, table, is_built=not outcome.skipped)
    yield from (own_asset, reports.as_result(partition))
    yield from checks.warnings(graph, update.plan, README_TABLES.name)


def _of_days(update: Update, graph: Graph, output: DailyOutput, step: Step) -> Iterator[Notice]:
    """The result, which the later steps wait for, reports all the run's partitions or none, under one data version.

    So every other day has an event of its own, and so has each day of a range that has a version of its own.
    """
    outcome, days = update.report.outcome(output), list(map(date.fromisoformat, step.partitions))
    if outcome.skipped:
        yield _skipped(spans(outcome.skipped))
    # Dagster calls a day of `actions` "Unsynced" unless each extract was told of it first, with rows or without.
    empty = set(step.selection.wanted(update.plan, ACTIONS) if output in EXTRACTS else ())
    empty -= update.plan[output].expected.keys()
    reported = {*days, *outcome.built, *empty} - {*outcome.errors, *outcome.violations}
    events = reports.of_days(update, output, reported, built=set(outcome.built))
    if outcome.problems or not events.keys() >= set(days):
        yield from events.values()
    elif days == list(events)[-1:]:
        *others, own = events.values()
        yield from (*others, reports.as_result(own))
    elif len(days) == 1:
        own = events.pop(days[0])
        yield from (reports.as_result(own, *events.values()), *events.values())
    else:
        for day in days:
            yield Described(str(day), {name: value for name, value in events[day].shown.items() if name != "preview"})
        later = [event for event in events.values() if event.version != reports.NO_ROWS]
        yield from (reports.as_result(reports.of_no_rows(output), *later), *later)
    yield from checks.warnings(graph, update.plan, output.name)
    yield from checks.blocking(graph, update, output)


def _skipped(partitions: str) -> Logged:
    text = f"Skipped {partitions}: already current. `force: true` in the step's config rebuilds it."
    return Logged(logging.INFO, text)
