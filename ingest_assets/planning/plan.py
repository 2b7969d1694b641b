"""The planner: the fingerprint that each output should have, from the loaded files and the settings.

Nothing here is remembered between runs. An output is stale if what is published has another one.
"""

from bisect import bisect_left
from collections import defaultdict
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from ingest_assets.events.overlap import contested_datasets
from ingest_assets.history.window import window_start
from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.sources import Loaded, Source
from ingest_assets.names import DAILY_ASSETS, EXTRACTS
from ingest_assets.outputs import PARENTS
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import Manifest, fingerprint, names_in, read_manifest

# Raise this when a change to the code gives other outputs: every day is then stale.
LOGIC_VERSION = 1


class Plan:
    """A view of one moment. Make a new one after anything is published."""

    def __init__(self, home: Home, ledger: Ledger | None = None) -> None:
        self.home, self.settings = home, home.settings
        self.ledger = ledger or Ledger(home)
        self.loaded = Loaded(home, self.ledger)
        self.events: dict[date, list[Source]] = defaultdict(list)
        self.rankings: dict[date, list[Source]] = defaultdict(list)
        self.tables: dict[str, list[Source]] = defaultdict(list)
        for source in self.loaded.sources:
            if source.typed.kind == "table":
                self.tables[source.typed.dataset].append(source)
            for day in self.loaded.in_range(source):
                (self.events if source.is_actions else self.rankings)[day].append(source)
        self.event_days = sorted(self.events)
        # Typing a file again may move its rows to any day, so no day is current while that has failed.
        self.untyped_events = [s for s in self.loaded.sources if s.version.failure and s.typed.kind != "table"]
        self._published: dict[str, dict[date, Manifest | None]] = {}

    @cached_property
    def sources_by_key(self) -> dict[str, Source]:
        return {source.typed.key: source for source in self.loaded.sources}

    @cached_property
    def from_sessions(self) -> bool:
        if self.settings.impressions_from == "auto":
            return not self.ledger.fact("impressions_have_loaded")
        return self.settings.impressions_from == "sessions"

    @cached_property
    def expected(self) -> dict[str, dict[date, str]]:
        """Each daily asset's fingerprints, for the days on which it has anything."""
        most = self.settings.past_actions_count
        raw = {day: fingerprint([source.typed.key for source in self.events[day]]) for day in self.event_days}
        clean = {day: fingerprint(self._cleaning(day)) for day in self.event_days}
        content = {day: fingerprint(self._action_content(day)) for day in self.event_days}
        actions = {day: fingerprint(content[day], most) for day in self.event_days}
        if self.from_sessions:
            with_sessions = [d for d in self.event_days if any(s.typed.days[d].has_sessions for s in self.events[d])]
            impressions = {day: content[day] for day in with_sessions}
        else:
            impressions = {day: self._ranking_content(day) for day in sorted(self.rankings)}
        padding = self.settings.zero_actions_padding
        enriched = {
            day: fingerprint(impressions[day], [actions[d] for d in self.window(day)], most, padding)
            for day in self._days_to_enrich(list(impressions))
        }
        inputs = {"raw_events": raw, "clean_events": clean, **dict.fromkeys((*EXTRACTS, "actions"), actions)}
        inputs |= {"impressions": impressions, "enriched_impressions": enriched}
        return {
            asset: {day: fingerprint(LOGIC_VERSION, asset, day, mark) for day, mark in inputs[asset].items()}
            for asset in DAILY_ASSETS
        }

    def _cleaning(self, day: date) -> list[object]:
        policy = self.settings.late_rows
        return [
            (source.typed.key, delivery, (source.watermark, policy) if source.is_late_on(day) else None)
            for source, delivery in zip(self.events[day], _numbered_deliveries(self.events[day]), strict=True)
        ]

    def _action_content(self, day: date) -> list[object]:
        """As little as settles the day's actions and sessions, so that an edit to a long file spares its other days."""
        sources, holding = self.events[day], self.settings.late_rows == "hold"
        contested = contested_datasets(day, sources)
        content = [
            (
                source.typed.days[day].digest,
                source.watermark if holding and source.is_late_on(day) else None,
                (source.typed.key, delivery) if source.typed.dataset in contested else None,
            )
            for source, delivery in zip(sources, _numbered_deliveries(sources), strict=True)
        ]
        return sorted(content, key=str)

    def _ranking_content(self, day: date) -> str:
        sources = self.rankings[day]
        return fingerprint([s.typed.key for s in sources] if len(sources) > 1 else sources[0].typed.days[day].digest)

    def _days_to_enrich(self, days: list[date]) -> list[date]:
        if self.settings.impressions_date:
            return [day for day in days if day == self.settings.impressions_date]
        newest = self.settings.impressions_lookback_days
        return [day for day in days if newest is None or (days[-1] - day).days < newest]

    def window(self, day: date) -> list[date]:
        """The days with events that this day's histories reach."""
        days = self.event_days
        return days[bisect_left(days, window_start(self.settings, day)) : bisect_left(days, day)]

    def published(self, asset: str) -> dict[date, Manifest | None]:
        """Every day that has a folder. None is a folder that is damaged."""
        if asset not in self._published:
            folder, self._published[asset] = self.home.output(asset), {}
            for name in names_in(folder):
                if day := _day_of(name):
                    self._published[asset][day] = read_manifest(f"{folder}/{name}")
        return self._published[asset]

    def current(self, asset: str, day: date) -> Manifest | None:
        manifest = None if self.untyped_events else self.published(asset).get(day)
        return manifest if manifest and manifest.fingerprint == self.expected[asset].get(day) else None

    def facts(self, asset: str, day: date) -> dict[str, Any]:
        """What was measured when the day was built, or nothing while it is stale."""
        manifest = self.current(asset, day)
        return manifest.facts if manifest else {}

    def stale(self, asset: str) -> set[date]:
        return {day for day in self.expected[asset] if not self.current(asset, day)}

    @cached_property
    def stale_days(self) -> set[date]:
        """The days on which some output is missing or out of date."""
        return {day for asset in DAILY_ASSETS for day in self.stale(asset)}

    def stale_inputs(self, asset: str, day: date) -> dict[str, list[date]]:
        """What must be built before this can be."""
        if day not in self.expected[asset] or (asset == "impressions" and not self.from_sessions):
            return {}
        needed = {parent: self.window(day) if parent == "actions" else [day] for parent in PARENTS[asset]}
        stale = {parent: [d for d in days if not self.current(parent, d)] for parent, days in needed.items()}
        return {parent: days for parent, days in stale.items() if days}

    def datasets_behind(self, day: date) -> list[str]:
        """The action datasets that don't reach the day before. With none, the day is complete."""
        return [dataset for dataset, last in self._last_days.items() if last < day - timedelta(days=1)]

    @cached_property
    def _last_days(self) -> dict[str, date]:
        return {dataset: max(days) for dataset, days in sorted(self.loaded.action_days.items())}

    @cached_property
    def months(self) -> dict[str, list[date]]:
        """The days of each month that is over, and so worth rolling up."""
        months: dict[str, list[date]] = defaultdict(list)
        for day in self.event_days:
            months[f"{day:%Y-%m}"].append(day)
        return {month: days for month, days in list(months.items())[:-1] if len(days) > 1}

    def month_fingerprint(self, month: str) -> str:
        return fingerprint([self.expected["actions"][day] for day in self.months[month]])

    def table_fingerprint(self, table: str) -> str:
        return fingerprint(LOGIC_VERSION, [source.typed.key for source in self.tables[table]])

    def current_table(self, table: str) -> Manifest | None:
        if table not in self.tables or any(source.version.failure for source in self.tables[table]):
            return None
        manifest = read_manifest(self.home.tables / table)
        return manifest if manifest and manifest.fingerprint == self.table_fingerprint(table) else None

    @cached_property
    def stale_tables(self) -> list[str]:
        return sorted(table for table in self.tables if not self.current_table(table))


def _day_of(name: str) -> date | None:
    try:
        return date.fromisoformat(name.removeprefix("dt=")) if name.startswith("dt=") else None
    except ValueError:
        return None


def _numbered_deliveries(sources: list[Source]) -> list[int]:
    """Says which sources belong together, without their paths, which a move would change."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(source.delivery, len(numbers)) for source in sources]
