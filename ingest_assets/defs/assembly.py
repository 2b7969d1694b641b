"""Assembles the definitions for a home."""

import os

import dagster as dg

from ingest_assets.defs.automation import daily_schedule, inbox_sensor
from ingest_assets.defs.daily_assets import daily_asset, daily_partitions
from ingest_assets.defs.file_assets import landed_files, readme_tables, reload_file, retract_file
from ingest_assets.defs.resources import HomeResource
from ingest_assets.defs.runs import home_tags
from ingest_assets.names import DAILY_ASSETS
from ingest_assets.warehouse.home import Home

_JOBS = {
    "land_files": (["landed_files"], "Reads the new and changed files in the inbox."),
    "load_tables": (["readme_tables"], "Builds one README table from its landed files."),
    "full_load": (["landed_files", *DAILY_ASSETS], "Lands the inbox, and builds a range of days."),
    "daily_increment": (
        ["landed_files", *DAILY_ASSETS],
        "The same for the sensor and the schedule, with its own output mode.",
    ),
}


def build_definitions(home: str | os.PathLike[str] | None = None, *, finish_each_run: bool = True) -> dg.Definitions:
    opened = Home.open(home)
    settings, partitions = opened.settings, daily_partitions(opened.settings)
    jobs = {
        name: dg.define_asset_job(name, dg.AssetSelection.assets(*assets), description=text, run_tags=home_tags(opened))
        for name, (assets, text) in _JOBS.items()
    }
    return dg.Definitions(
        assets=[
            landed_files,
            readme_tables,
            *(daily_asset(name, partitions, settings) for name in DAILY_ASSETS),
        ],
        jobs=[*jobs.values(), reload_file, retract_file],
        sensors=[inbox_sensor([jobs["land_files"], jobs["load_tables"], jobs["daily_increment"]], opened)],
        schedules=[daily_schedule(jobs["daily_increment"], opened)],
        resources={"home": HomeResource(root=str(opened.root), finish_each_run=finish_each_run)},
        # A process for each step would cost more than most steps do.
        executor=dg.in_process_executor,
    )
