"""A home's assets, and how they depend on each other."""

from collections.abc import Collection
from typing import Any

from ingest_assets.core.names import ENRICHED, FEATURES_NAME, LABELS_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.outputs import daily_outputs
from ingest_assets.planning.output import Output
from ingest_assets.readme_tables.output import README_TABLES

LANDED_FILES, STATUS = "landed_files", "training_set_status"


class Graph:
    def __init__(self, settings: Settings) -> None:
        self.settings, dailies = settings, daily_outputs(settings)
        self.outputs: dict[str, Output[Any]] = {README_TABLES.name: README_TABLES, **{out.name: out for out in dailies}}
        daily = {
            output.name: [LANDED_FILES] * output.reads_landed_files + [each.name for each in output.parents(settings)]
            for output in dailies
        }
        # Of each asset that has a step, in the order in which a run takes them.
        self.parents: dict[str, list[str]] = {
            LANDED_FILES: [],
            README_TABLES.name: [LANDED_FILES],
            **daily,
            STATUS: [LANDED_FILES, *(name for name in (ENRICHED, LABELS_NAME, FEATURES_NAME) if name in daily)],
        }

    def upstream(self, asset: str) -> set[str]:
        """With the asset itself."""
        return {asset}.union(*map(self.upstream, self.parents[asset]))

    def is_last(self, asset: str | None, in_run: Collection[str]) -> bool:
        """Whether no step of the run waits for it."""
        return not any(asset in self.parents[other] for other in in_run)
