"""The code location that `dagster dev` loads, for the home in INGEST_ASSETS_HOME or ./data."""

from ingest_assets.defs.definitions import standalone_definitions

defs = standalone_definitions()
