"""What landing needs to be told of a file: its dataset, and how its rows are typed. `build/placer.py` tells it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ingest_assets.core.datasets import Dataset
from ingest_assets.errors import IngestError
from ingest_assets.formats.format import Expected
from ingest_assets.formats.landed import Landed
from ingest_assets.landing.records import Version
from ingest_assets.landing.routes import Router
from ingest_assets.landing.typing_job import TypingJob

# Gives the file's header, from its reading options and the names to look for.
HeaderReader = Callable[[Dataset, Expected], Sequence[str]]


class Waiting(IngestError):
    """Nothing says yet what the file is."""


@dataclass(frozen=True)
class Placement:
    dataset: str
    options: Dataset
    expected: Expected
    readmes: list[str]
    job: Callable[[str, Landed], TypingJob]  # from the landed copy's name and layout


class Placer(Protocol):
    router: Router

    def place(self, path: str, header: HeaderReader, previous: Version | None) -> Placement:
        """Raises Refused or Waiting if the file has no place."""
