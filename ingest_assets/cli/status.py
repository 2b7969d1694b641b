"""`status`: the home as it stands. It changes nothing."""

from collections import Counter

from pydantic_core import to_json

from ingest_assets import exports
from ingest_assets.build.clearing import UNFINISHED, unswept_snapshots
from ingest_assets.catalog.files import STATUSES, file_rows
from ingest_assets.catalog.findings import all_findings, unused_sections
from ingest_assets.catalog.health import health_of
from ingest_assets.cli.summary import print_labels, print_other_event_types
from ingest_assets.cli.terminal import say
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.errors import in_full
from ingest_assets.events.clean_events import other_event_types
from ingest_assets.exports import mirror
from ingest_assets.history.usability import label_figures
from ingest_assets.landing.copies import unknown_copies_error
from ingest_assets.landing.customer_columns import hidden_rows
from ingest_assets.landing.inbox import scan
from ingest_assets.landing.survey import survey
from ingest_assets.outputs import plan_of
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.home import Home


def print_status(home: Home, as_json: bool) -> bool:
    """Returns whether a day or table is stale, a file is refused, waiting or unread, or a dataset is overdue."""
    plan = plan_of(home)
    surveyed, files = survey(plan.ledger, scan(plan.ledger)), file_rows(plan)
    counts = Counter(file.status for file in files)
    unread = surveyed.unread
    warnings = (
        [in_full(finding.message) for finding in all_findings(plan)] + surveyed.inbox.warnings + unused_sections(plan)
    )
    if not home.is_busy() and (unknown := unknown_copies_error(plan.ledger)):
        warnings.insert(0, unknown)
    if exports.is_behind(plan) or mirror.has_been_changed(plan):
        warnings.append("the audit table or DataHub or a published table is behind; the next run tries again")
    if is_erasing := bool(surveyed.to_sweep or unswept_snapshots(plan.ledger)) or plan.ledger.is_clearing_due:
        warnings.insert(0, f"{UNFINISHED}; the next run goes on with it")
    health, is_erasing = health_of(plan, surveyed.inbox), is_erasing or bool(hidden_rows(plan.ledger))
    needs_attention = (
        bool(unread or is_erasing or counts["refused"] or counts["waiting"] or health.overdue) or not health.is_current
    )
    if as_json:
        status = {
            "home": str(home.root),
            "files": {status: counts[status] for status in STATUSES},
            "paths": {status: [file.path for file in files if file.status == status] for status in STATUSES},
            "unread": unread,
            "watermarks": plan.loaded.watermarks,
            "stale_days": sorted(plan.stale_days),
            "stale_tables": plan[README_TABLES].stale,
            "overdue": health.overdue,
            "labels": {name: label_figures(plan, name) for name in plan.settings.labels},
            "needs_attention": needs_attention,
            "other_event_types": other_event_types(plan),
            "warnings": warnings,
        }
        print(to_json(status, indent=2, ensure_ascii=True).decode())
        return needs_attention
    say(f"Home: {home.root}")
    say(f"Files: {', '.join(f'{counts[s]:,} {s}' for s in STATUSES if counts[s]) or 'none'}")
    if unread:
        say(f"For the next run: {counted(len(unread), 'file')}, new or changed or with new settings ({listed(unread)})")
    say("Watermarks:" + ("" if plan.loaded.watermarks else " none"))
    for dataset, time in plan.loaded.watermarks.items():
        say(f"  {dataset}: {time}")
    say(f"Stale days: {spans(plan.stale_days, 20) or 'none'}")
    if plan[README_TABLES].stale:
        say(f"Stale tables: {listed(plan[README_TABLES].stale, 20)}")
    print_other_event_types(plan)
    print_labels(plan)
    say("Warnings:" + ("" if warnings else " none"))
    for warning in warnings:
        say(f"  {warning}")
    return needs_attention
