"""Polling `[tables.NAME]` inputs: which days to read, and which of those to hand to the loader as files."""

import hashlib
import time
from collections.abc import Collection
from datetime import date, timedelta
from pathlib import Path

import duckdb
from pydantic import BaseModel

from ingest_assets.errors import IngestError, first_line
from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.records import Attempt, FileRecord
from ingest_assets.intake.routing import Router, table_day, table_path
from ingest_assets.intake.scanning import Entry, stat_of
from ingest_assets.integrations.warehouse_tables_days import UNDATED, DayReader
from ingest_assets.landing.attempts import attempt_of
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import fingerprint
from ingest_assets.warehouse.sql import Connection

POLL_SECONDS = 300


class Polled(BaseModel):
    """What the ledger keeps about a table. This is stored state: a new field needs a default."""

    tried_at: float = 0
    # The rest is as of the last read that was landed whole.
    dating: str = ""  # fingerprint of the settings that give each row its day and its text
    read_on: date = date.min
    newest: date = date.min


def _polled(ledger: Ledger, name: str) -> Polled:
    return Polled.model_validate(ledger.fact(f"polled {name}") or {})


def due_tables(home: Home, ledger: Ledger) -> list[str]:
    """The tables that the sensor should read now. No database is asked."""
    return [name for name in home.settings.tables if abs(time.time() - _polled(ledger, name).tried_at) >= POLL_SECONDS]


class Poll:
    """One read of one table. It changes no loaded day unless the whole read succeeds."""

    def __init__(self, home: Home, ledger: Ledger, router: Router, name: str) -> None:
        self.home, self.ledger, self.router, self.name = home, ledger, router, name
        self.table, self.today, self.before = home.settings.tables[name], home.today(), _polled(ledger, name)
        dating = self.table.model_dump(include={"table", "kind", "time_format", "time_zone", "null_values", "decimal"})
        clocks = [self.table.columns.get(c) for c in ("event_time", "click_time", "occurred_at", "dt", "order_date")]
        self.dating = fingerprint(dating, clocks, home.settings.day_time_zone)
        self.entries: dict[str, Entry] = {}
        self.failures: list[Attempt] = []

    @property
    def files(self) -> dict[str, FileRecord]:
        """The table's records in the ledger, by day."""
        days = ((table_day(path), file) for path, file in self.ledger.files.items())
        return {day[1]: file for day, file in days if day and day[0] == self.name}

    def read(self, connection: Connection, reload: Collection[str]) -> None:
        """Leaves the new and changed days in `entries`, or the reason why not in `failures`."""
        reader = DayReader(self.home, connection, self.router.kind(self.name), self.table)
        try:
            days = {table_path(self.name, day): copy for day, copy in reader.read(self._settled(reload), self.files)}
        except (IngestError, OSError, MemoryError, duckdb.Error) as error:
            message = f"{first_line(error)}; the days loaded from [tables.{self.name}] stay as they are"
            self.failures = [attempt_of(FileRecord(path=self.name, found=0), "failed", message)]
            self.ledger.save(attempts=self.failures)
            return
        self.entries = {
            path: Entry(path, str(copy), None, stat_of(str(copy)))
            for path, copy in days.items()
            if self._needs_loading(path, copy, path in reload)
        }
        if new := self.entries.keys() - self.ledger.files.keys():
            # A table's days never overlap, so they are found by a scan with no watermark to be late for.
            scan = self.ledger.begin_scan({})
            self.ledger.save([FileRecord(path=path, found=scan, since=scan) for path in new])

    def record(self, attempts: list[Attempt]) -> None:
        """Moves the days to refresh forward, unless some of what was read has still to be landed."""
        polled = self.before.model_copy(update={"tried_at": time.time()})
        if not self.failures and not any(a.status == "failed" and a.path in self.entries for a in attempts):
            polled.dating, polled.read_on = self.dating, self.today
            polled.newest = max(self._past_days(), default=date.min)
        self.ledger.set_fact(f"polled {self.name}", polled.model_dump(mode="json"))

    def _past_days(self) -> dict[date, FileRecord]:
        days = {date.fromisoformat(d): file for d, file in self.files.items() if len(d) == 10 and d != UNDATED}
        return {day: file for day, file in days.items() if day <= self.today}

    def _settled(self, reload: Collection[str]) -> list[date]:
        """The days that are not read again: they were over when last read, and lie before those to refresh."""
        if self.before.dating != self.dating:
            return []
        return [
            day
            for day, file in self._past_days().items()
            if day < self.before.read_on
            and self.before.newest - day >= timedelta(days=self.table.refresh_days)
            and file.status in ("accepted", "retracted")
            and file.path not in reload
        ]

    def _needs_loading(self, path: str, copy: Path, reload: bool) -> bool:
        file = self.ledger.files.get(path)
        with copy.open("rb") as stream:
            md5 = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
        if not file or file.md5 != md5:
            return True
        if file.status == "accepted":
            return not any(v.md5 == md5 and (self.home.landed / v.copy_name).exists() for v in file.versions)
        return file.status != "retracted" and (reload or file.context != self.router.route(path).context)
