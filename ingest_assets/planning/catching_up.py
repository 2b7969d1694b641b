"""Bringing a home up to date: land, ask the planner, launch, and ask again until nothing is left."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol

from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.records import Attempt
from ingest_assets.integrations import syncing
from ingest_assets.landing.survey import survey
from ingest_assets.names import DAILY_ASSETS
from ingest_assets.phrases import spans
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.runs import RangeRun, needs, next_runs, overwrites
from ingest_assets.reporting.findings import unused_sections
from ingest_assets.reporting.finishing import finish
from ingest_assets.warehouse.home import Home

# The steps that a run tried, each with its error or None.
Steps = dict[str, str | None]


class Launcher(Protocol):
    def land(self) -> Steps: ...
    def change_file(self, verb: str, path: str) -> Steps: ...
    def build_table(self, table: str, force: bool) -> Steps: ...
    def build_days(self, run: RangeRun, force: bool) -> Steps: ...


@dataclass(frozen=True)
class Selection:
    first: date = date.min
    last: date = date.max
    force: bool = False


@dataclass
class Report:
    plan: Plan
    attempts: list[Attempt] = field(default_factory=list)
    built: dict[str, set[date]] = field(default_factory=lambda: defaultdict(set))
    tables: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.errors) or any(attempt.status in ("refused", "failed") for attempt in self.attempts)

    def note(self, steps: Steps) -> Steps:
        self.errors += [line for error in steps.values() if error for line in error.splitlines()]
        return steps


def catch_up(
    home: Home, launcher: Callable[[], Launcher], selection: Selection, change: tuple[str, str] | None = None
) -> Report:
    """`launcher` is called only if there is work. `change` is `reload` or `retract`, and a path."""
    with home.writing():
        ledger = Ledger(home)
        report, attempts_before = Report(Plan(home, ledger)), ledger.last_attempt()
        found = survey(home, ledger)
        report.warnings += found.warnings
        if change:
            report.note(launcher().change_file(*change))
        if change or home.settings.tables or found.has_work:
            report.note(launcher().land())
            report.plan = Plan(home)
            report.attempts = list(report.plan.ledger.attempts(after=attempts_before).values())

        all_days = (selection.first, selection.last) == (date.min, date.max)
        for table in list(report.plan.tables) if selection.force and all_days else report.plan.stale_tables:
            if not any(report.note(launcher().build_table(table, selection.force)).values()):
                report.tables.append(table)
        _build_days(report, launcher, selection)

        report.plan = finish(home, None if report.tables else report.plan)
        report.warnings += unused_sections(report.plan) + syncing.catch_up(report.plan)
        return report


def _build_days(report: Report, launcher: Callable[[], Launcher], selection: Selection) -> None:
    tried: set[tuple[str, date]] = set()
    while True:
        plan = report.plan
        wanted = {
            asset: {
                day
                for day in plan.expected[asset]
                if selection.first <= day <= selection.last
                and (
                    not plan.current(asset, day)
                    or ((selection.force or overwrites(plan.settings, asset)) and (asset, day) not in tried)
                )
            }
            for asset in DAILY_ASSETS
        }
        if not (runs := next_runs(plan, wanted, tried)):
            break
        for run in runs:
            steps = report.note(launcher().build_days(run, selection.force))
            tried |= {(asset, day) for asset in steps if asset in wanted for day in run.days if day in wanted[asset]}
        report.plan = Plan(plan.home)

    for asset, day in tried:
        if plan.current(asset, day):
            report.built[asset].add(day)
    # What failed has said so. This is for selected days that need days which were not selected.
    for asset in DAILY_ASSETS if not report.errors else ():
        if blocked := wanted[asset]:
            inputs: dict[str, list[date]] = defaultdict(list)
            for parent, days in (item for day in blocked for item in plan.stale_inputs(asset, day).items()):
                inputs[parent] += days
            report.errors.append(f"{asset}, {spans(blocked)}: {needs(inputs)}")
