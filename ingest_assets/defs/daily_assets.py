"""The asset of each daily output."""

from collections.abc import Iterator
from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from ingest_assets.build.report import Outcome
from ingest_assets.build.update import Update
from ingest_assets.core.phrases import spans
from ingest_assets.defs import checks, metadata, reports
from ingest_assets.defs.file_assets import BuildConfig
from ingest_assets.defs.runs import is_incremental
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.steps import Step, run_step
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.selection import Selection


class DaysConfig(BuildConfig):
    catch_up: bool = Field(False, description="Build all the stale days, rather than the run's partitions.")
    first: str = Field(str(date.min), description="With catch_up, the first day to build.")
    last: str = Field(str(date.max), description="With catch_up, the last day to build.")


def daily_partitions(scope: Scope) -> dg.DailyPartitionsDefinition:
    zone = scope.home.settings.day_time_zone
    return dg.DailyPartitionsDefinition(str(scope.first_partition), timezone=zone, end_offset=1)


def daily_asset(scope: Scope, output: DailyOutput, partitions: dg.DailyPartitionsDefinition) -> dg.AssetsDefinition:
    # A day depends on the same day of its parents, or a backfill would target its whole lookback. The parents'
    # steps add the earlier days that are lacking.
    @dg.asset(
        key=scope.key(output.name),
        description=output.description,
        group_name=scope.name(output.group),
        kinds={"duckdb", "parquet"},
        deps=scope.deps(output.name),
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=checks.specs(scope, output.name),
        metadata={"dagster/column_schema": metadata.schema(output.columns(scope.home.settings))},
        required_resource_keys={scope.resource},
        output_required=False,
    )
    def asset(context: dg.AssetExecutionContext, config: DaysConfig) -> Iterator[dg.MaterializeResult[None]]:
        days = [date.fromisoformat(key) for key in context.partition_keys]

        def events(update: Update) -> Iterator[Any]:
            outcome = update.report.outcome(output)
            if outcome.skipped:
                context.log.info(reports.skipped_message(spans(outcome.skipped)))
            yield from _materializations(context, scope, update, output, days, outcome)
            yield from checks.as_results(checks.warnings(scope, update.plan, output.name))
            yield from checks.as_results(checks.blocking(scope, update, output))

        selection = Selection(
            first=date.fromisoformat(config.first),
            last=date.fromisoformat(config.last),
            force=config.force,
            incremental=is_incremental(context.run),
            lands=False,
            outputs=[output.name],
            keys=None if config.catch_up else days,
            later_outputs=scope.assets_in_run(context.run),
        )
        yield from run_step(context.op_execution_context, scope, Step(output.name, selection, events))

    return asset


def _materializations(
    context: dg.AssetExecutionContext,
    scope: Scope,
    update: Update,
    output: DailyOutput,
    days: list[date],
    outcome: Outcome[date],
) -> Iterator[Any]:
    """The result, which the later steps wait for, reports all the run's partitions or none, under one data version.

    So every other day has an event of its own, and so has each day of a range that has a version of its own.
    """
    reported = {*days, *outcome.built} - {*outcome.errors, *outcome.violations}
    events = reports.of_days(scope, update, output, reported, built=set(outcome.built))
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
            shown = {name: value for name, value in events[day].metadata.items() if name != "preview"}
            context.add_asset_metadata(shown, partition_key=str(day))
        later = [event for event in events.values() if reports.version_of(event) != reports.NO_ROWS]
        yield reports.as_result(reports.materialization(scope, output.name, reports.NO_ROWS, {}), *later)
        yield from later
