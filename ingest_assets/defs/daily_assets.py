"""The asset of each daily output."""

from collections.abc import Iterator
from datetime import date

import dagster as dg
from pydantic import Field

from ingest_assets.build.commit import catch_up, commit
from ingest_assets.core.phrases import printable_lines
from ingest_assets.core.settings import Settings
from ingest_assets.defs import checks, metadata
from ingest_assets.defs.file_assets import LANDED_FILES, BuildConfig
from ingest_assets.defs.resources import HomeResource
from ingest_assets.defs.runs import is_incremental
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.selection import Selection


class DaysConfig(BuildConfig):
    catch_up: bool = Field(False, description="Build all the stale days, rather than the run's partitions.")
    first: str = Field(str(date.min), description="With catch_up, the first day to build.")
    last: str = Field(str(date.max), description="With catch_up, the last day to build.")


def daily_partitions(settings: Settings) -> dg.DailyPartitionsDefinition:
    return dg.DailyPartitionsDefinition(str(settings.first_day), timezone=settings.day_time_zone, end_offset=1)


def daily_asset(
    output: DailyOutput, partitions: dg.DailyPartitionsDefinition, settings: Settings
) -> dg.AssetsDefinition:
    @dg.asset(
        name=output.name,
        description=output.description,
        group_name=output.group,
        kinds={"duckdb", "parquet"},
        deps=_dependencies(output, settings),
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=checks.specs(
            output.name, (*output.warning_checks, *(each.blocking_check for each in (output, *output.caches(settings))))
        ),
        metadata={"dagster/column_schema": metadata.schema(output.columns(settings))},
        output_required=False,
    )
    def asset(
        context: dg.AssetExecutionContext, config: DaysConfig, home: HomeResource
    ) -> Iterator[dg.AssetCheckResult | dg.MaterializeResult[None]]:
        days = [date.fromisoformat(key) for key in context.partition_keys]
        first, last = map(date.fromisoformat, (config.first, config.last))
        selection = Selection(first, last, config.force, is_incremental(context.run))
        with home.step(context.log) as update:
            outcome = (
                catch_up(update, output, selection) if config.catch_up else commit(update, output, days, selection)
            )
            plan, failed = update.plan, {*outcome.errors, *outcome.violations}
            shown = metadata.of_days(plan, output, {*days, *outcome.built} - failed, update.engine.connection)
            results = checks.warning_results(plan, output.warning_checks) + checks.blocking_results(
                plan, output, outcome
            )

        # Dagster reports the run's own partitions, all of them or none. The other days are reported here.
        is_whole = not outcome.problems and shown.keys() >= set(days)
        for day, of_day in shown.items():
            if is_whole and day in days:
                context.add_asset_metadata(of_day, partition_key=str(day))
            else:
                context.log_event(dg.AssetMaterialization(output.name, partition=str(day), metadata=of_day))
        if is_whole:
            yield dg.MaterializeResult(check_results=results)
        else:
            yield from results
        if outcome.problems:
            raise dg.Failure(printable_lines("\n".join(outcome.problems)))

    return asset


def _dependencies(output: DailyOutput, settings: Settings) -> list[dg.AssetDep]:
    dependencies = [dg.AssetDep(LANDED_FILES)] if output.reads_landed_files else []
    for parent in output.parents(settings):
        # Up to the day itself, though the core leaves it out: with -1, Dagster skips a backfill's first day.
        days = output.lookback_days(settings, parent)
        mapping = dg.TimeWindowPartitionMapping(start_offset=-days, allow_nonexistent_upstream_partitions=True)
        dependencies.append(dg.AssetDep(parent.name, partition_mapping=mapping if days else None))
    return dependencies
