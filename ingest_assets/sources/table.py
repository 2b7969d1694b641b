"""A warehouse table as a source of a Parquet file a day. The database picks rows roughly, and we date them."""

import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import sql
from ingest_assets.core.datasets import WarehouseTable
from ingest_assets.core.headers import find_columns
from ingest_assets.core.kinds import Kind
from ingest_assets.core.paths import UNDATED, table_path
from ingest_assets.errors import IngestError
from ingest_assets.formats.values import Cell, ValueReader
from ingest_assets.formats.values.times import EPOCH_NANOSECONDS
from ingest_assets.sources.databases import open_database, origin_of
from ingest_assets.sources.source import Entry, Listing, LocalFiles, stat_of
from ingest_assets.storage.home import Home
from ingest_assets.storage.publishing import parts

# Covers a change of the clocks. Rows that are read needlessly are left out again by their day.
MARGIN = timedelta(hours=3)
ROWS_IN_A_GROUP = 100_000


@dataclass(frozen=True)
class Table(LocalFiles):
    home: Home
    connection: sql.Connection
    name: str
    kind: Kind
    settled: Collection[date]  # days that are not read again
    known: Collection[str]  # days that have been landed, and so get an empty file if they have no rows now

    @property
    def table(self) -> WarehouseTable:
        return self.home.settings.tables[self.name]

    def list(self) -> Listing:
        """Reads the days that aren't settled, and the UNDATED rows, into staged files."""
        files = {table_path(self.name, day): file for day, file in self._read(self.settled, self.known)}
        origin = origin_of(self.table)
        return Listing([Entry(self, path, str(file), stat_of(file), origin=origin) for path, file in files.items()])

    def _read(self, settled: Collection[date], known: Collection[str]) -> Iterator[tuple[str, Path]]:
        scratch = self.home.stage()
        copy = scratch / "rows.parquet"
        with open_database(self.home, self.table) as database:
            cells = database.cells()
            names = [cell.name for cell in cells]
            positions = find_columns(self.kind, self.table, names, has_folder_day=False)
            clocks = [positions[role] for role in ("event_time", "dt") if role in positions]
            database.copy(self._outside(settled, [cells[position] for position in clocks]), copy)

        skipped = {str(day) for day in settled}
        found = self._split(copy, names, clocks, skipped, scratch / "days")
        if not known and set(found) == {UNDATED}:
            raise IngestError(f"no row has a readable {names[clocks[0]]}; set time_format, or correct `columns`")
        for day in sorted({*found, *known} - skipped):
            rows = f"{sql.parquet(found[day])} order by all" if day in found else f"{sql.parquet([copy])} limit 0"
            yield day, self._write(f"select * from {rows}", names, day)
        shutil.rmtree(scratch)

    def _outside(self, settled: Collection[date], clocks: Sequence[Cell]) -> str:
        """A condition, which an index can serve, that at least the rows of all other days meet."""
        days = sorted(day for day in settled if day >= self.home.settings.first_day)
        runs = [[day for _, day in run] for _, run in groupby(enumerate(days), lambda at: at[1].toordinal() - at[0])]
        condition = "true"
        # The time wins, so the date matters only where there is none.
        for cell in reversed(clocks):
            is_epoch = cell.is_integer and cell is clocks[0] and self.table.time_format in EPOCH_NANOSECONDS
            if not runs or not (cell.is_temporal or is_epoch):
                condition = "true"
                continue
            after = [f"{cell.column} >= {self._bound(cell, run[-1] + timedelta(days=1), -MARGIN)}" for run in runs]
            before = [f"{cell.column} < {self._bound(cell, run[0], MARGIN)}" for run in runs]
            gaps = " or ".join(f"{a} and {b}" for a, b in zip(["true", *after], [*before, "true"], strict=True))
            condition = f"{gaps} or {cell.column} is null and ({condition})"
        return condition

    def _bound(self, cell: Cell, day: date, margin: timedelta) -> str:
        """The start of a day, as the column would hold it."""
        if cell.type == "DATE":
            return sql.literal(day)
        day_zone = self.home.settings.day_time_zone
        instant = datetime.combine(day, time.min, ZoneInfo(day_zone)).astimezone(UTC) + margin
        if cell.is_integer:
            return str(int(instant.timestamp()) * 10**9 // EPOCH_NANOSECONDS[str(self.table.time_format)])
        if cell.type.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ")):
            return sql.literal(instant)
        return sql.literal(instant.astimezone(ZoneInfo(self.table.time_zone or day_zone)).replace(tzinfo=None))

    def _split(
        self, copy: Path, names: Sequence[str], clocks: Sequence[int], skipped: set[str], folder: Path
    ) -> Mapping[str, Sequence[Path]]:
        sql.define(self.connection, table_rows=f"select * from {sql.parquet([copy])}")
        types = [column[1] for column in sql.rows(self.connection, "describe table_rows")]
        reader = ValueReader(self.connection, "table_rows", self.table, self.home.settings.day_time_zone)
        days = [f"({reader.time(Cell(f'c{at}', types[at], names[at])).day})::varchar" for at in clocks]
        dated = f"select *, coalesce({', '.join(days)}, '{UNDATED}') as day from table_rows"
        wanted = f"select * from ({dated}) where day not in (select unnest($skipped::varchar[]))"
        sql.write(self.connection, wanted, folder, "partition_by (day)", skipped=sorted(skipped))
        return {child.name.removeprefix("day="): parts(child) for child in folder.glob("day=*")}

    def _write(self, query: str, names: Sequence[str], day: str) -> Path:
        """Through Arrow, where equal rows give equal bytes however many threads sorted them."""
        target = self.home.stage() / "day.parquet"
        batches: pa.RecordBatchReader = self.connection.sql(query).to_arrow_reader(ROWS_IN_A_GROUP)
        rows = batches.schema.empty_table().rename_columns(names)
        # With the day inside, two empty days are not copies of each other.
        with pq.ParquetWriter(target, rows.schema.with_metadata({"day": day}), compression="zstd") as writer:
            # The batches' sizes vary from one read to the next, and the row groups' must not.
            for batch in batches:
                rows = pa.concat_tables([rows, pa.table(batch).rename_columns(names)])
                while len(rows) >= ROWS_IN_A_GROUP:
                    writer.write_table(rows[:ROWS_IN_A_GROUP].combine_chunks())
                    rows = rows[ROWS_IN_A_GROUP:]
            writer.write_table(rows.combine_chunks())
        return target
