"""The definitions as a Dagster component, for a project's defs.yaml."""

from pathlib import Path

import dagster as dg
from pydantic import Field

from ingest_assets.defs.definitions import build_definitions


class IngestAssetsComponent(dg.Component, dg.Model, dg.Resolvable):
    """Loads the files in a home's inbox, and keeps its training set current."""

    home: str = Field(description="The folder that holds ingest.toml. A relative path starts at the project's root.")
    key_prefix: str | list[str] | None = Field(
        None, description="Goes before every asset key, job, sensor, schedule and resource key."
    )

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return build_definitions(context.project_root / Path(self.home).expanduser(), self.key_prefix)
