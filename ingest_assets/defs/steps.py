"""What every step does around its part of a run: it holds the home, and the last of a run commits."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import dagster as dg

from ingest_assets.build.erasing import summary_of
from ingest_assets.build.run import run
from ingest_assets.build.update import Update, updating
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.telling import Teller
from ingest_assets.errors import IngestError, Message, problem_of
from ingest_assets.outputs import open_home
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.selection import Selection
from ingest_assets.reporting.corrections import correct
from ingest_assets.reporting.link import Link
from ingest_assets.reporting.metadata import for_dagster
from ingest_assets.reporting.notices import Notice
from ingest_assets.reporting.own_instance import note_previews
from ingest_assets.reporting.steps import Step, ending, forwarding_log, notices_of, work
from ingest_assets.storage.home import Home

Config = TypeVar("Config", bound=dg.Config)


def run_step(context: dg.OpExecutionContext, scope: Scope, step: Step) -> Iterator[Any]:
    resource, teller = getattr(context.resources, scope.resource), Teller(context.instance, scope, context.run_id)
    if isinstance(resource, Link):
        # The command holds the home, and does the work.
        yield from teller.tell(context, step.asset, resource.of_step(str(step.asset)))
        return
    try:
        with (
            forwarding_log(lambda line: context.log.log(line.level, line.text)),
            Home.open(resource.root).writing(),
        ):
            yield from _own_step(context, teller, resource.root, step)
    except (IngestError, OSError) as error:
        raise dg.Failure(for_dagster(str(error))) from None


def _own_step(context: dg.OpExecutionContext, teller: Teller, root: str, step: Step) -> Iterator[Any]:
    """The events come after any commit, so whatever they set off reads the new rows."""
    graph, in_run = teller.scope.graph, teller.scope.assets_in_run(context.run)
    update, notices, problems, is_last = None, list[Notice](), list[Message](), graph.is_last(step.asset, in_run)
    # A user's asset in the same run reads what each step has built.
    is_all_ours = len(in_run) == len(context.run.step_keys_to_execute or ())
    try:
        # The settings are read anew, so an edit needs no restart.
        with updating(open_home(root), step.settled_only) as update:
            note_previews(update)
            problems = work(update, step)
            if problems and step.asset and step.selection.keys is None:
                # Dagster skips the later steps, though most of their days don't depend on what failed.
                run(update, replace(step.selection, outputs=None, lands=False))
            beside = in_run - graph.upstream(step.asset) if step.asset else set()
            has_more = not is_last or _has_stale_days(update, step.selection, beside)
            update.is_followed = step.is_followed or (is_all_ours and has_more)
            notices = notices_of(update, graph, step)
    except (IngestError, OSError) as error:
        if not update:
            raise
        problems.append(problem_of(error))
    yield from teller.tell(context, step.asset, notices)
    for warning in update.report.warnings:
        context.log.warning(for_dagster(warning))
    # A job of one op has no later step to tell what went wrong as its update ended.
    problems += [] if step.asset else [error for error in update.report.errors if error not in problems]
    problems += update.report.failed_reloads
    if is_last or problems:
        correct(update, graph, teller)
    if lines := summary_of(update):
        context.log.info(for_dagster("\n".join(lines)))
    if failure := ending(update, graph, step, in_run, problems).failure:
        raise dg.Failure(failure)


def _has_stale_days(update: Update, selection: Selection, assets: set[str]) -> bool:
    """Whether a step beside this one, which neither waits for the other, has yet to build its days."""
    others = (output for output in dailies_of(update.plan) if output.name in assets and output.is_read_by_models)
    return any(set(update.plan[each].stale) & set(selection.wanted(update.plan, each)) for each in others)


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
        step = Step(None, Selection(incremental=True), change=lambda update: change(update, config), settled_only=True)
        yield from run_step(context, scope, step)

    @dg.job(name=scope.name(name), description=description, run_tags=scope.run_tags)
    def job() -> None:
        op()

    return job
