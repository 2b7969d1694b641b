"""The daily assets. They differ only in what the core builds for them."""

from collections.abc import Iterator
from datetime import date

import dagster as dg

from ingest_assets.defs import checks, metadata
from ingest_assets.defs.resources import HomeResource
from ingest_assets.outputs import COLUMNS, DESCRIPTIONS, PARENTS
from ingest_assets.planning.building import Outcome, build
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.runs import overwrites
from ingest_assets.reporting.findings import DAILY_CHECKS, Finding
from ingest_assets.reporting.previews import day_preview
from ingest_assets.settings import Settings
from ingest_assets.warehouse.sql import Connection

_GROUPS = {
    "raw_events": "events",
    "clean_events": "events",
    "impressions": "training",
    "enriched_impressions": "training",
}


class BuildConfig(dg.Config):
    force: bool = False
    """Rebuild even what is current."""


def daily_partitions(settings: Settings) -> dg.DailyPartitionsDefinition:
    return dg.DailyPartitionsDefinition(str(settings.first_day), timezone=settings.day_time_zone, end_offset=1)


def daily_asset(name: str, partitions: dg.DailyPartitionsDefinition, settings: Settings) -> dg.AssetsDefinition:
    @dg.asset(
        name=name,
        description=DESCRIPTIONS[name],
        group_name=_GROUPS.get(name, "actions"),
        kinds={"duckdb", "parquet"},
        deps=_dependencies(name, settings),
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=checks.specs(name, *(check.__name__ for check in DAILY_CHECKS.get(name, ()))),
        metadata={"dagster/column_schema": metadata.schema(COLUMNS[name])},
    )
    def asset(
        context: dg.AssetExecutionContext, config: BuildConfig, home: HomeResource
    ) -> Iterator[dg.AssetCheckResult | dg.MaterializeResult[None]]:
        days = [date.fromisoformat(key) for key in context.partition_keys]
        with home.step(context.log) as (opened, engine):
            overwrite = config.force or overwrites(opened.settings, name, context.job_def.name == "daily_increment")
            outcome = build(opened, engine, name, days, overwrite)
            plan = Plan(opened)
            by_day = _metadata_by_day(plan, name, days, outcome, engine.connection)
            results = _check_results(plan, name, days, outcome)

        if problems := outcome.problems(name):
            # The step fails, but the days that it did publish should show as such.
            for day, shown in by_day.items():
                context.log_event(dg.AssetMaterialization(name, partition=str(day), metadata=shown))
            yield from results
            raise dg.Failure("\n".join(problems))
        for day, shown in by_day.items():
            context.add_asset_metadata(shown, partition_key=str(day))
        yield dg.MaterializeResult(check_results=results)

    return asset


def _dependencies(name: str, settings: Settings) -> list[dg.AssetDep]:
    # Up to the day itself, though the core leaves it out: with -1, Dagster skips a backfill's first day.
    lookback = dg.TimeWindowPartitionMapping(
        start_offset=-settings.actions_lookback_days, end_offset=0, allow_nonexistent_upstream_partitions=True
    )
    landed = [dg.AssetDep("landed_files")] if name in ("raw_events", "impressions") else []
    return landed + [dg.AssetDep(p, partition_mapping=lookback if p == "actions" else None) for p in PARENTS[name]]


def _metadata_by_day(
    plan: Plan, name: str, days: list[date], outcome: Outcome, connection: Connection
) -> dict[date, metadata.Metadata]:
    failed = {*outcome.violations, *outcome.errors}
    by_day = {day: metadata.of_day(outcome.current.get(day)) for day in days if day not in failed}
    if newest := max((day for day, manifest in outcome.current.items() if manifest.rows), default=None):
        by_day[newest]["preview"] = metadata.table(day_preview(plan, name, newest, connection))
    if name == "enriched_impressions":
        for day in outcome.current:
            by_day[day]["complete"] = not plan.datasets_behind(day)
    return by_day


def _check_results(plan: Plan, name: str, days: list[date], outcome: Outcome) -> list[dg.AssetCheckResult]:
    results = [metadata.check_result(check.__name__, check(plan, set(days))) for check in DAILY_CHECKS.get(name, ())]
    # Days that could not be built were not measured, so the check has nothing to say of them.
    if name in checks.BLOCKING and (outcome.violations or not outcome.errors):
        findings = [
            Finding(f"{day}: {violation}", [source.path for source in plan.events.get(day, ())], [day])
            for day, violation in outcome.violations.items()
        ]
        passed = {
            "days_passed": len(outcome.current),
            "rows_passed": sum(m.rows for m in outcome.current.values()),
        }
        results.append(metadata.check_result(checks.BLOCKING[name], findings, True, **passed))
    return results
