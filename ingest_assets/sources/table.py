"""A warehouse table as a source of a Parquet file a day. The database picks rows roughly, and we date them."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ingest_assets.core import sql
from ingest_assets.core.datasets import WarehouseTable
from ingest_assets.core.headers import find_columns, positions_found
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, KINDS, Kind
from ingest_assets.core.paths import UNDATED, table_path
from ingest_assets.core.zones import zone_named
from ingest_assets.errors import IngestError
from ingest_assets.formats.landed import Landed
from ingest_assets.formats.reshaping import Reshaper
from ingest_assets.formats.values import Cell, ValueReader
from ingest_assets.formats.values.times import EPOCH_NANOSECONDS
from ingest_assets.sources.databases import open_database, origin_of
from ingest_assets.sources.source import Entry, Listing, LocalFiles, stat_of
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import parts

# Covers a change of the clocks. Rows that are read needlessly are left out again by their day.
MARGIN = timedelta(hours=3)
ROWS_IN_A_GROUP = 100_000
# The columns that give a row its day, of which the first that has a value wins.
_CLOCKS = ("event_time", "dt", "shown_at")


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
        return Listing(
            [
                Entry(self, path, str(file), stat_of(file), format="parquet", origin=origin)
                for path, file in files.items()
            ]
        )

    def _read(self, settled: Collection[date], known: Collection[str]) -> Iterator[tuple[str, Path]]:
        scratch = self.home.stage()
        copy = scratch / "rows.parquet"
        with open_database(self.home, self.table) as database:
            cells = database.cells()
            names = [cell.name for cell in cells]
            database.copy(self._outside(settled, self._clocks_to_pick_by(cells)), copy)

        skipped = {str(day) for day in settled}
        dated, clock = self._dated_rows(copy, names, scratch)
        wanted = f"select * from ({dated}) where day not in (select unnest($skipped::varchar[]))"
        sql.write(self.connection, wanted, scratch / "days", "partition_by (day)", skipped=sorted(skipped))
        found = {child.name.removeprefix("day="): parts(child) for child in (scratch / "days").glob("day=*")}
        if clock and not known and set(found) == {UNDATED}:
            raise IngestError(f"no row has a readable {clock}; set `time_format`, or correct `columns`")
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
        instant = datetime.combine(day, time.min, zone_named(day_zone)).astimezone(UTC) + margin
        if cell.is_integer:
            return str(int(instant.timestamp()) * 10**9 // EPOCH_NANOSECONDS[str(self.table.time_format)])
        if cell.type.startswith(("TIMESTAMP WITH", "TIMESTAMPTZ")):
            return sql.literal(instant)
        return sql.literal(instant.astimezone(zone_named(self.table.time_zone or day_zone)).replace(tzinfo=None))

    def _clocks_to_pick_by(self, cells: Sequence[Cell]) -> Sequence[Cell]:
        """None if the time is computed or comes from a list, since the database then doesn't have it."""
        table, names = self.table, [cell.name for cell in cells]
        found = (
            positions_found(self.kind, table, names) if table.reshapes else find_columns(self.kind, table, names, False)
        )
        clocks = [name for name, role in KINDS[self.kind].columns.items() if role in _CLOCKS]
        made = [*table.computed, *table.unnest]
        if any(table.delivered_name(name).partition(".")[0] in made for name in clocks):
            return []
        return [cells[found[role]] for role in _CLOCKS if role in found]

    def _dated_rows(self, copy: Path, names: Sequence[str], scratch: Path) -> tuple[str, str]:
        """A query for the rows with their `day`, and the name of the column that gives it."""
        rows = f"select * from {sql.parquet([copy])}"
        types = [column[1] for column in sql.rows(self.connection, f"describe {rows}")]
        landed, clocked = Landed(columns=list(names), types=types, rows=0, first_line=0), rows
        if self.table.reshapes:
            (folder := scratch / "reshaped").mkdir()
            reshaper = Reshaper(self.connection, self.table, f"tables.{self.name}", may_lack_columns=False)
            landed = reshaper.write(copy, landed, {}, folder).landed
            clocked = f"select * from {sql.parquet(sorted(folder.iterdir()))}"
        if not sql.count(self.connection, [copy]):
            return f"select *, '' as day from ({rows})", ""
        # A catalogue's rows move from day to day as they change, so each state of it is landed whole.
        if self.kind in ATTRIBUTE_KINDS:
            return f"select *, '{UNDATED}' as day from ({rows})", ""
        found = find_columns(self.kind, self.table, landed.columns, has_folder_day=False)
        clocks = [Cell(f"c{found[r]}", landed.types[found[r]], landed.columns[found[r]]) for r in _CLOCKS if r in found]
        sql.define(self.connection, table_rows=clocked)
        reader = ValueReader(self.connection, "table_rows", self.table, self.home.settings.day_time_zone)
        day = f"coalesce({', '.join(f'({reader.time(cell).day})::varchar' for cell in clocks)})"
        if not self.table.reshapes:
            return f"select *, coalesce({day}, '{UNDATED}') as day from table_rows", clocks[0].name
        # A record whose elements span several days is landed with the first.
        days = f"select _line, min({day}) as day from table_rows group by _line"
        numbered = f"select *, file_row_number as _line from {sql.parquet([copy])}"
        joined = f"({numbered}) left join ({days}) using (_line)"
        return f"select * exclude (_line, day), coalesce(day, '{UNDATED}') as day from {joined}", clocks[0].name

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
