"""Typing a file of an erasures dataset. Its ids went into the erasure list as it landed, so no row is left."""

from dataclasses import dataclass
from pathlib import Path

from ingest_assets.core.headers import positions_found
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats.values import Cell
from ingest_assets.landing.records import Typed
from ingest_assets.landing.typing_job import TypingJob


@dataclass(frozen=True)
class ErasuresJob(TypingJob):
    def inputs(self) -> tuple[object, ...]:
        return ("erasures",)

    def customer_cell(self) -> Cell:
        # The message doesn't show the header, which in a file that has none is an id.
        if (position := positions_found("erasures", self.options, self.landed.columns).get("customer_id")) is None:
            raise Refused(
                f"has no column {self.options.delivered_name('customer_id')}, so nobody was erased; "
                'correct its first line, or set `header` = ["customer_id"] if that is an id'
            )
        return self.cell(position)

    def write(self, connection: Connection, staged: Path) -> Typed:
        # A changed setting alone must never erase anyone.
        if self.landed.rows:
            raise Refused("was landed before its dataset was one of erasures; `reload` it to erase its customers")
        if self.landed.columns and not self.landed.removed.rows:
            self.customer_cell()  # one id with no header reads as a header with no rows
        return Typed(key=self.key, dataset=self.dataset, kind="erasures", rows=0, dropped=0, rejects=0)
