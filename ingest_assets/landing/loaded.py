"""The loaded files: what every output is a function of."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property

from ingest_assets.core.clock import EARLIEST, LATEST, ONE_DAY, day_start
from ingest_assets.core.paths import dated_folder, folder_of, folder_values
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import DayRows, Typed, Version


@dataclass(frozen=True)
class LoadedFile:
    """One loaded content, under the path that stands for it."""

    path: str
    version: Version
    typed: Typed
    watermark: datetime | None  # rows at or before it are late
    is_superseded: bool  # by a later version, which on_change = "append" keeps beside it

    @property
    def delivery(self) -> str:
        """Equal rows are real repeats within one delivery, and overlap between two."""
        if self.version.part:
            return self.path.removesuffix(self.version.part)
        if not (dated := dated_folder(folder_of(self.path))):
            return self.typed.key
        return f"{dated[0]}/{self.version.arrival}" if self.is_superseded else dated[0]

    @property
    def is_actions(self) -> bool:
        return self.typed.is_actions

    @property
    def has_rows(self) -> bool:
        return bool(self.typed.rows or self.typed.dropped or self.typed.filtered)

    @property
    def only_day(self) -> date | None:
        """The day of all its rows, if they have just one."""
        return next(iter(self.typed.days)) if len(self.typed.days) == 1 and not self.typed.dropped else None

    def is_late_on(self, day: date) -> bool:
        return self.is_actions and self.watermark is not None and self.typed.days[day].first <= self.watermark


def content_key(path: str, version: Version, typed: Typed | None = None) -> tuple[object, ...]:
    """Paths that agree in this are duplicates. Two files of one Delta table never are."""
    typed, folders = typed or version.typed, tuple(sorted(folder_values(path).items()))
    return typed and (typed.kind == "table", typed.dataset, typed.export_day), folders, version.md5, version.part


class Loaded:
    """The loaded files in order of arrival and path, and those of each day and README table."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.settings, self.today = ledger, ledger.home.settings, ledger.home.today()
        self.first_day = max(self.settings.first_day, ledger.erasures.expired_before or date.min)
        holders = [(file, version) for file in ledger.files.values() for version in file.versions if version.is_in]
        self.by_content: dict[tuple[object, ...], LoadedFile] = {}
        for file, version in sorted(holders, key=lambda holder: holder[0].precedence(holder[1])):
            for typed in version.all_typed:
                if (content := content_key(file.path, version, typed)) not in self.by_content:
                    watermark = ledger.watermarks[version.found].get(typed.dataset)
                    is_superseded = version is not file.versions[-1]
                    self.by_content[content] = LoadedFile(file.path, version, typed, watermark, is_superseded)
        self.files = sorted(self.by_content.values(), key=lambda s: (s.version.arrival, s.path))
        self.by_key = {file.typed.key: file for file in self.files}

        self.events: dict[date, list[LoadedFile]] = {}
        self.rankings: dict[date, list[LoadedFile]] = {}
        self.tables: dict[str, list[LoadedFile]] = {}
        for loaded in self.files:
            if loaded.typed.kind == "table":
                self.tables.setdefault(loaded.typed.dataset, []).append(loaded)
            for day in self.in_range(loaded):
                (self.events if loaded.is_actions else self.rankings).setdefault(day, []).append(loaded)
        self.event_days = sorted(self.events)

    @cached_property
    def from_sessions(self) -> bool:
        """Whether rankings are derived from sessions, rather than read from impressions files."""
        if self.settings.impressions_from == "auto":
            return not self.ledger.fact("impressions_have_loaded")
        return self.settings.impressions_from == "sessions"

    @property
    def has_is_order(self) -> bool:
        """Whether every ranking says which items were ordered."""
        return self.from_sessions or not any(file.typed.lacks_is_order for file in self.files)

    @property
    def first_loaded_day(self) -> date | None:
        return min((*self.events, *self.rankings), default=None)

    @cached_property
    def last_expired_day(self) -> date | None:
        """Of the events that were deleted, or are about to be. No history may reach back to it."""
        erasures = self.ledger.erasures
        days = [erasures.last_expired_day] if erasures.last_expired_day else []
        if before := erasures.expired_before:
            days += [day for file in self.files if file.is_actions for day in file.typed.days if day < before]
            # The list doesn't know of a file that was retracted when its rows expired.
            days += [day for file in self.files if file.is_actions and (day := file.version.landed.removed.last_day)]
        return max((day for day in days if day >= self.settings.first_day), default=None)

    def in_range(self, file: LoadedFile) -> dict[date, DayRows]:
        """The file's days from first_day to today."""
        first, last = self.first_day, self.today
        return {day: rows for day, rows in file.typed.days.items() if first <= day <= last}

    def loaded_days(self, file: LoadedFile) -> dict[date, DayRows]:
        """The days in range, without those that `hold` keeps out whole."""
        held_until = file.watermark if file.is_actions and self.settings.late_rows == "hold" else None
        return {d: rows for d, rows in self.in_range(file).items() if not held_until or rows.last > held_until}

    @cached_property
    def watermarks(self) -> dict[str, datetime]:
        newest: dict[str, datetime] = {}
        for file in self.files:
            times = [self._newest(file, day, rows) for day, rows in self.loaded_days(file).items()]
            for time in filter(None, (*times, file.typed.newest)):
                newest[file.typed.dataset] = max(time, newest.get(file.typed.dataset, time))
        return dict(sorted(newest.items()))

    def _newest(self, file: LoadedFile, day: date, rows: DayRows) -> datetime:
        """A stray `shown_at` says nothing of the days after its ranking's."""
        if file.is_actions:
            return rows.last
        start = day_start(self.settings, day)
        return min(max(rows.last_shown or start, start), day_start(self.settings, day + ONE_DAY))

    def has_ended(self, dataset: str) -> bool:
        return (self.settings.section_of(dataset).ends or date.max) < self.today

    def known_until(self, datasets: Collection[str]) -> datetime:
        """Up to when all of these datasets with rows have delivered."""
        marks = (self.watermarks[dataset] for dataset in datasets if not self.has_ended(dataset))
        return min(marks, default=LATEST if datasets else EARLIEST)

    @property
    def loaded_until(self) -> datetime | None:
        """The oldest watermark of actions."""
        newest = max((self.watermarks[dataset] for dataset in self.action_days), default=None)
        return newest and min(self.known_until(self.action_days), newest)

    @cached_property
    def action_days(self) -> dict[str, set[date]]:
        """The days on which each action dataset has rows."""
        days: dict[str, set[date]] = {}
        for file in self.files:
            if file.is_actions and (loaded := self.loaded_days(file)):
                days.setdefault(file.typed.dataset, set()).update(loaded)
        return days

    def datasets_behind(self, day: date) -> list[str]:
        """The action datasets that don't reach the last day of its histories. With none, the day is complete."""
        needed = day if self.settings.cutoff == "ranking" else day - timedelta(days=1)
        return [dataset for dataset, last in self._last_days.items() if last < needed]

    @cached_property
    def _last_days(self) -> dict[str, date]:
        return {dataset: max(days) for dataset, days in sorted(self.action_days.items()) if not self.has_ended(dataset)}
