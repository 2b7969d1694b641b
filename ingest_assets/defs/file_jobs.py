"""The jobs that reload and retract a file."""

from collections.abc import Callable, Iterable
from functools import partial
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


def reload_file_job(scope: Scope) -> dg.JobDefinition:
    description = "Reads one file again although it is unchanged, or brings back a retracted one."
    return home_job(scope, "reload_file", description, "reload_path", FileConfig, partial(_change, scope, files.reload))


def retract_file_job(scope: Scope) -> dg.JobDefinition:
    description = "Takes one file's rows out, until its content changes or it is reloaded."
    work = partial(_change, scope, files.retract)
    return home_job(scope, "retract_file", description, "retract_path", FileConfig, work)


def _change(
    scope: Scope,
    change: Callable[[Update, str], list[Attempt]],
    context: dg.OpExecutionContext,
    update: Update,
    config: FileConfig,
) -> Iterable[Any]:
    note_attempts(context, scope, update, change(update, config.path))
    return [reports.of_files(scope, update), *checks.warnings(scope, update.plan, LANDED_FILES)]
