"""What is at a `publish_url`: a Delta table for each output, and the commits that name their files."""

import re
from datetime import date

from ingest_assets.core.names import ENRICHED
from ingest_assets.storage.commits import COMMITS

NOT_OURS = "holds files that ingest-assets did not publish; give publish_url a place of its own"
# Within the table of enriched impressions, where Delta's readers and its vacuum pass over it.
PUBLISHED_COMMITS = f"{ENRICHED}/{COMMITS}"
NEWEST = "latest"


def published_path(day: date, name: str, content: str) -> str:
    """The path holds a fingerprint of the content, so the table itself says which files it lacks."""
    return f"dt={day}/{name.removesuffix('.parquet')}.{content}.parquet"


def is_published_path(path: str) -> bool:
    return bool(re.fullmatch(r"dt=[\d-]{10}/[^/]+\.[0-9a-f]{32}\.parquet", path))


def day_in(path: str) -> date:
    return date.fromisoformat(path.removeprefix("dt=")[:10])
