"""`clean_events`: each event once, under the watermark rules."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from typing import Any, ClassVar

from ingest_assets.core.columns import DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Unit
from ingest_assets.events import cleaning
from ingest_assets.events.id_keys import ID_KEYS
from ingest_assets.events.overlap import contested_datasets, keyed_files
from ingest_assets.events.raw_events import DATASET, EVENT, RAW_EVENTS
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.planning.checks import BlockingCheck, Finding, warning_check
from ingest_assets.planning.output import DailyOutput, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged


@warning_check
def files_do_not_overlap(plan: Plan) -> list[Finding]:
    """No event is in more than one file."""
    findings = []
    for outcome, effect in (("repeated", "loaded once"), ("same_date", "kept, as they have a date but no time")):
        for file, count, days in _counted_by_file(plan, outcome):
            others = {
                other.path
                for day in days
                for other in plan.loaded.events[day]
                if other.typed.key in _last_measured(plan, day)["overlapping"]
                and other.typed.dataset == file.typed.dataset
            }
            partners = listed(sorted(others - {file.path})) or "its earlier version"
            message = f"{file.path} shares {counted(count, 'row')} with {partners} on {spans(days)}"
            findings.append(Finding(f"{message}: {effect}", sorted(others), days, count))
    return findings


@warning_check
def no_rows_behind_watermark(plan: Plan) -> list[Finding]:
    """No row is at or before the watermark that stood when its file arrived."""
    effect = "loaded, and those days restated"
    if plan.settings.late_rows == "hold":
        effect = 'held, and listed in `rejects`; late_rows = "restate" loads them'
    findings = []
    for file, count, days in _counted_by_file(plan, "late"):
        late = f"{counted(count, 'late row')} on {spans(days)} (watermark {file.watermark})"
        findings.append(Finding(f"{file.path} has {late}: {effect}", [file.path], days, count))
    return findings


@warning_check
def rows_have_customers(plan: Plan) -> list[Finding]:
    """No row is an anonymous visitor's. Those reach no history or ranking."""
    datasets: dict[str, list[LoadedFile]] = defaultdict(list)
    for file in plan.loaded.files:
        datasets[file.typed.dataset].append(file)
    findings = []
    for dataset, files in sorted(datasets.items()):
        if anonymous := sum(file.typed.anonymous for file in files):
            rows = sum(file.typed.rows + file.typed.dropped for file in files)
            message = f"{dataset}: {anonymous:,} of {rows:,} rows ({anonymous / rows:.1%}) have no customer"
            paths = [file.path for file in files if file.typed.anonymous]
            findings.append(
                Finding(f"{message}, and are listed in `rejects`; `where` can leave them out", paths, rows=anonymous)
            )
    return findings


class CleanEvents(DailyOutput):
    name = "clean_events"
    description = "One row per event: trimmed, typed, and loaded once however many files hold it."
    group = "events"
    blocking_check = BlockingCheck("rows_are_accounted_for", "Every raw row of a day is clean, repeated or held.")
    shapes_the_plan = True
    warning_checks = (files_do_not_overlap, no_rows_behind_watermark, rows_have_customers)
    left_out: ClassVar = {
        "repeated": "in another file too",
        "outdated": "whose unique_key another row has",
        "held": "late and held",
    }

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (*EVENT, DATASET, DT, *settings.kept_columns(of_rankings=False))

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (RAW_EVENTS,)

    def caches(self, settings: Settings) -> Sequence[Output[Any]]:
        return (ID_KEYS,) if ID_KEYS.exists(settings) else ()

    def inputs(self, plan: Plan) -> dict[date, str]:
        def of_day(day: date) -> list[object]:
            return [
                (file.typed.key, delivery, (file.watermark, plan.settings.late_rows) if file.is_late_on(day) else None)
                for file, delivery in with_deliveries(plan.loaded.events[day])
            ]

        return {day: fingerprint(of_day(day), *_keyed_sources(plan, day)) for day in plan.loaded.event_days}

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        raw_rows = plan[RAW_EVENTS].current(key)
        assert raw_rows
        return partial(
            cleaning.clean_day, plan.home, key, self.files(plan, key), _keyed_before(plan, key), raw_rows.rows
        )

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        facts = plan[self].facts(day)
        late = {"late_rows": sum(facts["late"].values())} if "late" in facts else {}
        types = _not_actions(plan, facts)
        # Their names are cells.
        others = {"other_event_types": types if plan.settings.previews else sum(types.values())} if types else {}
        return late | super().metadata(plan, day) | others


CLEAN_EVENTS = CleanEvents()


def action_contents(plan: Plan) -> dict[date, str]:
    """Fingerprints of just what settles each day's actions and sessions, so an edit to a file spares its other days."""

    def of_day(day: date) -> list[object]:
        files, holding = plan.loaded.events[day], plan.settings.late_rows == "hold"
        contested = contested_datasets(day, files)
        content = [
            (
                file.typed.days[day].digest,
                file.watermark if holding and file.is_late_on(day) else None,
                (file.typed.key, delivery) if file.typed.dataset in contested else None,
            )
            for file, delivery in with_deliveries(files)
        ]
        return [*sorted(content, key=str), *_keyed_sources(plan, day)]

    return {day: fingerprint(of_day(day)) for day in plan.loaded.event_days}


def _keyed_before(plan: Plan, day: date) -> list[LoadedFile]:
    """An event that is sent again just after midnight counts on the day on which it first came."""
    if not keyed_files(plan.settings, plan.loaded.events[day]):
        return []
    return keyed_files(plan.settings, plan.loaded.events.get(day - timedelta(days=1), ()))


def _keyed_sources(plan: Plan, day: date) -> list[str]:
    return [f.typed.key for f in (*keyed_files(plan.settings, plan.loaded.events[day]), *_keyed_before(plan, day))]


def other_event_types(plan: Plan) -> Counter[str]:
    """The rows that are no actions because of their type."""
    rows: Counter[str] = Counter()
    for manifest in plan[CLEAN_EVENTS].all_current.values():
        rows.update(_not_actions(plan, manifest.facts))
    return rows


def _not_actions(plan: Plan, facts: Mapping[str, Any]) -> dict[str, int]:
    return {name: n for name, n in facts.get("other_event_types", {}).items() if name not in plan.settings.action_types}


def with_deliveries(files: Sequence[LoadedFile]) -> list[tuple[LoadedFile, int]]:
    """Numbers say which files belong together, since a move would change their paths."""
    numbers: dict[str, int] = {}
    return [(file, numbers.setdefault(file.delivery, len(numbers))) for file in files]


def _counted_by_file(plan: Plan, outcome: str) -> list[tuple[LoadedFile, int, list[date]]]:
    """The rows to which cleaning gave this outcome, and their days."""
    rows: Counter[str] = Counter()
    days: dict[str, list[date]] = defaultdict(list)
    for day in plan[CLEAN_EVENTS].expected:
        facts = _last_measured(plan, day)
        has_partner = len(plan.loaded.by_key.keys() & facts.get("overlapping", ())) > 1
        is_standing = outcome == "late" or has_partner or plan[CLEAN_EVENTS].current(day)
        for key, count in facts.get(outcome, {}).items() if is_standing else ():
            if key in plan.loaded.by_key:
                rows[key] += count
                days[key].append(day)
    return [(plan.loaded.by_key[key], count, days[key]) for key, count in rows.items()]


def _last_measured(plan: Plan, day: date) -> dict[str, Any]:
    """Also of a stale day, so that a warning stands for as long as its files are loaded."""
    manifest = plan[CLEAN_EVENTS].last_built(day)
    return manifest.facts if manifest else {}
