"""The jobs that reload and retract a file."""

from collections.abc import Iterable
from typing import Any

import dagster as dg
from pydantic import Field

from ingest_assets.build import files
from ingest_assets.build.update import Update
from ingest_assets.defs import checks, reports
from ingest_assets.defs.file_assets import note_attempts
from ingest_assets.defs.scope import LANDED_FILES, Scope
from ingest_assets.defs.steps import home_job
from ingest_assets.landing.records import Attempt


class FileConfig(dg.Config):
    path: str = Field(description="The file, as the `files` view shows it.")


class RetractConfig(FileConfig):
    purge: bool = Field(False, description="Delete its landed copy too, so only the file can bring the rows back.")


def reload_file_job(scope: Scope) -> dg.JobDefinition:
    description = "Reads one file again although it is unchanged, or brings back a retracted one."

    def work(context: dg.OpExecutionContext, update: Update, config: FileConfig) -> Iterable[Any]:
        return file_events(context, scope, update, files.reload(update, config.path))

    return home_job(scope, "reload_file", description, "reload_path", FileConfig, work)


def retract_file_job(scope: Scope) -> dg.JobDefinition:
    description = "Takes one file's rows out, until its content changes or it is reloaded."

    def work(context: dg.OpExecutionContext, update: Update, config: RetractConfig) -> Iterable[Any]:
        return file_events(context, scope, update, files.retract(update, config.path, config.purge))

    return home_job(scope, "retract_file", description, "retract_path", RetractConfig, work)


def file_events(context: dg.OpExecutionContext, scope: Scope, update: Update, attempts: list[Attempt]) -> list[Any]:
    note_attempts(context, scope, update, attempts)
    return [reports.of_files(scope, update), *checks.warnings(scope, update.plan, LANDED_FILES)]
