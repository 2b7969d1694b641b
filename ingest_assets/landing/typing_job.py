"""What typing a landed copy starts from, for every kind of file."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from ingest_assets.core import sql
from ingest_assets.core.datasets import Dataset
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.landed import Landed, landed_rows
from ingest_assets.formats.spelling_samples import with_samples
from ingest_assets.formats.values import Cell
from ingest_assets.landing.records import Typed
from ingest_assets.landing.routes import TYPING_VERSION
from ingest_assets.storage.home import Home


@dataclass(frozen=True)
class TypingJob(ABC):
    home: Home
    copy_name: str
    landed: Landed
    dataset: str
    options: Dataset
    path: str
    # Read in place of the landed copy, if the dataset's keys reshape its rows. `landed` then describes this file.
    reshaped_copy: Path | None = field(default=None, kw_only=True)
    is_optional: bool = field(default=False, kw_only=True)  # whether the file may lack this dataset's columns

    table_types: Mapping[str, str] = field(default_factory=dict, kw_only=True)  # of the Delta table that it is part of

    def can_pass_over(self, outcome: object) -> bool:
        return self.is_optional and isinstance(outcome, Refused) and outcome.problem.kind != "other"

    @abstractmethod
    def inputs(self) -> tuple[object, ...]:
        """What else the typed rows depend on."""

    @abstractmethod
    def write(self, connection: Connection, staged: Path) -> Typed:
        """Writes the typed rows and their rejects, or raises Refused."""

    def admit(self, typed: Typed) -> None:
        """Raises Refused if today's settings can't use rows that were typed so."""
        return

    @property
    def batch_key(self) -> Hashable | None:
        """Jobs that agree in this can be written together."""
        return None

    def write_together(self, connection: Connection, jobs: Sequence[Self]) -> list[tuple[Typed, Path]] | None:
        """What `write` gives for each of the jobs like this one, and where. None if they must be written apart."""
        return None

    @cached_property
    def key(self) -> str:
        """Names the typed rows by everything that they depend on."""
        unused = {"path", "on_change", "url", "table", "refresh_days", "max_delay_hours", "ends"}
        options = self.options.model_dump(exclude=unused, exclude_defaults=True)
        return fingerprint(TYPING_VERSION, self.copy_name, self.dataset, options, self.inputs())

    @property
    def copy(self) -> Path:
        return self.reshaped_copy or self.home.landed / self.copy_name

    def cell(self, position: int) -> Cell:
        landed = self.landed
        return Cell(f"c{position}", landed.types[position], landed.columns[position], position in landed.packed)

    def define_rows(self, connection: Connection, usable: str = "_fault is null", copies: Sequence[Path] = ()) -> None:
        """Of its own copy, unless `copies` names several of its layout."""
        usable_rows = f"select * from landed_rows where {usable}"
        sql.define(
            connection,
            landed_rows=landed_rows([*copies] or [self.copy], self.landed, internals=True),
            usable_rows=usable_rows,
            spelled_rows=with_samples(usable_rows, self.landed),
        )
