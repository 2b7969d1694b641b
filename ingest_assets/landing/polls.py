"""Polling `[tables.NAME]` inputs: which days to read, and which of those to hand to the loader as files."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.paths import UNDATED, table_day
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.errors import IngestError, first_line
from ingest_assets.formats.delivered import Delivered
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.hashing import md5_of
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Attempt, FileRecord
from ingest_assets.landing.routes import Router
from ingest_assets.sources.databases import origin_of
from ingest_assets.sources.source import Entry

POLL_SECONDS = 300
# A last day that follows a longer gap may be a wrong date, so the days before it go on being refreshed too.
LONGEST_USUAL_GAP, MOST_STRAY_DAYS = timedelta(days=7), 3


class Polled(BaseModel):
    """What the ledger keeps about a table. This is stored state: a new field needs a default."""

    tried_at: float = 0
    origin: str = ""
    # The rest is as of the last read that was landed whole.
    dating: str = ""  # fingerprint of the settings that give each row its day and its text
    read_on: date | None = None
    newest: date | None = None


def _polled(ledger: Ledger, name: str) -> Polled:
    return Polled.model_validate(ledger.fact(f"polled {name}") or {})


def _origins(settings: Settings) -> dict[str, str | None]:
    """None where the address can't be parsed, which reading the table will report."""
    origins: dict[str, str | None] = dict.fromkeys(settings.tables)
    for name, table in settings.tables.items():
        with suppress(IngestError):
            origins[name] = origin_of(table)
    return origins


def due_tables(ledger: Ledger) -> list[str]:
    """The tables that the sensor should read now. No database is asked."""
    return [
        name
        for name, origin in _origins(ledger.home.settings).items()
        if abs(time.time() - (polled := _polled(ledger, name)).tried_at) >= POLL_SECONDS
        or (origin and polled.origin not in ("", origin))
    ]


def days_to_detach(ledger: Ledger) -> dict[str, bool]:
    """The days whose origin the settings no longer name (True), or name again (False)."""
    origins, changes = _origins(ledger.home.settings), {}
    for path, file in ledger.files.items():
        if day := table_day(path):
            origin = origins.get(day[0])
            is_foreign = day[0] not in origins or bool(origin and file.origin and file.origin != origin)
            if is_foreign != file.is_detached and (file.is_detached or file.status != "retracted"):
                changes[path] = is_foreign
    return changes


def detach(ledger: Ledger, changes: Mapping[str, bool]) -> list[Attempt]:
    """Their landed copies stay, since the database may have purged those days by the time that it is named again."""
    files, attempts = [ledger.files[path] for path in changes], []
    for file in files:
        file.is_detached, file.processed_at, file.problem = changes[file.path], now(), None
        for version in file.versions:
            version.retracted = file.is_detached
        if file.is_detached:
            file.status, file.message = "retracted", "no [tables] section names its database and table any more"
            attempts.append(attempt_of(file, "retracted", file.message))
        elif file.versions:
            file.status, file.message, file.md5 = "accepted", "", file.versions[-1].md5
            attempts.append(attempt_of(file, "loaded", "from its landed copy", file.versions[-1].typed))
    forget = [file.path for file in files if not file.versions]
    ledger.save(files, forget, attempts)
    return attempts


class Poll:
    """One read of one table. It changes no loaded day unless the whole read succeeds."""

    def __init__(self, ledger: Ledger, router: Router, name: str) -> None:
        self.home, self.ledger, self.router, self.name = ledger.home, ledger, router, name
        settings = self.home.settings
        self.table, self.today, self.before = settings.tables[name], self.home.today(), _polled(ledger, name)
        dating = self.table.model_dump(include={"table", "kind", "time_format", "time_zone", "null_values", "decimal"})
        clocks = [self.table.columns.get(c) for c in ("event_time", "click_time", "occurred_at", "dt", "order_date")]
        dating |= self.table.model_dump(include={"unnest", "where", "computed"}, exclude_defaults=True)
        clocks += [self.table.columns["shown_at"]] if "shown_at" in self.table.columns else []
        self.dating = fingerprint(dating, clocks, settings.day_time_zone)
        self.origin = _origins(settings)[name] or ""
        self.entries: dict[str, Entry] = {}
        self.failures: list[Attempt] = []

    @property
    def files(self) -> dict[str, FileRecord]:
        """The records of the days that were read from this origin, by day."""
        days = ((table_day(path), file) for path, file in self.ledger.files.items())
        return {day[1]: file for day, file in days if day and day[0] == self.name and file.origin in ("", self.origin)}

    def read(self, connection: Connection, reload: Collection[str]) -> None:
        """Leaves the new and changed days in `entries`, or the reason why not in `failures`."""
        from duckdb import InterruptException

        from ingest_assets.sources.table import Table

        source = Table(self.home, connection, self.name, self.router.kind(self.name), self._settled(reload), self.files)
        try:
            days = source.list().entries
        except InterruptException:
            raise
        except Exception as error:  # whatever a database does, the other sources are still read
            message = f"{first_line(error)}; the days loaded from [tables.{self.name}] stay as they are"
            self.failures = [attempt_of(FileRecord(path=self.name, found=0), "failed", message)]
            self.ledger.save(attempts=self.failures)
            return
        self.entries = {entry.path: entry for entry in days if self._needs_loading(entry, entry.path in reload)}
        changed = [file for file in self.files.values() if file.origin != self.origin]
        if new := self.entries.keys() - self.ledger.files.keys():
            # A table's days never overlap, so they are found by a scan with no watermark to be late for.
            scan = self.ledger.begin_scan({})
            changed += [FileRecord(path=path, found=scan, since=scan) for path in new]
        for file in changed:
            file.origin = self.origin
        self.ledger.save(changed)

    def record(self, attempts: list[Attempt]) -> None:
        """Moves the days to refresh forward, unless some of what was read has still to be landed."""
        polled = self.before.model_copy(update={"tried_at": time.time(), "origin": self.origin})
        if not self.failures and not any(a.status == "failed" and a.path in self.entries for a in attempts):
            polled.dating, polled.read_on = self.dating, self.today
            polled.newest = max((day for day in self._days() if day <= self.today), default=date.min)
        self.ledger.set_fact(f"polled {self.name}", polled.model_dump(mode="json", exclude_none=True))

    def _days(self) -> dict[date, FileRecord]:
        return {date.fromisoformat(day): file for day, file in self.files.items() if len(day) == 10 and day != UNDATED}

    def _settled(self, reload: Collection[str]) -> list[date]:
        """The days that are not read again: they were over when last read, and lie before those to refresh."""
        # A rebuilt ledger has no dating. Reading every day again would drop those that the database has purged.
        if self.before.dating not in ("", self.dating):
            return []
        days, reached = self._days(), self.before.newest or self.today
        past = sorted(d for d, f in days.items() if d <= reached and f.versions and f.versions[-1].landed.rows)
        newest, refreshed = _newest_days(past), timedelta(days=self.table.refresh_days)
        return [
            day
            for day, file in days.items()
            if day < (self.before.read_on or (file.processed_at or datetime.min).date())
            and newest
            and day <= newest[-1]
            and not any(timedelta(0) <= last - day < refreshed for last in newest)
            and self._is_landed(file)
            and file.path not in reload
        ]

    def _is_landed(self, file: FileRecord) -> bool:
        if file.status != "accepted":
            return file.status == "retracted"
        return (self.home.landed / file.versions[-1].copy_name).exists()

    def _needs_loading(self, entry: Entry, reload: bool) -> bool:
        file = self.ledger.files.get(entry.path)
        if not file or file.md5 != md5_of(Delivered(Path(entry.location))):
            return True
        if file.status == "accepted":
            return not self._is_landed(file)
        if file.status == "retracted":
            return file.is_detached
        return reload or file.context != self.router.route(entry.path).context


def _newest_days(days: list[date]) -> list[date]:
    """The days from which `refresh_days` counts back: the last, and those before it while it stands alone."""
    first = len(days) - 1
    while first > max(len(days) - 1 - MOST_STRAY_DAYS, 0) and days[first] - days[first - 1] > LONGEST_USUAL_GAP:
        first -= 1
    return days[max(first, 0) :]
