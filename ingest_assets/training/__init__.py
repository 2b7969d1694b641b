"""From the warehouse to a model: batches of examples, and frozen training sets."""

from ingest_assets.errors import StaleDayError
from ingest_assets.training.days import IncompleteDayWarning
from ingest_assets.training.loader import batches

__all__ = ["IncompleteDayWarning", "StaleDayError", "batches"]
