"""The jobs that forget customers and expire old rows, and the schedule of the second."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from ingest_assets.build import erasing
from ingest_assets.build.update import Update
from ingest_assets.core.phrases import listed
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.steps import home_job
from ingest_assets.erasure.remains import snapshots_reaching_before
from ingest_assets.erasure.requests import requested_ids


class ForgetConfig(dg.Config):
    ids_file: str = Field(description="A file with one customer id a line. A relative path starts at the home.")


class ExpireConfig(dg.Config):
    pass


def forget_customers_job(scope: Scope) -> dg.JobDefinition:
    def change(update: Update, config: ForgetConfig) -> None:
        erasing.forget(
            update, requested_ids(update.home.settings, (), update.home.root / Path(config.ids_file).expanduser())
        )

    description = "Erases the customers that a file lists, for good, and rebuilds what held them."
    return home_job(scope, "forget_customers", description, "forget_listed", ForgetConfig, change)


def expire_rows_job(scope: Scope) -> dg.JobDefinition:
    def change(update: Update, _: ExpireConfig) -> None:
        erasing.expire(update)
        if names := snapshots_reaching_before(update.home, erasing.first_kept_day(update.home)):
            update.report.warnings.append(
                f"these snapshots reach back to expired days, and are left: {listed(names, 50)}"
            )

    description = "Deletes the rows that are older than retention_days, for good."
    return home_job(scope, "expire_rows", description, "expire_old_days", ExpireConfig, change)


def expiry_schedule(scope: Scope) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name=scope.name("expire_rows"),
        description="Each night, deletes the rows that are older than retention_days.",
        job_name=scope.name("expire_rows"),
        cron_schedule="0 1 * * *",
        execution_timezone=scope.home.settings.day_time_zone,
    )
