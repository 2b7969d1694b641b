"""What `run` prints: errors and warnings on stderr, and a short summary on stdout."""

import sys
from collections import Counter
from datetime import date

from ingest_assets.names import ACTION_NAMES
from ingest_assets.phrases import counted, listed, spans
from ingest_assets.planning.catching_up import Report
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting.files import file_rows
from ingest_assets.reporting.findings import all_findings, other_event_types
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.engine import connect
from ingest_assets.warehouse.publishing import parts

MOST_WARNINGS, SHOWN_ITEMS = 12, 5
COUNTED_VIEWS = ("clean_events", "actions", "impressions", "enriched_impressions")


def print_summary(report: Report) -> None:
    plan = report.plan
    statuses = {attempt.path: attempt for attempt in report.attempts}
    bad = {path: attempt for path, attempt in statuses.items() if attempt.status in ("refused", "failed")}
    days = {day for built in report.built.values() for day in built}
    for line in [*(attempt.line for attempt in bad.values()), *report.errors]:
        print(f"error: {line}", file=sys.stderr)

    # Only what this run touched. `status` has the rest.
    findings = [
        finding.message
        for finding in (all_findings(plan) if statuses or days or report.tables else ())
        if not bad.keys() & set(finding.files)
        and (statuses.keys() & set(finding.files) if finding.files else days.intersection(finding.days))
    ]
    warnings = [*report.warnings, *findings]
    if len(warnings) > MOST_WARNINGS:
        warnings[MOST_WARNINGS:] = [f"and {len(warnings) - MOST_WARNINGS:,} more; see `ingest-assets status`"]
    for line in warnings:
        print(f"warning: {line}", file=sys.stderr)

    done = [f"{counted(n, 'file')} {status}" for status, n in Counter(a.status for a in statuses.values()).items()]
    done += [f"{counted(len(days), 'day')} built ({spans(days, 3)})"] if days else []
    done += [f"{counted(len(report.tables), 'table')} built ({listed(report.tables)})"] if report.tables else []
    if done:
        print(f"{', '.join(done)}.")
        _print_totals(plan)
    elif not report.errors:
        print(
            "Nothing to do: " + ("the selected days are current." if plan.stale_days else "everything is up to date.")
        )
    if not plan.ledger.files:
        print(f"The inbox has no data files. Put some in {plan.home.csv_inbox}, and run again.")
    if unloaded := [f for f in file_rows(plan) if f.status in ("refused", "waiting") and f.path not in statuses]:
        print(
            f"Still not loaded: {listed(f'{f.path} ({f.status})' for f in unloaded)}. `ingest-assets status` says why."
        )
    if stale := [*([spans(plan.stale_days)] if plan.stale_days else []), *plan.stale_tables]:
        print(f"Still stale, and left out of the views: {', '.join(stale)}.")
    if enriched := report.built.get("enriched_impressions"):
        _print_example(plan, max(enriched))


def _print_totals(plan: Plan) -> None:
    totals = {
        plan.settings.output_name(view): sum(m.rows for day in plan.expected[view] if (m := plan.current(view, day)))
        for view in COUNTED_VIEWS
        if plan.events or plan.rankings
    }
    totals |= {table: manifest.rows for table in plan.tables if (manifest := plan.current_table(table))}
    for view, rows in totals.items():
        print(f"  {view:<{max(map(len, totals))}} {rows:>13,} row{'s' * (rows != 1)}")
    if skipped := sum(file.rows_skipped for file in file_rows(plan)):
        print(f"Left out: {counted(skipped, 'input row')}. The `files` and `rejects` views say why.")
    print_other_event_types(plan)
    if plan.from_sessions and plan.events:
        why = (
            "as no impressions file has loaded"
            if plan.settings.impressions_from == "auto"
            else "as impressions_from says"
        )
        none = "" if plan.expected["impressions"] else " No event has a user_session, so there are none."
        print(f"Impressions are derived from sessions, {why}.{none}")


def print_other_event_types(plan: Plan) -> None:
    if others := other_event_types(plan):
        types = listed(f"{name} ({rows:,})" for name, rows in others.most_common())
        print(f"Event types that are not actions: {types}. The `event_types` setting can map them.")


def _print_example(plan: Plan, day: date) -> None:
    files = parts(plan.home.partition("enriched_impressions", day))[:1]
    with connect() as connection:
        query = (
            f"from (from {sql.parquet(files)} limit 200) order by action_count desc, customer_id, ranking_id limit 1"
        )
        found = sql.records(connection, query) if files else []
    for row in found:
        count, padding = row["action_count"], len(row["actions"]) - row["action_count"]
        shown = (f"{item['item_id']}{' (ordered)' * item['is_order']}" for item in row["impressions"])
        history = zip(row["actions"][:count], row["action_types"], strict=False)
        print(f"\nOne enriched impression: on {day}, in ranking {row['ranking_id']}, customer {row['customer_id']}")
        print(f"  was shown the items {listed(shown, SHOWN_ITEMS)}.")
        print(f"  Their history holds {counted(count, 'action')} from before that day, newest first:")
        print(
            f"  {listed((f'{ACTION_NAMES[kind]} {item}' for item, kind in history), SHOWN_ITEMS) or 'none'}",
            end="",
        )
        print(f", then {padding:,} zeros as padding." if padding else ".")
