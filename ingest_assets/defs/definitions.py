"""Assembles the definitions for a home."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import dagster as dg

from ingest_assets.defs.daily_assets import daily_asset, daily_partitions
from ingest_assets.defs.erasure_jobs import expire_rows_job, expiry_schedule, forget_customers_job
from ingest_assets.defs.file_assets import landed_files_asset, readme_tables_asset
from ingest_assets.defs.file_jobs import reload_file_job, retract_file_job
from ingest_assets.defs.runs import INCREMENTAL
from ingest_assets.defs.schedule import daily_schedule
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.sensor import inbox_sensor
from ingest_assets.defs.status_asset import status_asset, status_sensor
from ingest_assets.defs.tables import table_specs
from ingest_assets.errors import IngestError
from ingest_assets.outputs import daily_outputs, open_home, plan_of
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.reporting.graph import LANDED_FILES, STATUS

# Each is a function of the scope, which gives it the home's prefix. `steps.home_job` makes such a job.
OP_JOBS = (reload_file_job, retract_file_job, forget_customers_job, expire_rows_job)
SCHEDULES = (daily_schedule, expiry_schedule)


def build_definitions(
    home: str | os.PathLike[str] | None = None, key_prefix: str | Sequence[str] | None = None
) -> dg.Definitions:
    """The assets, checks, jobs, sensor, schedules and resources of a home, to merge into any project.

    `key_prefix` goes before every name, so that several homes can share a code location.
    """
    # These import DuckDB, which the recorder does without.
    from ingest_assets.catalog.database import reading_config
    from ingest_assets.defs.resources import CatalogResource, HomeResource

    scope = Scope.of(open_home(home), key_prefix)
    tables: list[dg.AssetSpec] = []
    # A damaged ledger must not take the project's other assets down. Every step and tick reports it.
    with suppress(IngestError, OSError):
        tables = table_specs(scope, plan := plan_of(scope.home))
        scope = replace(scope, first_loaded=plan.loaded.first_loaded_day)
    root = str(scope.home.root)
    catalog = CatalogResource(root=root, connection_config=reading_config(scope.home.settings))
    return assemble(scope, {scope.resource: HomeResource(root=root), scope.name("catalog"): catalog}, tables)


def standalone_definitions() -> dg.Definitions:
    # A process for each step would cost more than most steps do.
    return dg.Definitions.merge(build_definitions(), dg.Definitions(executor=dg.in_process_executor))


def assemble(scope: Scope, resources: Mapping[str, object], tables: Sequence[dg.AssetSpec] = ()) -> dg.Definitions:
    home = scope.home
    partitions, outputs = daily_partitions(scope), daily_outputs(home.settings)
    everything = [scope.key(name) for name in (LANDED_FILES, *(output.name for output in outputs), STATUS)]
    job = partial(dg.define_asset_job, run_tags=scope.run_tags)
    land_files = job(
        scope.name("land_files"), [scope.key(LANDED_FILES)], description="Reads the new and changed files in the inbox."
    )
    load_tables = job(
        scope.name("load_tables"),
        [scope.key(README_TABLES.name)],
        description="Builds README tables from their landed files.",
    )
    full_load = job(scope.name("full_load"), everything, description="Lands the inbox, and builds a range of days.")
    daily_increment = job(
        scope.name("daily_increment"),
        everything,
        description="The same for the sensor and the schedule, with its own output mode.",
        run_tags=scope.run_tags | INCREMENTAL,
    )
    return dg.Definitions(
        assets=[
            landed_files_asset(scope),
            readme_tables_asset(scope),
            *(daily_asset(scope, output, partitions) for output in outputs),
            status_asset(scope),
            *tables,
        ],
        jobs=[land_files, load_tables, full_load, daily_increment, *(make(scope) for make in OP_JOBS)],
        sensors=[inbox_sensor(scope, [land_files, daily_increment], tables), status_sensor(scope)],
        schedules=[make(scope) for make in SCHEDULES],
        resources=resources,
    )
