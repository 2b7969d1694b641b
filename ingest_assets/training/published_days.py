"""The enriched days at a `publish_url`, for a machine that has no home."""

import os
import subprocess
import sys
from collections import defaultdict
from datetime import date
from pathlib import Path

import pyarrow.fs

from ingest_assets.core.locations import S3Url, as_location, is_url
from ingest_assets.errors import IngestError, UsageError
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.storage import published
from ingest_assets.storage.delta import LOG, require_extra
from ingest_assets.storage.home import Home
from ingest_assets.storage.objects import SILENT_SECONDS
from ingest_assets.training.arguments import HomeLike
from ingest_assets.training.days import Day

TABLE = ENRICHED_IMPRESSIONS.name


def published_table(place: HomeLike) -> Path | S3Url | None:
    """The table that a `publish_url`, or the table's own location, stands for. None for a home."""
    if isinstance(place, Home):
        return None
    try:
        location = as_location(place)
    except ValueError as error:
        raise UsageError(f"home: {error}") from None
    if is_url(location):
        return location if str(location).endswith(f"/{TABLE}") else location / TABLE
    folder = Path(location).expanduser().resolve()
    is_home = (folder / "ingest.toml").exists() or (folder / ".ingestion_state").exists()
    return next((table for table in (folder / TABLE, folder) if (table / LOG).is_dir() and not is_home), None)


def published_days(table: Path | S3Url) -> dict[date, Day]:
    """The days of the newest version. Their files are never changed, so later commits leave them as they are."""
    require_extra()
    # Once a process has used deltalake, its forks can't, and a DataLoader's workers are forks.
    asked = subprocess.run([sys.executable, "-P", "-m", published.__name__, table], capture_output=True, check=False)
    if asked.returncode:
        cause = asked.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise IngestError(f"{table}: can't be read as a published table: {cause}")
    version = published.TableVersion.model_validate_json(asked.stdout)
    files: dict[date, dict[str, int]] = defaultdict(dict)
    for path, size in version.files.items():
        files[published.day_of(path)][path] = size
    notes, store = version.notes, _filesystem(table)
    return {
        day: Day(
            day, Path(), names, notes.history_length, day not in notes.incomplete_days, notes.item_ids, None, store
        )
        for day, names in files.items()
    }


def _filesystem(table: Path | S3Url) -> pyarrow.fs.FileSystem:
    """PyArrow's own client, since obstore hangs in a fork. It fetches only the row groups that a shard reads."""
    if isinstance(table, Path):
        return pyarrow.fs.SubTreeFileSystem(str(table), pyarrow.fs.LocalFileSystem())
    variable = os.environ.get
    store = pyarrow.fs.S3FileSystem(
        endpoint_override=variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL") or variable("AWS_ENDPOINT"),
        region=variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or "us-east-1",
        request_timeout=SILENT_SECONDS,
    )
    return pyarrow.fs.SubTreeFileSystem(f"{table.bucket}/{table.prefix}", store)
