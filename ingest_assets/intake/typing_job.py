"""What typing a landed copy starts from, for every kind of file."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ingest_assets.intake.landed import Landed, landed_rows
from ingest_assets.intake.records import Typed
from ingest_assets.intake.routing import TYPING_VERSION
from ingest_assets.intake.values import Cell
from ingest_assets.settings import Dataset
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint
from ingest_assets.warehouse.sql import Connection


@dataclass(frozen=True)
class TypingJob(ABC):
    home: Home
    copy_name: str
    landed: Landed
    dataset: str
    options: Dataset
    folder_day: date | None

    @abstractmethod
    def inputs(self) -> tuple[object, ...]:
        """What else the typed rows depend on."""

    @abstractmethod
    def write(self, connection: Connection, staged: Path) -> Typed:
        """Writes the typed rows and their rejects, or raises Refused."""

    @property
    def key(self) -> str:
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
