"""One home within a Dagster project, and its names there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial

import dagster as dg

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Settings
from ingest_assets.errors import UsageError
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.reporting.checks import declared
from ingest_assets.reporting.graph import Graph
from ingest_assets.storage.home import Home


@dataclass(frozen=True)
class Scope:
    home: Home  # as it was when the definitions were loaded
    prefix: tuple[str, ...] = ()
    first_loaded: date | None = None  # likewise

    @classmethod
    def of(cls, home: Home, key_prefix: str | Sequence[str] | None) -> "Scope":
        parts = key_prefix.split("/") if key_prefix and isinstance(key_prefix, str) else key_prefix or ()
        if not all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", part) for part in parts):
            raise UsageError(f"key_prefix: {key_prefix!r} must be letters, digits and _, and start with a letter")
        return cls(home, tuple(parts))

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, *asset.split("/", 1)])

    @property
    def first_partition(self) -> date:
        return first_partition(self.home.settings, self.first_loaded)

    def name(self, name: str) -> str:
        """For a job, op, sensor, schedule, resource, group or set of partitions."""
        return "_".join((*self.prefix, name))

    def step(self, asset: str) -> str:
        """An asset's name in a run's config."""
        return self.key(asset).to_python_identifier()

    @property
    def resource(self) -> str:
        return self.name("home")

    @property
    def home_id(self) -> str:
        """Several homes may share an instance."""
        return fingerprint(str(self.home.root))[:12]

    @property
    def run_tags(self) -> dict[str, str]:
        return {"ingest_assets/home": self.home_id}

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.home.settings)

    def deps(self, asset: str) -> list[dg.AssetKey]:
        return [self.key(parent) for parent in self.graph.parents[asset]]

    def check_specs(self, asset: str) -> list[dg.AssetCheckSpec]:
        spec = partial(dg.AssetCheckSpec, asset=self.key(asset))
        return [
            spec(check.name, description=check.description, blocking=isinstance(check, BlockingCheck))
            for check in declared(self.graph, asset)
        ]

    def assets_in_run(self, run: dg.DagsterRun) -> set[str]:
        steps = set(run.step_keys_to_execute or ())
        return {asset for asset in self.graph.parents if self.step(asset) in steps}


def first_partition(settings: Settings, first_loaded: date | None) -> date:
    """Until a file has loaded, any day from the default on can be launched."""
    return settings.first_day if "first_day" in settings.model_fields_set else first_loaded or settings.first_day
