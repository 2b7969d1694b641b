"""Typing a landed file of attributes. Its rows are judged and then let go, since only their changes are kept."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from ingest_assets.core import sql, zones
from ingest_assets.core.clock import EARLIEST, LATEST, ONE_DAY, day_start
from ingest_assets.core.kinds import ATTRIBUTE_KINDS, Role
from ingest_assets.core.paths import export_day
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.errors import Refused
from ingest_assets.events.event_job import EventJob, Reading
from ingest_assets.formats import rejects
from ingest_assets.formats.rejects import Fault
from ingest_assets.formats.values.reader import ValueReader
from ingest_assets.landing.records import Typed
from ingest_assets.storage.partitions import REJECTS

ROWS = "_rows.pq"


@dataclass(frozen=True)
class AttributesJob(EventJob):
    @property
    def role(self) -> Role:
        return ATTRIBUTE_KINDS[self.kind]

    @property
    def export_day(self) -> date | None:
        return None if self.options.static else export_day(self.path)

    def inputs(self) -> tuple[object, ...]:
        settings = self.home.settings
        ids = settings.item_ids if self.role == "item" else settings.customer_ids
        return self.kind, self.export_day, self.from_folders, settings.day_time_zone, ids

    def write(self, connection: Connection, staged: Path) -> Typed:
        typed = self.write_with_rows(connection, staged)
        for file in (file for file in staged.iterdir() if file.name != REJECTS):
            file.unlink()
        return typed

    def write_with_rows(self, connection: Connection, staged: Path) -> Typed:
        """Leaves ROWS, unless the file has none."""
        typed, newest = super().write(connection, staged), None
        if (staged / ROWS).exists():
            latest = f"select max(valid_from) from {sql.parquet([staged / ROWS])} where valid_from > '{EARLIEST}'"
            [(newest,)] = sql.rows(connection, latest)
        customer = self.options.delivered_name("customer_id") if self.role == "customer" else None
        return typed.model_copy(update={"export_day": self.export_day, "newest": newest, "customer_column": customer})

    def write_days(self, connection: Connection, reader: ValueReader, staged: Path, warnings: list[str]) -> str:
        id_cell = self.cells[f"{self.role}_id"]
        no_id = rejects.missing(reader, id_cell, "id", "integer", self.role)
        reading = Reading({"id": self.read_id(reader, id_cell, self.role)}, [no_id], [])
        self._add_time(reader, reading)
        aliases = self.read_kept(reader, reading)
        values = (
            f"{sql.identifier(each.name)} := ({aliases.get(each.kept, 'null')})::{each.type}"
            for each in self.home.settings.attributes
            if each.dataset == self.dataset
        )
        reading.columns["content"] = f"struct_pack({', '.join(values)})"
        self.define_cells(connection, reading)
        sql.write(connection, sql.statement("attributes/type_attributes"), staged / ROWS, source=self.key)
        if absent := [name for name in self.options.keep if name not in aliases]:
            warnings.append(f"has no column {listed(absent)}, which `keep` names, so that is NULL")
        warnings += self.kept_warnings(reader)
        return f"select _line, _rejects from {sql.parquet([staged / ROWS])}"

    def _add_time(self, reader: ValueReader, reading: Reading) -> None:
        settings, cell = self.home.settings, self.cells.get("valid_from")
        of_file = day_start(settings, self.export_day + ONE_DAY) if self.export_day else None
        of_file = EARLIEST if self.options.static else of_file
        if not cell and (not of_file or "valid_from" in self.options.columns):
            raise Refused(
                f"has no column {self.options.delivered_name('valid_from')} to say since when its rows hold, and "
                "today's values on earlier rankings would be a leak; map `valid_from` with `columns`, put the export's "
                "date in its name or a dt= folder as YYYY-MM-DD, or set `static = true` if they have always held",
                kind="columns",
            )
        valid_from, is_time = f"{sql.literal(of_file) if of_file else 'null'}::timestamp", "false"
        if cell:
            time, is_present = reader.time(cell), reader.is_present(cell)
            day_end = zones.day_start(settings.day_time_zone, f"{time.day} + 1")
            own = f"if({time.is_date}, {day_end}, {time.instant})::timestamp"
            valid_from, is_time = f"if({is_present}, {own}, {valid_from})", f"{is_present} and not ({time.is_date})"
            reading.dropping.append(rejects.missing(reader, cell, "valid_from", "time", "valid_from"))
            is_far = f"valid_from not between '{EARLIEST}' and '{LATEST}'"
            reading.dropping.append(Fault(is_far, "'out of range'", sql.literal(cell.name), cell.column))
        reading.columns.update(valid_from=valid_from, is_time=is_time)

    def summaries(self, connection: Connection, typed_rows: str) -> list[dict[str, Any]]:
        return []

    def day(self, reader: ValueReader) -> str:
        """An old row may still hold, so none expires."""
        return "null::date"
