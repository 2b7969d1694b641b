"""Typing a landed event file: one pass that cleans its values and splits its rows by day."""

from abc import abstractmethod
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.headers import find_columns
from ingest_assets.core.kinds import Kind
from ingest_assets.core.paths import UNDATED, folder_day, table_day
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values import Cell, Time, ValueReader
from ingest_assets.landing.records import DayRows, Typed
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.storage.publishing import parts


@dataclass(frozen=True)
class Reading:
    """SQL for each typed column, and the faults that drop a row or only get it listed."""

    columns: dict[str, str]
    dropping: list[Fault]
    others: list[Fault]


@dataclass(frozen=True)
class EventJob(TypingJob):
    kind: Kind

    @abstractmethod
    def write_days(self, connection: Connection, reader: ValueReader, staged: Path) -> str:
        """Writes a folder a day, and returns a query for all rows, with `_line` and `_rejects`."""

    @abstractmethod
    def summary_step(self) -> str: ...

    def inputs(self) -> tuple[object, ...]:
        return self.kind, self.folder_day, self.home.settings.day_time_zone

    @property
    def folder_day(self) -> date | None:
        return folder_day(self.path)

    @property
    def positions(self) -> dict[str, int]:
        return find_columns(self.kind, self.options, self.landed.columns, self.folder_day is not None)

    @property
    def cells(self) -> dict[str, Cell]:
        return {role: self.cell(position) for role, position in self.positions.items()}

    def write(self, connection: Connection, staged: Path) -> Typed:
        self.define_rows(connection)
        reader = ValueReader(connection, "usable_rows", self.options, self.home.settings.day_time_zone)
        marked_rows = self.write_days(connection, reader, staged)
        listed, dropped, summaries = 0, 0, []
        if self.landed.rows:
            listed, dropped = rejects.write_rejects(connection, marked_rows, staged, self.key)
        if pieces := parts(staged):
            sql.define(connection, typed_rows=sql.by_day(map(sql.exact, pieces)))
            summaries = sql.records(connection, sql.statement(self.summary_step()))
        unusable = dropped + sum(day["unusable"] for day in summaries)
        # A warehouse table's rows without a day are landed together, apart from the rows that have one.
        is_undated_part = table_day(self.path) == (self.dataset, UNDATED)
        if 2 * unusable > self.landed.rows and not is_undated_part:
            key_columns = [self.cells[role].name for role in ("user_id", "product_id") if role in self.cells]
            condition = "dropped or list_contains($names::varchar[], column_name)"
            raise Refused(
                f"{unusable:,} of {self.landed.rows:,} rows have no usable time, customer or item "
                f"({rejects.first_reject(connection, staged, condition, names=key_columns)}); export them again, "
                "with ids as whole integers, or correct the dataset's settings"
            )
        return Typed(
            key=self.key,
            dataset=self.dataset,
            kind=self.kind,
            rows=self.landed.rows - dropped,
            dropped=dropped,
            rejects=listed,
            days={day["dt"]: DayRows.model_validate(day) for day in summaries},
        )

    def stated_day(self, reader: ValueReader) -> Time:
        """The date column's value, or the `dt=` folder's where the file gives none."""
        day = f"date '{self.folder_day}'" if self.folder_day else "null::date"
        zone = sql.literal(self.home.settings.day_time_zone)
        midnight = f"timezone('UTC', timezone({zone}, {day}::timestamp))"
        if "dt" not in self.cells:
            return Time(midnight, day, "true")
        stated, present = reader.time(self.cells["dt"]), reader.is_present(self.cells["dt"])
        if self.folder_day is None:
            return stated
        return Time(
            f"case when {present} then {stated.instant} else {midnight} end",
            f"case when {present} then {stated.day} else {day} end",
            f"case when {present} then {stated.is_date} else true end",
        )

    def define_cells(self, connection: Connection, reading: Reading) -> None:
        columns = ", ".join(f"{expression} as {name}" for name, expression in reading.columns.items())
        marks = rejects.rejects_of_row([rejects.MALFORMED, *reading.dropping], reading.others)
        sql.define(
            connection,
            read_cells=f"select *, {marks} as _rejects from (select *, {columns} from landed_rows)",
        )
