"""What `run` prints: errors and warnings on stderr, and a short summary on stdout."""

from collections import Counter, defaultdict
from datetime import date
from pathlib import Path
from typing import Any

from ingest_assets.build.report import Report
from ingest_assets.catalog.files import file_rows
from ingest_assets.catalog.findings import all_findings
from ingest_assets.cli.terminal import say, say_aside
from ingest_assets.core import sql
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect
from ingest_assets.errors import Message, framed
from ingest_assets.events.clean_events import CLEAN_EVENTS, other_event_types
from ingest_assets.events.id_keys import source_ids
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.examples.features import EXAMPLE_FEATURES
from ingest_assets.examples.labels import EXAMPLE_LABELS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.usability import label_figures
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.output import README_TABLES

MOST_WARNINGS, SHOWN_ITEMS = 12, 5
COUNTED = (CLEAN_EVENTS, ACTIONS, IMPRESSIONS, ENRICHED_IMPRESSIONS, EXAMPLE_LABELS, EXAMPLE_FEATURES)


def print_summary(plan: Plan, report: Report) -> None:
    tables = sorted(report.built.get(README_TABLES.name, ()))
    statuses = {attempt.path: attempt for attempt in report.attempts}
    bad = {path: attempt for path, attempt in statuses.items() if attempt.status in ("refused", "failed")}
    days = {day for output in dailies_of(plan) for day in report.built.get(output.name, ())}
    for line in [*(attempt.line for attempt in bad.values()), *report.errors]:
        say_aside(framed("error: ", line))

    # Only what this run touched. `status` has the rest.
    findings = [
        finding
        for finding in (all_findings(plan) if statuses or days or tables else ())
        if not bad.keys() & set(finding.files)
        and (statuses.keys() & set(finding.files) if finding.files else not finding.days or days & set(finding.days))
    ]
    # First what concerns the training set as a whole, which a long list must not cut off.
    findings.sort(key=lambda finding: bool(finding.files or finding.days))
    warnings: list[Message] = [*report.warnings, *(finding.message for finding in findings)]
    if len(warnings) > MOST_WARNINGS:
        warnings[MOST_WARNINGS:] = [f"and {len(warnings) - MOST_WARNINGS:,} more; see `ingest-assets status`"]
    for line in warnings:
        say_aside(framed("warning: ", line))
    notable = [f"{attempt.path}: {attempt.message}." for attempt in statuses.values() if attempt.is_notable]
    for line in notable[:MOST_WARNINGS]:
        say(line)
    if len(notable) > MOST_WARNINGS:
        say(f"And {len(notable) - MOST_WARNINGS:,} more such files.")
    removed: dict[str, list[str]] = defaultdict(list)
    for output in (output for output in dailies_of(plan) if output.name in report.removed_days):
        removed[spans(report.removed_days[output.name], 20)].append(plan.settings.output_name(output.name))
    for span, outputs in removed.items():
        say(f"Removed {span} from {', '.join(outputs)}.")

    done = [f"{counted(n, 'file')} {status}" for status, n in Counter(a.status for a in statuses.values()).items()]
    done += [f"{counted(len(days), 'day')} built ({spans(days, 3)})"] if days else []
    done += [f"{counted(len(tables), 'table')} built ({listed(tables)})"] if tables else []
    if done:
        say(f"{', '.join(done)}.")
        _print_totals(plan)
    elif not (report.errors or removed):
        say("Nothing to do: " + ("the selected days are current." if plan.stale_days else "everything is up to date."))
    if not plan.ledger.files:
        say(f"The inbox has no data files. Put some in {plan.home.csv_inbox}, and run again.")
    if unloaded := [f for f in file_rows(plan) if f.status in ("refused", "waiting") and f.path not in statuses]:
        say(f"Still not loaded: {listed(f'{f.path} ({f.status})' for f in unloaded)}. `ingest-assets status` says why.")
    if stale := [*([spans(plan.stale_days)] if plan.stale_days else []), *plan[README_TABLES].stale]:
        say(f"Still stale, and left out of the views: {', '.join(stale)}.")
    if enriched := report.built.get(ENRICHED_IMPRESSIONS.name):
        _print_example(plan, max(enriched))


def _print_totals(plan: Plan) -> None:
    has_days = plan.loaded.events or plan.loaded.rankings
    outputs = [output for output in COUNTED if has_days and output.exists(plan.settings)]
    totals = {plan.settings.output_name(output.name): plan[output].rows for output in outputs}
    totals |= {table: manifest.rows for table, manifest in plan[README_TABLES].all_current.items()}
    for view, rows in totals.items():
        say(f"  {view:<{max(map(len, totals))}} {rows:>13,} row{'s' * (rows != 1)}")
    if skipped := sum(file.rows_skipped for file in file_rows(plan)):
        say(f"Left out: {counted(skipped, 'input row')}. The `files` and `rejects` views say why.")
    if filtered := sum(file.typed.filtered for file in plan.loaded.files):
        say(f"Filtered by `where`: {counted(filtered, 'input row')}.")
    print_other_event_types(plan)
    print_labels(plan)
    if plan.loaded.from_sessions and plan.loaded.events:
        why = (
            "as no impressions file has loaded"
            if plan.settings.impressions_from == "auto"
            else "as impressions_from says"
        )
        say(f"Impressions are derived from sessions, {why}.")


def print_other_event_types(plan: Plan) -> None:
    if others := other_event_types(plan):
        types = listed(f"{name} ({rows:,})" for name, rows in others.most_common())
        say(f"Event types that are not actions: {types}. `event_types` can map them, and `action_types` add them.")


def print_labels(plan: Plan) -> None:
    for name in plan.settings.labels:
        figures = label_figures(plan, name)
        closed = f"{figures['with_a_positive']:,} of {counted(figures['labelled_rankings'], 'ranking')} have a positive"
        waiting = f"{figures['open_rankings']:,} are open, as their windows pass the watermark"
        say(f"Label {name}: {closed}, and {waiting}.")


def _print_example(plan: Plan, day: date) -> None:
    from ingest_assets.history.enrichment import fullest_ranking

    if row := fullest_ranking(
        plan.settings,
        day,
        plan[ENRICHED_IMPRESSIONS].files(day),
        ENRICHED_IMPRESSIONS.cache_folders(plan, day) if plan.settings.histories == "on_read" else {},
    ):
        with connect() as connection:
            _print_ranking(plan, day, row, connection)
            for output in (output for output in (EXAMPLE_LABELS, EXAMPLE_FEATURES) if output.exists(plan.settings)):
                _print_first_item(plan[output].files(day), row, connection)


def _print_first_item(files: list[Path], ranking: dict[str, Any], connection: Connection) -> None:
    query = f"from {sql.parquet(files)} where customer_id = $customer_id and ranking_id = $ranking_id and position = 1"
    keys = {name: ranking[name] for name in ("customer_id", "ranking_id")}
    for row in sql.records(connection, query, **keys) if files else ():
        values = (f"{name} = {'NULL' if value is None else value}" for name, value in list(row.items())[4:])
        say(f"  The first item has {listed(values, 8)}.")


def _print_ranking(plan: Plan, day: date, row: dict[str, Any], connection: Connection) -> None:
    [customer] = source_ids(plan, "customer", [row["customer_id"]], connection).values()
    items = source_ids(plan, "item", {*row["actions"], *(item["item_id"] for item in row["impressions"])}, connection)
    count, padding = row["action_count"], len(row["actions"]) - row["action_count"]
    shown = (f"{items[item['item_id']]}{' (ordered)' * bool(item['is_order'])}" for item in row["impressions"])
    history = zip(row["actions"][:count], row["action_types"], strict=False)
    actions = listed((f"{plan.settings.action_names[kind]} {items[item]}" for item, kind in history), SHOWN_ITEMS)
    cutoff = "that day" if plan.settings.cutoff == "day" else "then"
    say("")
    say(f"One enriched impression: on {day}, in ranking {row['ranking_id']}, customer {customer}")
    say(f"  was shown the items {listed(shown, SHOWN_ITEMS)}.")
    say(f"  Their history holds {counted(count, 'action')} from before {cutoff}, newest first:")
    say(f"  {actions or 'none'}" + (f", then {padding:,} zeros as padding." if padding else "."))
