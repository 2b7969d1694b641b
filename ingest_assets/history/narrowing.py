"""A day of an extract or of `actions` after an erasure, by filtering the one that is published.

The other customers' actions are as before. So if as many rows are left as there should be, they are the right ones,
and none is over the cap. Otherwise, or if the published day is damaged, it is built `anew`.
"""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from ingest_assets.core import sql
from ingest_assets.core.arrow_writer import filtered, stored_groups, write_groups
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import DAY_FILE, Staged, is_intact


@dataclass(frozen=True)
class Narrowing:
    home: Home
    published: Path
    customers: list[Path]  # Parquet files
    anew: Unit[Staged]

    def of_extract(self, events: int, actions: str, options: str, connection: Connection) -> Staged:
        """`actions` is a query for those of clean_events. Of its `events` of these types, some may lack an id."""
        if is_intact(self.published):
            folder, former = self.home.stage(), sql.parquet([self.published / DAY_FILE])
            others = f"from {former} as former anti join {sql.parquet(self.customers)} as gone using (customer_id)"
            rows = sql.write(connection, others, folder / DAY_FILE, options)
            if rows == events or [(rows,)] == sql.rows(connection, f"select count(*) from ({actions})"):
                return Staged(folder, rows, {"over_cap": 0})
        return self.anew(connection)

    def of_union(self, in_extracts: int, connection: Connection) -> Staged:
        """With PyArrow, since no join is sure to keep the order."""
        if in_extracts and is_intact(self.published):
            listed = [group["customer_id"] for file in self.customers for group in stored_groups(file)]
            gone, folder = pa.chunked_array(listed, pa.int64()).combine_chunks(), self.home.stage()
            groups = stored_groups(self.published / DAY_FILE)
            others = (filtered(group, pc.invert(pc.is_in(group["customer_id"], gone))) for group in groups)
            if write_groups(others, [folder / DAY_FILE]) == in_extracts:
                return Staged(folder, in_extracts)
        return self.anew(connection)
