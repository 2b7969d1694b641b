"""Typing a landed event file: one pass that cleans its values and splits its rows by day."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from ingest_assets.errors import Refused
from ingest_assets.events.days import by_day
from ingest_assets.events.layout import find_columns
from ingest_assets.intake import rejects
from ingest_assets.intake.records import DayRows, Typed
from ingest_assets.intake.rejects import Fault
from ingest_assets.intake.typing_job import TypingJob
from ingest_assets.intake.values import Cell, Time, ValueReader
from ingest_assets.kinds import KINDS, Kind
from ingest_assets.names import name_key
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.publishing import parts
from ingest_assets.warehouse.sql import Connection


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
            sql.define(connection, typed_rows=by_day(map(sql.exact, pieces)))
            summaries = sql.records(connection, sql.statement(self.summary_step()))
        unusable = dropped + sum(day["unusable"] for day in summaries)
        if 2 * unusable > self.landed.rows:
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


@dataclass(frozen=True)
class ActionsJob(EventJob):
    def summary_step(self) -> str:
        return "events/summarise_events"

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path) -> str:
        self.define_cells(connection, self._reading(reader))
        step = sql.statement("events/type_events")
        sql.write(connection, step, staged, "partition_by (dt)", source=self.key, dataset=self.dataset)
        marked_rows = f"select _line, _rejects from {sql.parquet(parts(staged))}"
        # Rows without a day have a folder of their own. They are kept only as rejects.
        for dayless in staged.glob("dt=[!0-9]*"):
            scratch = self.home.stage()
            dayless.rename(scratch / "dayless")
            marked_rows = f"select _line, _rejects from {sql.parquet([*parts(staged), *parts(scratch)])}"
        return marked_rows

    def _reading(self, reader: ValueReader) -> Reading:
        cells = self.cells
        stated = self.stated_day(reader) if self.kind != "events" else Time("null", "null", "null")
        timed = reader.time(cells["event_time"]) if "event_time" in cells else Time("null", "null", "null")
        columns = {
            "timed_instant": f"({timed.instant})::timestamp",
            "timed_day": f"({timed.day})::date",
            "timed_is_date": f"({timed.is_date})::boolean",
            "stated_instant": f"({stated.instant})::timestamp",
            "stated_day": f"({stated.day})::date",
            "stated_is_date": f"({stated.is_date})::boolean",
            "event_type": self._event_type(reader),
            "product_id": reader.id(cells["product_id"]),
            "user_id": reader.id(cells["user_id"]),
            "category_id": reader.id(cells["category_id"]) if "category_id" in cells else "null::bigint",
            "price": reader.number(cells["price"]) if "price" in cells else "null::double",
            "other_values": self._other_values(reader),
        }
        for role in ("category_code", "brand", "user_session"):
            columns[role] = f"lower({reader.text(cells[role])})" if role in cells else "null::varchar"

        clocks = [(cells[r], c) for r, c in (("event_time", "timed_day"), ("dt", "stated_day")) if r in cells]
        bad_times = [rejects.unreadable(reader, cell, column, "time") for cell, column in clocks]
        no_day = "timed_day is null and stated_day is null"
        dropping = [Fault(f"{no_day} and {f.condition}", f.reason, f.column_name, f.value) for f in bad_times]
        dropping += [Fault(no_day, "'no time'", sql.literal(cell.name), cell.column) for cell, _ in clocks[:1]]
        others = [
            rejects.missing(reader, cells["user_id"], "user_id", "integer", "customer"),
            rejects.missing(reader, cells["product_id"], "product_id", "integer", "item"),
            *bad_times,
        ]
        if "category_id" in cells:
            others.append(rejects.unreadable(reader, cells["category_id"], "category_id", "integer"))
        if "price" in cells:
            others.append(rejects.unreadable(reader, cells["price"], "price", "number"))
        return Reading(columns, dropping, others)

    def _event_type(self, reader: ValueReader) -> str:
        if fixed := KINDS[self.kind].event_type:
            return sql.literal(fixed)
        delivered = f"lower({reader.text(self.cells['event_type'])})"
        mapping = self.options.event_types.items()
        branches = " ".join(f"when {sql.literal(name)} then {sql.literal(to)}" for name, to in mapping)
        return f"case {delivered} {branches} else {delivered} end" if mapping else delivered

    def _other_values(self, reader: ValueReader) -> str:
        """The columns that `clean_events` has no place for. They still tell one row from another."""
        placed = {position for role, position in self.positions.items() if role != "simple_id"}
        others = sorted((name_key(name), i) for i, name in enumerate(self.landed.columns) if i not in placed)
        values = [f"{sql.literal(name + '=')} || lower({reader.text(self.cell(i))})" for name, i in others]
        return f"nullif(concat_ws(chr(31), {', '.join(values)}), '')" if values else "null::varchar"
