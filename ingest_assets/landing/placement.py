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
    options: Dataset  # by which the file is read
    expected: Expected
    readmes: list[str]
    jobs: Callable[[str, Landed], list[TypingJob]]  # one for each dataset, from the landed copy's name and layout
    joined: str = ""  # the dataset that a file outside its folder joins by its columns


class Placer(Protocol):
    router: Router

    def place(self, path: str, header: HeaderReader, previous: Version | None) -> Placement:
        """Raises Refused or Waiting if the file has no place."""
