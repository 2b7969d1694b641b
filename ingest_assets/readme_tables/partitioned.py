"""Typing a file of a README table, some of whose columns are in the names of its `key=value` folders."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ingest_assets.core.sql import Connection
from ingest_assets.formats.reshaping import RESHAPED, Reshaper
from ingest_assets.landing.records import Typed
from ingest_assets.readme_tables.typing_job import TableJob


@dataclass(frozen=True)
class PartitionedTableJob(TableJob):
    from_folders: Mapping[str, str | None] = field(kw_only=True)

    def write(self, connection: Connection, staged: Path) -> Typed:
        scratch, reshaper = self.home.stage(), Reshaper(connection, self.options, self.dataset, may_lack_columns=False)
        reshaped = reshaper.write(self.copy, self.landed, self.from_folders, scratch)
        return TableJob.write(
            replace(self, landed=reshaped.landed, reshaped_copy=scratch / RESHAPED), connection, staged
        )
