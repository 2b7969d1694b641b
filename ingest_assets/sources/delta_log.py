"""Which files make up one version of a Delta table, if reading just those files gives its rows."""

import re
from pathlib import Path

from ingest_assets.core.locations import S3Url
from ingest_assets.core.paths import folder_values
from ingest_assets.errors import Refused
from ingest_assets.storage.delta import delta_errors, files_of, open_table

# With these, each file still holds exactly its rows, under the columns' own names. columnMapping is judged by its mode.
_HARMLESS = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "variantType", "columnMapping"}
_REMEDY = "so its files can't be read as its rows; copy it into a table without that"


def current_files(location: Path | S3Url, version: int) -> list[str]:
    """Paths within the table. Raises Refused for what this version uses, and IngestError if the log can't be read."""
    with delta_errors():
        table = open_table(location, version)
        features, metadata = set(table.protocol().reader_features or ()) - _HARMLESS, table.metadata()
        if metadata.configuration.get("delta.columnMapping.mode", "none").lower() != "none":
            features.add("columnMapping")
        paths = [] if features else sorted(files_of(table))
    if features:
        raise Refused(f"the Delta table uses {' and '.join(map(_named, sorted(features)))}, {_REMEDY}")
    if any(re.match(r"/|\.\./|\w+:/", path) for path in paths):
        raise Refused(f"the Delta table uses files outside its folder, as a shallow clone does, {_REMEDY}")
    if any(set(metadata.partition_columns) - folder_values(path).keys() for path in paths):
        raise Refused(f"the Delta table uses folders that name no partition (randomizeFilePrefixes), {_REMEDY}")
    return paths


def _named(feature: str) -> str:
    words = re.sub("([A-Z])", r" \1", feature).lower()
    return f"{words} ({feature})"
