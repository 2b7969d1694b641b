"""From the warehouse to a model: batches of examples, vocabularies, and frozen training sets."""

from ingest_assets.errors import StaleDayError
from ingest_assets.training.days import IncompleteDayWarning
from ingest_assets.training.loader import batches, ranking_batches
from ingest_assets.training.sources import latest_commit
from ingest_assets.training.splits import split
from ingest_assets.training.vocabulary import Vocabulary

__all__ = [
    "IncompleteDayWarning",
    "StaleDayError",
    "Vocabulary",
    "batches",
    "latest_commit",
    "ranking_batches",
    "split",
]
