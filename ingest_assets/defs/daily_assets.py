"""The asset of each daily output."""

from collections.abc import Iterator
from datetime import date

import dagster as dg
from pydantic import Field

from ingest_assets.defs.events import schema
from ingest_assets.defs.file_assets import BuildConfig
from ingest_assets.defs.runs import is_incremental
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.steps import run_step
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.selection import Selection
from ingest_assets.reporting.steps import Step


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
        check_specs=scope.check_specs(output.name),
        metadata={"dagster/column_schema": schema(output.columns(scope.home.settings))},
        required_resource_keys={scope.resource},
        output_required=False,
        # In the order in which the command does the work.
        op_tags={"dagster/priority": -list(scope.graph.parents).index(output.name)},
    )
    def asset(context: dg.AssetExecutionContext, config: DaysConfig) -> Iterator[dg.MaterializeResult[None]]:
        days = [date.fromisoformat(key) for key in context.partition_keys]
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
        yield from run_step(context.op_execution_context, scope, Step(output.name, selection, context.partition_keys))

    return asset
