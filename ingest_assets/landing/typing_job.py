"""What typing a landed copy starts from, for every kind of file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.settings import Dataset
from ingest_assets.core.sql import Connection
from ingest_assets.formats.landed import Landed, landed_rows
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

    @abstractmethod
    def inputs(self) -> tuple[object, ...]:
        """What else the typed rows depend on."""

    @abstractmethod
    def write(self, connection: Connection, staged: Path) -> Typed:
        """Writes the typed rows and their rejects, or raises Refused."""

    @property
    def key(self) -> str:
        """Names the typed rows by everything that they depend on."""
        unused = {"path", "on_change", "url", "table", "refresh_days"}
        options = self.options.model_dump(exclude=unused, exclude_defaults=True)
        return fingerprint(TYPING_VERSION, self.copy_name, self.dataset, options, self.inputs())

    def cell(self, position: int) -> Cell:
        landed = self.landed
        return Cell(f"c{position}", landed.types[position], landed.columns[position], position in landed.packed)

    def define_rows(self, connection: Connection, usable: str = "_fault is null") -> None:
        sql.define(
            connection,
            landed_rows=landed_rows([self.home.landed / self.copy_name], self.landed, with_packed=True),
            usable_rows=f"select * from landed_rows where {usable}",
        )
