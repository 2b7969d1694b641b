"""A customer's history at serving time, exactly as training holds it."""

from ingest_assets.errors import StaleDayError
from ingest_assets.serving.histories import Histories

__all__ = ["Histories", "StaleDayError"]
