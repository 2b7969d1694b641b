"""Typing a landed file of events, clicks, carts or orders."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from ingest_assets.core import sql
from ingest_assets.core.columns import name_key
from ingest_assets.core.kinds import KINDS
from ingest_assets.core.sql import Connection
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values import PlainReader, Time, ValueReader
from ingest_assets.storage.publishing import DAY_FILE, parts


@dataclass(frozen=True)
class ActionsJob(EventJob):
    def summary_step(self) -> str:
        return "events/summarise_events"

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path) -> str:
        words = [cell for role, cell in self.cells.items() if role == "event_type"]
        plain = PlainReader(connection, "usable_rows", self.options, self.home.settings.day_time_zone, words)
        reading = self._reading(plain)
        if plain.is_proven():
            self._write_rows(connection, reading, staged, self._only_day(connection, plain))
        else:
            self._write_rows(connection, self._reading(reader), staged, None)
        pieces = parts(staged)
        # Rows without a day have a folder of their own. They are kept only as rejects.
        for dayless in list(staged.glob("dt=[!0-9]*")):
            moved = parts(dayless.rename(self.home.stage() / "dayless"))
            pieces = [*parts(staged), *moved]
        return f"select _line, _rejects from {sql.parquet(pieces)}"

    def _write_rows(self, connection: Connection, reading: Reading, staged: Path, only_day: date | None) -> None:
        # As enums, which DuckDB writes as text without looking at every row.
        labels = {"source": self.key, "dataset_name": self.dataset}
        reading.columns.update({name: f"{sql.literal(v)}::enum({sql.literal(v)})" for name, v in labels.items()})
        self.define_cells(connection, reading)
        step, options = sql.statement("events/type_events"), sql.FEW_DICTIONARIES
        if only_day:
            (target := staged / f"dt={only_day}" / DAY_FILE).parent.mkdir()
            sql.write(connection, f"select * exclude (dt) from ({step})", target, f"{options}, {sql.ANY_ORDER}")
        else:
            sql.write(connection, step, staged, f"{options}, partition_by (dt)")

    def _only_day(self, connection: Connection, plain: PlainReader) -> date | None:
        """The day of all the rows, if they have one. Writing them is then quicker than splitting them."""
        cell = self.cells.get("event_time")
        if not (cell and cell in plain.proofs and self.landed.first_line and self.landed.rows):
            return None
        days = ", ".join(f"{end}(try_cast({cell.column} as timestamp))::date" for end in ("min", "max"))
        [(first, last, rows)] = sql.rows(connection, f"select {days}, count({cell.column}) from landed_rows")
        return first if first == last and rows == self.landed.rows else None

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
        keys = [name_key(name) for name in self.landed.columns]
        names = [
            key if keys.count(key) == 1 else name.lower() for key, name in zip(keys, self.landed.columns, strict=True)
        ]
        others = sorted((name, index) for index, name in enumerate(names) if index not in placed)
        values = [f"{sql.literal(name + '=')} || lower({reader.text(self.cell(i))})" for name, i in others]
        return f"nullif(concat_ws(chr(31), {', '.join(values)}), '')" if values else "null::varchar"
