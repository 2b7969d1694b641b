"""Building an asset's days: stage each, check it, and publish it under the planner's fingerprint."""

import logging
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from ingest_assets.errors import IngestError
from ingest_assets.events import cleaning, impressions
from ingest_assets.history import extracts
from ingest_assets.intake.sources import Source
from ingest_assets.landing.operations import retype
from ingest_assets.names import EXTRACTS
from ingest_assets.phrases import counted, spans
from ingest_assets.planning.histories import enrich, update_rollups
from ingest_assets.planning.plan import Plan
from ingest_assets.planning.runs import needs
from ingest_assets.tables.assembly import assemble
from ingest_assets.warehouse.engine import BYTES_FOR_A_ROW, Engine, Unit, side_by_side
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.progress import Progress
from ingest_assets.warehouse.publishing import Manifest, publish, withdraw
from ingest_assets.warehouse.staged import Staged, attempt

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """What became of the days asked for. A day with no data is in none of these."""

    current: dict[date, Manifest] = field(default_factory=dict)
    built: list[date] = field(default_factory=list)
    violations: dict[date, str] = field(default_factory=dict)  # of the blocking check
    errors: dict[date, str] = field(default_factory=dict)

    def problems(self, asset: str) -> list[str]:
        days_by_problem: dict[str, list[date]] = {}
        for day, problem in sorted({**self.violations, **self.errors}.items()):
            days_by_problem.setdefault(problem, []).append(day)
        return [f"{asset}, {spans(days)}: {problem}" for problem, days in days_by_problem.items()]


def build(home: Home, engine: Engine, asset: str, days: Collection[date], overwrite: bool = False) -> Outcome:
    with home.writing():
        started, plan, outcome = time.monotonic(), _plan(home, engine), Outcome()
        _require_typed(plan.untyped_events)
        ready = []
        for day in sorted(days):
            if day not in plan.expected[asset]:
                withdraw(home, home.partition(asset, day))
            elif (manifest := plan.current(asset, day)) and not overwrite:
                outcome.current[day] = manifest
            elif stale := plan.stale_inputs(asset, day):
                outcome.errors[day] = needs(stale)
            else:
                ready.append(day)

        for day, staged in _stage(plan, engine, asset, ready):
            if isinstance(staged, str):
                outcome.errors[day] = staged
            elif staged.violation:
                outcome.violations[day] = staged.violation
                # Where a forced rebuild fails its check, what is published can't be trusted either.
                withdraw(home, home.partition(asset, day))
            else:
                target, inputs = home.partition(asset, day), plan.expected[asset][day]
                outcome.current[day] = publish(home, staged.folder, target, inputs, staged.rows, **staged.facts)
                outcome.built.append(day)
        if asset == "actions" and outcome.built:
            update_rollups(Plan(home, plan.ledger), engine, plan.months)
        if outcome.built:
            log.info("%s: %s in %.1f s", asset, counted(len(outcome.built), "day"), time.monotonic() - started)
        return outcome


def build_table(home: Home, engine: Engine, table: str, overwrite: bool = False) -> Manifest:
    with home.writing():
        plan = _plan(home, engine)
        if table not in plan.tables:
            raise IngestError(f"{table}: no loaded file belongs to this table; see `ingest-assets status`")
        _require_typed(plan.tables[table])
        if (manifest := plan.current_table(table)) and not overwrite:
            return manifest
        staged = assemble(home, plan.tables[table], engine.connection)
        inputs = plan.table_fingerprint(table)
        return publish(home, staged.folder, home.tables / table, inputs, staged.rows, **staged.facts)


def _plan(home: Home, engine: Engine) -> Plan:
    # A single asset may be launched from the UI after the settings changed or the warehouse was deleted.
    retype(home, engine)
    return Plan(home)


def _require_typed(sources: list[Source]) -> None:
    if source := next((source for source in sources if source.version.failure), None):
        raise IngestError(
            f"{source.path}: can't be typed again: {source.version.failure}; mend that, or `retract` the file"
        )


def _stage(plan: Plan, engine: Engine, asset: str, days: list[date]) -> Iterator[tuple[date, Staged | str]]:
    if asset == "enriched_impressions":
        yield from enrich(plan, engine, days)
        return
    units = [partial(attempt, _unit(plan, asset, day)) for day in days]
    rows = [
        sum(s.typed.days[day].rows for s in (*plan.events.get(day, ()), *plan.rankings.get(day, ()))) for day in days
    ]
    at_once = side_by_side(plan.settings, max(rows, default=0) * BYTES_FOR_A_ROW)
    with Progress(asset, len(days), "days") as progress:
        for day, staged in zip(days, engine.map(units, at_once), strict=True):
            yield day, staged
            progress.advance()


def _unit(plan: Plan, asset: str, day: date) -> Unit[Staged]:
    home = plan.home
    if asset == "raw_events":
        return partial(cleaning.count_raw_day, home, day, plan.events[day])
    if asset == "clean_events":
        raw = plan.current("raw_events", day)
        assert raw
        return partial(cleaning.clean_day, home, day, plan.events[day], raw.rows)
    if asset in EXTRACTS:
        return partial(extracts.extract_day, home, asset, day)
    if asset == "actions":
        return partial(extracts.union_day, home, day)
    if plan.from_sessions:
        return partial(impressions.from_sessions, home, day)
    return partial(impressions.from_files, home, day, plan.rankings[day])
