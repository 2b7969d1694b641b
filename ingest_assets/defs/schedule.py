"""The nightly schedule, for homes that keep the sensor off. It only decides: the run does the work."""

import dagster as dg

from ingest_assets.build.commit import is_committed
from ingest_assets.catalog.freshness import datasets_are_fresh
from ingest_assets.defs.runs import catch_up_config
from ingest_assets.defs.scope import Scope
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.survey import survey
from ingest_assets.outputs import daily_outputs, open_home, plan_of
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting.graph import LANDED_FILES


def daily_schedule(scope: Scope) -> dg.ScheduleDefinition:
    @dg.schedule(
        "0 2 * * *",
        name=scope.name("daily_increment"),
        description="For homes that keep the sensor off: one run lands the inbox, and builds whatever is stale.",
        job_name=scope.name("daily_increment"),
        execution_timezone=scope.home.settings.day_time_zone,
    )
    def schedule() -> dg.RunRequest | dg.SkipReason:
        plan = plan_of(home := open_home(scope.home.root))
        surveyed = survey(plan.ledger, scan(plan.ledger, settled_only=True, only_lists=True), thorough=False)
        has_input = surveyed.has_work or home.settings.tables or datasets_are_fresh.find(plan)
        if not (has_input or plan.stale_days or plan[README_TABLES].stale) and is_committed(plan):
            return dg.SkipReason("Everything is current.")
        config = catch_up_config(scope, (output.name for output in daily_outputs(scope.home.settings)), Selection())
        config["ops"][scope.step(LANDED_FILES)] = {"config": {"settled_only": True, "build_tables": True}}
        # Which days the new files hold is not known yet, and any partition serves a run that catches up.
        return dg.RunRequest(
            run_config=config,
            partition_key=str(max([*plan.days, scope.first_partition]) if plan.days else home.today()),
        )

    return schedule
