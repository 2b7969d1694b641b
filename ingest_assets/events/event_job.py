"""Typing a landed event file: one pass that cleans its values and splits its rows by day."""

import re
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from ingest_assets.core import ids, sql, zones
from ingest_assets.core.column_types import duckdb_type
from ingest_assets.core.columns import name_key
from ingest_assets.core.headers import find_columns, find_kept_columns, position_of
from ingest_assets.core.kinds import CUSTOMER_COLUMNS, KINDS, Kind, Role
from ingest_assets.core.paths import UNDATED, folder_day, folder_values, table_day
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Problem
from ingest_assets.events.refusals import NO_CUSTOMER, Cause, causes, refusal, text_id_advice
from ingest_assets.events.text_ids import ROLES, id_text, is_text, keys_file
from ingest_assets.formats import format_of, rejects
from ingest_assets.formats.expressions import references
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.reshaping import AS_DELIVERED, NO_ELEMENTS, RESHAPED, Reshaper
from ingest_assets.formats.typed_cells import read_as
from ingest_assets.formats.values import Cell, Time, ValueReader
from ingest_assets.formats.values.times import EPOCH_NANOSECONDS
from ingest_assets.landing.records import DayRows, Typed
from ingest_assets.landing.typing_job import TypingJob
from ingest_assets.storage.partitions import parts


@dataclass(frozen=True)
class Reading:
    """SQL for each typed column, and the faults that drop a row or only get it listed."""

    columns: dict[str, str]
    dropping: list[Fault]
    others: list[Fault]


@dataclass(frozen=True)
class EventJob(TypingJob):
    kind: Kind
    filtered: int = field(default=0, kw_only=True)  # the rows that `where` has left out of `landed`

    doubts: list[Problem] = field(default_factory=list, kw_only=True)  # why times that it may do without are NULL

    @abstractmethod
    def write_days(self, connection: Connection, reader: ValueReader, staged: Path, warnings: list[str]) -> str | None:
        """Writes a folder a day and the keys of text ids. Returns a query for any rows' `_line` and `_rejects`."""

    @abstractmethod
    def summaries(self, connection: Connection, typed_rows: str) -> list[dict[str, Any]]:
        """For each day its `dt`, the fields of DayRows, and how many rows are `unusable` and, if known, `faultless`."""

    @abstractmethod
    def day(self, reader: ValueReader) -> str:
        """SQL for the day of a landed row."""

    def inputs(self) -> tuple[object, ...]:
        settings = self.home.settings
        top_level = settings.typing_inputs(of_rankings=self.kind == "impressions")
        return self.kind, self.folder_day, self.from_folders | self._named_types, settings.day_time_zone, top_level

    @cached_property
    def _named_types(self) -> dict[str, str]:
        """Of those of its Delta table's columns that the settings name."""
        if not self.table_types:
            return {}
        named = (each[0] for text in self.options.expressions.values() for each in references(text))
        keys = set(map(name_key, (*named, *self.options.unnest, *self.options.unique_key, *self.options.keep)))
        return {name: type for name, type in self.table_types.items() if name_key(name) in keys}

    @property
    def later_columns(self) -> dict[str, str]:
        """The types of those that the table gained after the file was written."""
        own = [*self.landed.columns, *self.from_folders]
        return {name: type for name, type in self._named_types.items() if position_of(name, own) is None}

    @property
    def folder_day(self) -> date | None:
        return folder_day(self.path)

    @property
    def from_folders(self) -> dict[str, str | None]:
        """A `dt=` folder gives the day by itself, so it is a column only for settings that name it."""
        naming = (*self.options.expressions.values(), self.options.columns.get("event_time", ""))
        is_read = any(re.search(r"\bdt\b", text, re.IGNORECASE) for text in naming)
        return {k: v for k, v in folder_values(self.path).items() if k != "dt" or is_read or not self.folder_day}

    @cached_property
    def positions(self) -> dict[str, int]:
        return find_columns(self.kind, self.options, self.landed.columns, self.folder_day is not None)

    @cached_property
    def cells(self) -> dict[str, Cell]:
        return {role: self.cell(position) for role, position in self.positions.items()}

    @cached_property
    def kept_cells(self) -> dict[str, Cell]:
        return {name: self.cell(at) for name, at in find_kept_columns(self.options, self.landed.columns).items()}

    @property
    def text_ids(self) -> list[Role]:
        return [role for role in ROLES if is_text(self.home.settings, role)]

    def write(self, connection: Connection, staged: Path) -> Typed:
        if not (self.options.reshapes or self.from_folders or self.later_columns):
            return self._write_typed(connection, staged)
        # Written elsewhere first, since DuckDB wants the folder of days empty.
        scratch, section = self.home.stage(), self.home.settings.section_key(self.dataset)
        required = [self.options.delivered_name(name) for group in KINDS[self.kind].required for name in group]
        reshaper = Reshaper(
            connection, self.options, section, self.is_json, expected=required, nulls=self.later_columns
        )
        reshaped = reshaper.write(self.copy, self.landed, self.from_folders, scratch)
        job = replace(self, landed=reshaped.landed, reshaped_copy=scratch / RESHAPED, filtered=reshaped.filtered)
        typed = job._write_typed(connection, staged)
        for file in list(scratch.iterdir()):
            file.rename(staged / file.name)
        warnings = [*reshaped.warnings, *typed.warnings]
        return typed.model_copy(
            update={"filtered": reshaped.filtered, "reshaped": reshaped.landed, "warnings": warnings}
        )

    @property
    def is_json(self) -> bool:
        return self.landed.is_json or (format_of(self.path) or self.options.format) == "json"

    def _write_typed(self, connection: Connection, staged: Path) -> Typed:
        marked_rows, summaries, warnings = None, [], list[str]()
        # Without rows, neither JSON nor an empty list shows which columns there are.
        if self.landed.rows or not (self.is_json or self.options.unnest):
            self.define_rows(connection)
            reader = ValueReader(connection, "spelled_rows", self.options, self.home.settings.day_time_zone)
            marked_rows = self.write_days(connection, reader, staged, warnings)
        if pieces := parts(staged):
            summaries = self.summaries(connection, sql.by_day(map(sql.exact, pieces)))
        is_faultless = sum(day.get("faultless", 0) for day in summaries) == self.landed.rows
        return self.conclude(connection, staged, None if is_faultless else marked_rows, summaries, warnings)

    def conclude(
        self,
        connection: Connection,
        staged: Path,
        marked_rows: str | None,
        summaries: list[dict[str, Any]],
        warnings: list[str],
    ) -> Typed:
        """Lists the rejects of `marked_rows`, and refuses the file or describes it."""
        listed_rows = dropped = 0
        if marked_rows and self.landed.rows:
            listed_rows, dropped = rejects.write_rejects(connection, marked_rows, staged, self.key)
        if self.options.time_zone and (unit := EPOCH_NANOSECONDS.get(self.options.time_format or "")):
            scale = f"* {unit // 1000}" if unit > 1 else "// 1000"
            warnings.append(
                "`time_zone` has no effect on epoch numbers, which count from a moment in UTC; if yours count local "
                f'time, replace `time_format` with "make_timestamp(COLUMN::bigint {scale})" in `computed`'
            )
        found = causes(connection, staged)
        anonymous = sum(cause.rows for cause in found if cause.reason == NO_CUSTOMER)
        if found:
            warnings += self._judge(dropped + sum(day["unusable"] for day in summaries), anonymous, found)
        used = (
            {*self.positions.values(), *find_kept_columns(self.options, self.landed.columns).values()}
            if summaries
            else None
        )
        return Typed(
            key=self.key,
            dataset=self.dataset,
            kind=self.kind,
            rows=self.landed.rows - dropped,
            dropped=dropped,
            rejects=listed_rows,
            days={day["dt"]: DayRows.model_validate(day) for day in summaries},
            warnings=warnings,
            anonymous=anonymous,
            unread_times=next(iter(self.doubts), None),
            customer_column=next((self.cells[c].name for c in CUSTOMER_COLUMNS if used and c in self.cells), None),
            text_ids=[role for role in self.text_ids if (staged / keys_file(role)).exists()],
            has_a_row_an_item=bool(used) and self.kind == "impressions" and "impressions" not in self.cells,
            unused_columns=self._unused_columns(used) if used and self.kind == "impressions" else [],
        )

    def _judge(self, unusable: int, anonymous: int, causes: list[Cause]) -> list[str]:
        """Refuses a file in which over half the rows are unusable, leaving anonymous ones and empty lists aside."""
        empty = sum(cause.rows for cause in causes if cause.reason == NO_ELEMENTS)
        rows, bad = self.landed.rows - anonymous - empty, unusable - anonymous - empty
        # Erasing some rows must not get the others refused.
        rows += self.landed.removed.erased + self.landed.removed.expired
        # Broken lines are judged against the filtered rows too, which they may well have been among.
        broken = sum(c.rows for c in causes if not (c.column or c.reason == NO_ELEMENTS or "`computed" in c.reason))
        if 2 * broken <= rows + self.filtered and self.filtered:
            rows, bad = rows - broken, bad - broken
        is_all_anonymous = anonymous and not rows and not self.filtered
        roles: dict[str, Role] = {
            "user_id": "customer",
            "customer_id": "customer",
            "product_id": "item",
            "item_id": "item",
        }
        id_columns = {cell.name: roles[name] for name, cell in self.cells.items() if name in roles}
        # A warehouse table's rows without a day are landed together, apart from the rows that have one.
        if (2 * bad > rows or is_all_anonymous) and table_day(self.path) != (self.dataset, UNDATED):
            times = [cell.name for name, cell in self.cells.items() if name in ("event_time", "dt", "shown_at")]
            raise refusal(unusable, self.landed.rows, causes, id_columns, times)
        return text_id_advice(rows, causes, id_columns)

    def _unused_columns(self, used: Collection[int]) -> list[str]:
        read = {name_key(".".join(each)) for text in self.options.expressions.values() for each in references(text)}
        names = (name for at, name in enumerate(self.landed.columns) if at not in used)
        return [
            name
            for name in names
            if name_key(name.removesuffix(AS_DELIVERED)) not in read and name not in self.from_folders
        ]

    def read_id(self, reader: ValueReader, cell: Cell, role: Role) -> str:
        return ids.id_key_sql(id_text(reader, cell, self.options)) if role in self.text_ids else reader.id(cell)

    def read_kept(self, reader: ValueReader, reading: Reading) -> dict[str, str]:
        """Adds the kept columns that the file has to `reading`, and returns what they are called there."""
        aliases = {name: f"kept_{index}" for index, name in enumerate(self.kept_cells)}
        for name, cell in self.kept_cells.items():
            value, faults = read_as(reader, cell, str(duckdb_type(self.options.keep[name])), aliases[name])
            reading.columns[aliases[name]] = value
            reading.others.extend(faults)
        return aliases

    def kept_warnings(self, reader: ValueReader) -> list[str]:
        """What reading the kept columns as their types assumes, or leaves off."""
        warnings = []
        for name, cell in self.kept_cells.items():
            kept_type = str(duckdb_type(self.options.keep[name]))
            if kept_type == "DATE" and reader.has_times_of_day(cell):
                warnings.append(f'the times of day in {name} are left off; to keep them, make it "timestamp" in `keep`')
            elif kept_type.startswith(("DOUBLE", "DECIMAL")) and reader.assumes_point(cell):
                warnings.append(
                    f"every dot in {name} has three digits after it, and was read as a decimal mark; "
                    'set `decimal` = "." to confirm that, or "," if it marks thousands'
                )
        return warnings

    def stated_day(self, reader: ValueReader) -> Time:
        """The date column's value, or the `dt=` folder's where the file gives none."""
        day = f"date '{self.folder_day}'" if self.folder_day else "null::date"
        midnight = zones.to_utc(self.home.settings.day_time_zone, f"{day}::timestamp")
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
