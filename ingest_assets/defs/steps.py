"""What every step does around its part of a run: it holds the home, and the last of a run commits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import dagster as dg

from ingest_assets.build.erasing import summary_of
from ingest_assets.build.run import Change, run
from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import fatal_findings
from ingest_assets.defs import checks, metadata, reports
from ingest_assets.defs.cleansing import note_previews
from ingest_assets.defs.corrections import correct
from ingest_assets.defs.metadata import for_dagster
from ingest_assets.defs.resources import HomeResource
from ingest_assets.defs.scope import LANDED_FILES, STATUS, Scope
from ingest_assets.defs.shown import shown_in
from ingest_assets.defs.tables import match_tables
from ingest_assets.errors import IngestError, Message, problem_of
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.selection import Selection

Config = TypeVar("Config", bound=dg.Config)
# Gives the events for Dagster, once the step's part of the run is done.
Events = Callable[[Update], Iterable[Any]]


@dataclass(frozen=True)
class Step:
    asset: str | None  # None for a job of one op
    selection: Selection
    events: Events
    change: Change | None = None
    settled_only: bool = False
    is_followed: bool = False  # whether another run is about to build the days


def run_step(context: dg.OpExecutionContext, scope: Scope, step: Step) -> Iterator[Any]:
    """The events come after any commit, so whatever they set off reads the new rows."""
    resource: HomeResource = getattr(context.resources, scope.resource)
    in_run, update, events, problems = scope.assets_in_run(context.run), None, list[Any](), list[Message]()
    is_last = not any(step.asset in scope.parents[other] for other in in_run)
    # A user's asset in the same run reads what each step has built.
    is_all_ours = len(in_run) == len(context.run.step_keys_to_execute or ())
    with resource.holding(context.log):
        try:
            with resource.update(step.settled_only) as update:
                note_previews(update)
                problems = _work(update, step, resource.is_shared)
                beside = in_run - scope.upstream(step.asset) if step.asset else set()
                has_more = not is_last or _has_stale_days(update, step.selection, beside)
                update.is_followed = not resource.is_shared and (step.is_followed or (is_all_ours and has_more))
                events = list(step.events(update)) if update.has_typed else []
        except (IngestError, OSError) as error:
            problems.append(problem_of(error))
        yield from events
        if update:
            with shown_in(context.instance, scope) as shown:
                for event in events:
                    shown.note(event, context)
        if update and not resource.is_shared:
            for warning in update.report.warnings:
                context.log.warning(for_dagster(warning))
            # A job of one op has no later step to tell what went wrong as its update ended.
            problems += [] if step.asset else [error for error in update.report.errors if error not in problems]
            problems += update.report.failed_reloads
            if is_last or problems:
                correct(context.instance, scope, update, context.run_id)
            if lines := summary_of(update):
                context.log.info(for_dagster("\n".join(lines)))
    # A step that fails holds back those after it, so the status is left to fail the run wherever it can.
    if update and not problems and (step.asset == STATUS if STATUS in in_run else is_last):
        problems += fatal_findings(update.plan)
    if problems:
        raise dg.Failure("\n".join(map(for_dagster, problems)))


def _has_stale_days(update: Update, selection: Selection, assets: set[str]) -> bool:
    """Whether a step beside this one, which neither waits for the other, has yet to build its days."""
    others = (output for output in dailies_of(update.plan) if output.name in assets and output.is_read_by_models)
    return any(set(update.plan[each].stale) & set(selection.wanted(update.plan, each)) for each in others)


def _work(update: Update, step: Step, is_shared: bool) -> list[Message]:
    """Returns the problems that fail the step."""
    before, selection = len(update.report.errors), step.selection
    run(update, selection, step.change)
    problems = update.report.errors[before:]
    if step.asset == LANDED_FILES and update.has_typed:
        # Failing for a README table would hold back the days. The status names one that stays stale.
        return []
    if problems and step.asset and selection.keys is None and not is_shared:
        # Dagster skips the later steps, though most of their days don't depend on what failed.
        run(update, replace(selection, outputs=None, lands=False))
    return problems


def home_job(
    scope: Scope,
    name: str,
    description: str,
    op_name: str,
    config_type: type[Config],
    change: Callable[[Update, Config], object],
) -> dg.JobDefinition:
    """A job of one op that makes a change, and then does all that `run` does."""

    @dg.op(
        name=scope.name(op_name),
        description=description,
        required_resource_keys={scope.resource},
        out=dg.Out(dg.Nothing),
    )
    def op(context: dg.OpExecutionContext, config: config_type) -> Iterator[Any]:  # type: ignore[valid-type]
        def events(update: Update) -> list[Any]:
            note_attempts(context, scope, update)
            return [reports.of_files(scope, update), *checks.warnings(scope, update.plan, LANDED_FILES)]

        step = Step(None, Selection(incremental=True), events, lambda update: change(update, config), settled_only=True)
        yield from run_step(context, scope, step)

    @dg.job(name=scope.name(name), description=description, run_tags=scope.run_tags)
    def job() -> None:
        op()

    return job


def note_attempts(context: dg.OpExecutionContext, scope: Scope, update: Update) -> None:
    """Logs what became of each file, and gives Dagster the tables that the home now has."""
    match_tables(context.instance, scope, update.plan)
    went_badly, attempts = ("refused", "waiting", "failed"), update.report.attempts
    for attempt in [attempt for attempt in attempts if attempt.status in went_badly][: metadata.MOST_ROWS]:
        context.log.warning(for_dagster(attempt.line))
    if others := [for_dagster(attempt.line) for attempt in attempts if attempt.status not in went_badly]:
        context.log.info("\n".join(others[: metadata.MOST_ROWS]))
