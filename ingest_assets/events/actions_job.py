"""Typing a landed file of events, clicks, carts or orders."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ingest_assets.core import ids, sql
from ingest_assets.core.columns import name_key
from ingest_assets.core.kinds import KINDS
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.events.text_ids import Role, id_text, write_keys
from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values import PlainReader, Time, ValueReader
from ingest_assets.storage.publishing import DAY_FILE, parts

# The row numbers that pandas, R and Spark write. Each export numbers its rows anew, so they tell no rows apart.
_INDEX = re.compile(r"__index_level_\d+__|Unnamed: \d+(\.\d+)?|level_0|\.\.\.1|__null_dask_index__")


@dataclass(frozen=True)
class ActionsJob(EventJob):
    def summaries(self, connection: Connection, typed_rows: str) -> list[dict[str, Any]]:
        fields = "".join(
            f", {sql.identifier(name)}" for name in self.home.settings.history_fields if name != "action_time"
        )
        # The digest XORs this with a like hash of the row. Without the 1, the two could be equal and cancel.
        field_hash = f"hash(hash(1, event_time, event_type, product_id, user_id{fields}))" if fields else "0::ubigint"
        sql.define(connection, typed_rows=f"select *, {field_hash} as _field_hash from ({typed_rows})")
        return sql.records(connection, sql.statement("events/summarise_events"))

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path, warnings: list[str]) -> str:
        words = [cell for role, cell in self.cells.items() if role == "event_type"]
        plain = PlainReader(connection, "usable_rows", self.options, self.home.settings.day_time_zone, words)
        reading = self._reading(plain)
        only_day = self._only_day(connection, plain) if (is_plain := plain.is_proven()) else None
        reading = reading if is_plain else self._reading(reader)
        aliases = self.read_kept(reader, reading)
        kept = {c.name: aliases.get(c.name, f"null::{c.type}") for c in self.home.settings.kept_columns(False)}
        fields = "".join(f", {sql.identifier(name)} := {value}" for name, value in kept.items())
        reading.columns["more_columns"] = f"struct_pack(_row := _row{fields})"
        self._write_rows(connection, reading, staged, only_day)
        warnings += self._warnings(connection, reader)

        # Rows without a day have a folder of their own. They are kept only as rejects.
        dayless = [folder.rename(self.home.stage() / "dayless") for folder in list(staged.glob("dt=[!0-9]*"))]
        for role in self.text_ids if parts(staged) else ():
            self._write_keys(connection, reader, staged, role, has_dropped_rows=bool(dayless))
        return f"select _line, _rejects from {sql.parquet(part for each in (staged, *dayless) for part in parts(each))}"

    def _write_keys(
        self, connection: Connection, reader: ValueReader, staged: Path, role: Role, has_dropped_rows: bool
    ) -> None:
        column = "user_id" if role == "customer" else "product_id"
        cell = self.cells[column]
        distinct = f"select distinct {cell.column} from usable_rows"
        texts = f"select {id_text(reader, cell, self.options)} as source_id from ({distinct})"
        if has_dropped_rows:
            kept = f"select {column} from {sql.parquet(parts(staged))}"
            texts = f"select * from ({texts}) where {ids.id_key_sql('source_id')} in ({kept})"
        write_keys(connection, texts, staged, role)

    def _warnings(self, connection: Connection, reader: ValueReader) -> list[str]:
        absent = [name for name in self.options.keep if name not in self.kept_cells]
        warnings = [f"has no column {listed(absent)}, which `keep` names, so that is NULL"] if absent else []
        if (price := self.cells.get("price")) and price.type == "VARCHAR" and not self.options.decimal:
            # The first few dotted prices nearly always settle it, which spares a scan of them all.
            dotted = f"select {price.column} as text from usable_rows where contains(text, '.') limit 100"
            [(are_doubtful,)] = sql.rows(
                connection, rf"select bool_and(regexp_matches(text, '\.\d{{3}}\s*$')) from ({dotted})"
            )
            if are_doubtful and reader.assumes_point(price):
                warnings.append(
                    f"every dot in {price.name} has three digits after it, and was read as a decimal mark; "
                    'set `decimal` = "." to confirm that, or "," if it marks thousands'
                )
        return warnings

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
        if not (cell and cell in plain.proofs and self.landed.rows):
            return None
        days = ", ".join(f"{end}(try_cast({cell.column} as timestamp))::date" for end in ("min", "max"))
        [(first, last, rows)] = sql.rows(connection, f"select {days}, count({cell.column}) from usable_rows")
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
            "product_id": self.read_id(reader, cells["product_id"], "item"),
            "user_id": self.read_id(reader, cells["user_id"], "customer"),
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
        placed |= {
            at for at, name in enumerate(self.landed.columns) if _INDEX.fullmatch(name) or (not at and name == "index")
        }
        keys = [name_key(name) for name in self.landed.columns]
        names = [
            key if keys.count(key) == 1 else name.lower() for key, name in zip(keys, self.landed.columns, strict=True)
        ]
        others = sorted((name, index) for index, name in enumerate(names) if index not in placed)
        values = [f"{sql.literal(name + '=')} || lower({reader.text(self.cell(i))})" for name, i in others]
        return f"nullif(concat_ws(chr(31), {', '.join(values)}), '')" if values else "null::varchar"
