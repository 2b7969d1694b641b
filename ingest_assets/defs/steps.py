"""What every step does around its own work: it holds the home, and the last of a run ends the run."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import dagster as dg

from ingest_assets.build.erasing import summary_of
from ingest_assets.build.update import Update
from ingest_assets.catalog.findings import fatal_findings
from ingest_assets.defs.cleansing import note_previews
from ingest_assets.defs.corrections import correct
from ingest_assets.defs.metadata import for_dagster
from ingest_assets.defs.resources import HomeResource
from ingest_assets.defs.scope import STATUS, Scope
from ingest_assets.errors import IngestError, Message, problem_of

Config = TypeVar("Config", bound=dg.Config)
# Does a step's work, and gives the events for Dagster. A message among them is a problem, which fails the step.
Work = Callable[[Update], Iterable[Any]]


def run_step(
    context: dg.OpExecutionContext, scope: Scope, asset: str | None, work: Work, settled_only: bool = False
) -> Iterator[Any]:
    """The events come once the catalog is written, so whatever they set off reads the new rows."""
    resource: HomeResource = getattr(context.resources, scope.resource)
    in_run, update, events = scope.assets_in_run(context), None, list[Any]()
    is_last = not any(asset in scope.parents[other] for other in in_run)
    problems: list[Message] = []
    with resource.holding(context.log):
        try:
            with resource.update(settled_only) as update:
                note_previews(update)
                for event in work(update):
                    (problems if isinstance(event, Message) else events).append(event)
        except (IngestError, OSError) as error:
            problems.append(problem_of(error))
        yield from events
        if update and not resource.is_shared:
            for warning in update.report.warnings:
                context.log.warning(for_dagster(warning))
            # A job of one op has no later step to tell what went wrong as its update ended.
            problems += [] if asset else [error for error in update.report.errors if error not in problems]
            if is_last or problems:
                correct(context.instance, scope, update, context.run_id)
            if lines := summary_of(update):
                context.log.info(for_dagster("\n".join(lines)))
    # A step that fails holds back those after it, so the status is left to fail the run wherever it can.
    if update and not problems and (asset == STATUS if STATUS in in_run else is_last):
        problems += fatal_findings(update.plan)
    if problems:
        raise dg.Failure("\n".join(map(for_dagster, problems)))


def home_job(
    scope: Scope,
    name: str,
    description: str,
    op_name: str,
    config_type: type[Config],
    work: Callable[[dg.OpExecutionContext, Update, Config], Iterable[Any]],
) -> dg.JobDefinition:
    """A job of one op that changes the home. What that does to the assets and checks is reported for it."""

    @dg.op(
        name=scope.name(op_name),
        description=description,
        required_resource_keys={scope.resource},
        out=dg.Out(dg.Nothing),
    )
    def op(context: dg.OpExecutionContext, config: config_type) -> Iterator[Any]:  # type: ignore[valid-type]
        yield from run_step(context, scope, None, lambda update: work(context, update, config))

    @dg.job(name=scope.name(name), description=description, run_tags=scope.run_tags)
    def job() -> None:
        op()

    return job
