"""The code location that `dagster dev` loads, for the home in INGEST_ASSETS_HOME or ./data."""

from ingest_assets.defs.assembly import build_definitions

defs = build_definitions()
