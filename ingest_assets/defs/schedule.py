"""The nightly schedule, for homes that keep the sensor off."""

from contextlib import closing

import dagster as dg

from ingest_assets.build.commit import catch_up
from ingest_assets.build.files import land
from ingest_assets.build.update import updating
from ingest_assets.defs.runs import catch_up_config
from ingest_assets.engines import spark
from ingest_assets.outputs import open_home
from ingest_assets.planning.selection import Selection
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.home import Home


def daily_schedule(job_name: str, loaded: Home) -> dg.ScheduleDefinition:
    @dg.schedule(
        "0 2 * * *",
        name="daily_increment",
        description="For homes that keep the sensor off: lands the inbox, and builds the stale days in one run.",
        job_name=job_name,
        execution_timezone=loaded.settings.day_time_zone,
    )
    def schedule() -> dg.RunRequest | dg.SkipReason:
        # This process lives on, and must not keep the executors from the run that it asks for.
        with closing(spark.SESSION), updating(open_home(loaded.root), settled_only=True) as update:
            land(update)
            catch_up(update, README_TABLES, Selection())
        if not (stale := update.plan.stale_days):
            return dg.SkipReason("Everything is current.")
        config = catch_up_config(update.plan.daily, Selection())
        return dg.RunRequest(run_config=config, partition_key=str(max(stale)))

    return schedule
