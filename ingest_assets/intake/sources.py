"""The loaded files: what every output is a function of."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.records import DayRows, Typed, Version
from ingest_assets.intake.routing import dated_folder, folder_day
from ingest_assets.intake.scanning import folder_of
from ingest_assets.warehouse.home import Home


@dataclass(frozen=True)
class Source:
    """One loaded content, under the path that stands for it."""

    path: str
    version: Version
    typed: Typed
    watermark: datetime | None  # rows at or before it are late
    is_superseded: bool  # by a later version, which on_change = "append" keeps beside it

    @property
    def delivery(self) -> str:
        """Equal rows are real repeats within one delivery, and overlap between two."""
        if not (dated := dated_folder(folder_of(self.path))):
            return self.typed.key
        return f"{dated[0]}/{self.version.arrival}" if self.is_superseded else dated[0]

    @property
    def is_actions(self) -> bool:
        return self.typed.kind not in ("impressions", "table")

    def is_late_on(self, day: date) -> bool:
        return self.is_actions and self.watermark is not None and self.typed.days[day].first <= self.watermark


def content_key(path: str, version: Version) -> tuple[object, ...]:
    """Paths that agree in this are duplicates."""
    typed = version.typed
    return typed and (typed.kind == "table", typed.dataset), folder_day(path), version.md5


class Loaded:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self.settings, self.today = home.settings, home.today()
        holders = [(file, version) for file in ledger.files.values() for version in file.versions if version.is_in]
        self.by_content: dict[tuple[object, ...], Source] = {}
        for file, version in sorted(holders, key=lambda holder: holder[0].precedence(holder[1])):
            if version.typed and (content := content_key(file.path, version)) not in self.by_content:
                watermark = ledger.watermarks[version.found].get(version.typed.dataset)
                is_superseded = version is not file.versions[-1]
                self.by_content[content] = Source(file.path, version, version.typed, watermark, is_superseded)
        self.sources = sorted(self.by_content.values(), key=lambda s: (s.version.arrival, s.path))

    def in_range(self, source: Source) -> dict[date, DayRows]:
        first, last = self.settings.first_day, self.today
        return {day: rows for day, rows in source.typed.days.items() if first <= day <= last}

    def loaded_days(self, source: Source) -> dict[date, DayRows]:
        """The days in range, without those that `hold` keeps out whole."""
        held_until = source.watermark if source.is_actions and self.settings.late_rows == "hold" else None
        return {d: rows for d, rows in self.in_range(source).items() if not held_until or rows.last > held_until}

    @cached_property
    def watermarks(self) -> dict[str, datetime]:
        newest: dict[str, datetime] = {}
        for source in self.sources:
            for rows in self.loaded_days(source).values():
                newest[source.typed.dataset] = max(rows.last, newest.get(source.typed.dataset, rows.last))
        return dict(sorted(newest.items()))

    @cached_property
    def action_days(self) -> dict[str, set[date]]:
        """The days on which each action dataset has rows."""
        days: dict[str, set[date]] = {}
        for source in self.sources:
            if source.is_actions and (loaded := self.loaded_days(source)):
                days.setdefault(source.typed.dataset, set()).update(loaded)
        return days
