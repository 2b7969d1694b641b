"""Assembles the definitions for a home."""

import os
from functools import partial

import dagster as dg

from ingest_assets.catalog.database import reading_config
from ingest_assets.defs.daily_assets import daily_asset, daily_partitions
from ingest_assets.defs.file_assets import LANDED_FILES, landed_files_asset, readme_tables, reload_file, retract_file
from ingest_assets.defs.resources import CatalogResource, HomeResource
from ingest_assets.defs.runs import INCREMENTAL, home_tags
from ingest_assets.defs.schedule import daily_schedule
from ingest_assets.defs.sensor import inbox_sensor
from ingest_assets.outputs import daily_outputs, open_home
from ingest_assets.storage.home import Home


def build_definitions(home: str | os.PathLike[str] | None = None) -> dg.Definitions:
    opened = open_home(home)
    return assemble(opened, HomeResource(root=str(opened.root)))


def assemble(home: Home, resource: HomeResource | dg.ResourceDefinition) -> dg.Definitions:
    settings, partitions, outputs = home.settings, daily_partitions(home.settings), daily_outputs(home.settings)
    everything = dg.AssetSelection.assets(LANDED_FILES, *(output.name for output in outputs))
    job = partial(dg.define_asset_job, run_tags=home_tags(home))
    land_files = job("land_files", [LANDED_FILES], description="Reads the new and changed files in the inbox.")
    load_tables = job("load_tables", [readme_tables], description="Builds one README table from its landed files.")
    full_load = job("full_load", everything, description="Lands the inbox, and builds a range of days.")
    daily_increment = job(
        "daily_increment",
        everything,
        description="The same for the sensor and the schedule, with its own output mode.",
        run_tags=home_tags(home) | INCREMENTAL,
    )
    return dg.Definitions(
        assets=[
            landed_files_asset(settings),
            readme_tables,
            *(daily_asset(output, partitions, settings) for output in outputs),
        ],
        jobs=[land_files, load_tables, full_load, daily_increment, reload_file, retract_file],
        sensors=[inbox_sensor([land_files, load_tables, daily_increment], home)],
        schedules=[daily_schedule(daily_increment.name, home)],
        resources={
            "home": resource,
            "catalog": CatalogResource(root=str(home.root), connection_config=reading_config(home)),
        },
        # A process for each step would cost more than most steps do.
        executor=dg.in_process_executor,
    )
