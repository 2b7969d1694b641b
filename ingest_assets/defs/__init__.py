"""Assets, checks, jobs, the sensor and the schedule: the only code that knows Dagster."""

import warnings

import dagster as dg

from ingest_assets.defs.component import IngestAssetsComponent
from ingest_assets.defs.definitions import build_definitions

__all__ = ["IngestAssetsComponent", "build_definitions"]

# Single-run backfills are in beta. That is ours to watch, and nothing that a user can act on.
warnings.filterwarnings("ignore", category=dg.BetaWarning)
