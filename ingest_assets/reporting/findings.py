"""The checks that warn. Each gives its findings for some days or tables, and passes if it has none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from difflib import get_close_matches
from itertools import groupby, pairwise

from ingest_assets.history.window import window_start
from ingest_assets.intake.sources import Source
from ingest_assets.kinds import BUILT_IN_DATASETS
from ingest_assets.phrases import counted, listed, spans
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting.files import file_rows


@dataclass(frozen=True)
class Finding:
    message: str
    files: Collection[str] = ()
    days: Collection[date] = ()
    rows: int = 0


def files_are_readable(plan: Plan) -> list[Finding]:
    findings = [
        Finding(f"{file.path}: {file.status}: {file.message}", [file.path])
        for file in file_rows(plan)
        if file.status in ("refused", "waiting")
    ]
    for source in plan.loaded.sources:
        path, typed = source.path, source.typed
        if source.version.note:
            findings.append(Finding(f"{path}: {source.version.note}", [path]))
        dayless = typed.rows + typed.dropped - sum(rows.rows for rows in plan.loaded.in_range(source).values())
        if dayless and typed.kind != "table":
            why = "dropped" if dayless == typed.dropped else "dropped, before first_day or after today"
            findings.append(Finding(f"{path}: {counted(dayless, 'row')} {why}; see `rejects`", [path], rows=dayless))
    return findings


def files_arrive_in_order(plan: Plan, days: Collection[date]) -> list[Finding]:
    findings = []
    latest_start: dict[str, tuple[datetime, str]] = {}
    sources = sorted((s for s in plan.loaded.sources if s.is_actions), key=lambda source: source.version.found)
    for _, together in groupby(sources, key=lambda source: source.version.found):
        starts = [(s, min(r.first for r in rows.values())) for s in together if (rows := plan.loaded.in_range(s))]
        for source, start in starts:
            earlier_start, earlier = latest_start.get(source.typed.dataset, (start, ""))
            if start < earlier_start and (touched := [day for day in source.typed.days if day in days]):
                message = f"{source.path} starts at {start}, before {earlier}, which arrived earlier"
                findings.append(Finding(message, [source.path, earlier], touched))
        for source, start in starts:
            dataset = source.typed.dataset
            latest_start[dataset] = max((start, source.path), latest_start.get(dataset, (start, "")))
    return findings


def files_do_not_overlap(plan: Plan, days: Collection[date]) -> list[Finding]:
    findings = []
    for outcome, effect in (
        ("repeated", "loaded once"),
        ("same_date", "kept, as they have a date but no time"),
    ):
        for source, (count, on_days) in _counted(plan, days, outcome).items():
            others = {
                other.path
                for day in on_days
                for other in plan.events[day]
                if other.typed.key in plan.facts("clean_events", day)["overlapping"]
                and other.typed.dataset == plan.sources_by_key[source].typed.dataset
            }
            path = plan.sources_by_key[source].path
            partners = listed(sorted(others - {path})) or "its earlier version"
            message = f"{path} shares {counted(count, 'row')} with {partners} on {spans(on_days)}"
            findings.append(Finding(f"{message}: {effect}", sorted(others), on_days, count))
    return findings


def no_rows_behind_watermark(plan: Plan, days: Collection[date]) -> list[Finding]:
    held = plan.settings.late_rows == "hold"
    effect = (
        'held, and listed in `rejects`; late_rows = "restate" loads them' if held else "loaded, and those days restated"
    )
    findings = []
    for key, (count, on_days) in _counted(plan, days, "late").items():
        source = plan.sources_by_key[key]
        late = f"{counted(count, 'late row')} on {spans(on_days)} (watermark {source.watermark})"
        findings.append(Finding(f"{source.path} has {late}: {effect}", [source.path], on_days, count))
    return findings


def _counted(plan: Plan, days: Collection[date], outcome: str) -> dict[str, tuple[int, list[date]]]:
    """What cleaning counted when it wrote the days: rows and their days, by source."""
    rows: Counter[str] = Counter()
    on_days: dict[str, list[date]] = defaultdict(list)
    for day in sorted(days):
        for key, count in plan.facts("clean_events", day).get(outcome, {}).items():
            rows[key] += count
            on_days[key].append(day)
    return {key: (count, on_days[key]) for key, count in rows.items()}


def lookback_is_covered(plan: Plan, days: Collection[date]) -> list[Finding]:
    settings, findings = plan.settings, []
    enriched = sorted(day for day in days if day in plan.expected["enriched_impressions"])
    if short := [day for day in enriched if (day - window_start(settings, day)).days < 365]:
        setting = "actions_start_date" if settings.actions_start_date else "actions_lookback_days"
        findings.append(Finding(f"{setting} makes histories reach back less than a year", days=short))
    for dataset, present in sorted(plan.loaded.action_days.items()):
        if incomplete := [day for day in enriched if dataset in plan.datasets_behind(day)]:
            message = f"{spans(incomplete)}: incomplete, since {dataset} reaches only {max(present)}"
            findings.append(Finding(f"{message}; rebuilt when the rest arrives", days=incomplete))
        gaps = [gap for gap in _skipped_days(present) if any(window_start(settings, d) <= gap < d for d in enriched)]
        if gaps:
            findings.append(Finding(f"{dataset} is usually daily, but has nothing on {spans(gaps)}", days=gaps))
    return findings


def _skipped_days(present: set[date]) -> list[date]:
    """The gaps of a dataset whose days mostly follow one another."""
    steps = [(day, (following - day).days) for day, following in pairwise(sorted(present))]
    if len(steps) < 3 or 2 * sum(length == 1 for _, length in steps) <= len(steps):
        return []
    return [day + timedelta(days=offset) for day, length in steps for offset in range(1, length)]


def columns_match_readme(plan: Plan, tables: Collection[str]) -> list[Finding]:
    findings = []
    for source in _table_sources(plan, tables):
        typed = source.typed
        disagreements = typed.description.disagreements if typed.description else []
        findings += [Finding(f"{source.path}: {text}", [source.path]) for text in disagreements]
        if typed.rejects:
            counts = {"dropped row": typed.dropped, "bad cell": typed.bad_cells}
            message = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
            findings.append(Finding(f"{source.path}: {message}; see `rejects`", [source.path], rows=typed.rejects))
    return findings


def bad_event_cells(plan: Plan) -> list[Finding]:
    """No check covers these: the rows are kept, with NULL in those cells."""
    return [
        Finding(f"{source.path}: {counted(cells, 'bad cell')}; see `rejects`", [source.path], rows=cells)
        for source in plan.loaded.sources
        if source.typed.kind != "table" and (cells := source.typed.bad_cells)
    ]


def other_event_types(plan: Plan) -> Counter[str]:
    """The rows in clean_events that are no actions because of their type."""
    rows: Counter[str] = Counter()
    for day in plan.expected["clean_events"]:
        rows.update(plan.facts("clean_events", day).get("other_event_types", {}))
    return rows


def table_advice(plan: Plan, tables: Collection[str]) -> list[Finding]:
    """Warnings about tables that no check covers."""
    advice: dict[str, list[str]] = defaultdict(list)
    for source in _table_sources(plan, tables):
        for text in source.typed.warnings:
            advice[f"{source.typed.dataset}: {text}"].append(source.path)
    for table in tables:
        facts = getattr(plan.current_table(table), "facts", {})
        if repeats := facts.get("key_repeats"):
            key, rows = ", ".join(facts["key"]), counted(repeats, "row")
            message = f"{table}: the likely key ({key}) repeats across files in {rows}; all are kept"
            advice[message] = [source.path for source in plan.tables[table]]
    return [Finding(message, files) for message, files in advice.items()]


def unused_sections(plan: Plan) -> list[str]:
    """A section with no kind is taken for a README table's, so a misspelt name would do nothing in silence."""
    known = {*BUILT_IN_DATASETS, *plan.tables, *(entry.name for entry in plan.ledger.table_names)}
    known |= {name.partition("__")[0] for name in known}
    warnings = []
    for name, section in plan.settings.datasets.items():
        if plan.ledger.files and not section.kind and name not in known:
            nearest = "".join(f"; did you mean {other}?" for other in get_close_matches(name, sorted(known), n=1))
            warnings.append(f"datasets.{name}: has no kind, and no dataset or README table has that name{nearest}")
    return warnings


def _table_sources(plan: Plan, tables: Collection[str]) -> list[Source]:
    return [source for table in tables for source in plan.tables.get(table, ())]


DailyCheck = Callable[[Plan, Collection[date]], list[Finding]]
DAILY_CHECKS: dict[str, tuple[DailyCheck, ...]] = {
    "raw_events": (files_arrive_in_order,),
    "clean_events": (files_do_not_overlap, no_rows_behind_watermark),
    "enriched_impressions": (lookback_is_covered,),
}


def all_findings(plan: Plan) -> list[Finding]:
    days = {*plan.event_days, *plan.expected["impressions"]}
    daily = [finding for checks in DAILY_CHECKS.values() for check in checks for finding in check(plan, days)]
    return [
        *files_are_readable(plan),
        *bad_event_cells(plan),
        *daily,
        *columns_match_readme(plan, plan.tables),
        *table_advice(plan, plan.tables),
    ]
