"""The jobs that reload and retract a file."""

import dagster as dg
from pydantic import Field

from ingest_assets.build import files
from ingest_assets.build.update import Update
from ingest_assets.defs.scope import Scope
from ingest_assets.defs.steps import home_job


class FileConfig(dg.Config):
    path: str = Field(description="The file, as the `files` view shows it.")


class RetractConfig(FileConfig):
    purge: bool = Field(False, description="Delete its landed copy too, so only the file can bring the rows back.")


def reload_file_job(scope: Scope) -> dg.JobDefinition:
    description = "Reads one file again although it is unchanged, or brings back a retracted one."
    return home_job(scope, "reload_file", description, "reload_path", FileConfig, lambda u, c: files.reload(u, c.path))


def retract_file_job(scope: Scope) -> dg.JobDefinition:
    def change(update: Update, config: RetractConfig) -> None:
        files.retract(update, config.path, config.purge)

    description = "Takes one file's rows out, until its content changes or it is reloaded."
    return home_job(scope, "retract_file", description, "retract_path", RetractConfig, change)
