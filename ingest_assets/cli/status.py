"""`status`: the home as it stands. It changes nothing."""

from collections import Counter

from pydantic_core import to_json

from ingest_assets.cli.summary import print_other_event_types
from ingest_assets.integrations import syncing
from ingest_assets.landing.survey import survey
from ingest_assets.phrases import counted, listed, spans
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting.files import STATUSES, file_rows
from ingest_assets.reporting.findings import all_findings, other_event_types, unused_sections
from ingest_assets.warehouse.home import Home


def print_status(home: Home, as_json: bool) -> None:
    plan = Plan(home)
    found, files = survey(home, plan.ledger), file_rows(plan)
    counts = Counter(file.status for file in files)
    unread = sorted({*found.to_read, *found.to_retype})
    warnings = [finding.message for finding in all_findings(plan)] + found.warnings + unused_sections(plan)
    if syncing.is_behind(plan):
        warnings.append("the audit table or DataHub is behind; the next run tries again")
    if as_json:
        status = {
            "home": str(home.root),
            "files": {status: counts[status] for status in STATUSES},
            "paths": {status: [file.path for file in files if file.status == status] for status in STATUSES},
            "unread": unread,
            "watermarks": plan.loaded.watermarks,
            "stale_days": sorted(plan.stale_days),
            "stale_tables": plan.stale_tables,
            "other_event_types": other_event_types(plan),
            "warnings": warnings,
        }
        print(to_json(status, indent=2).decode())
        return
    print(f"Home: {home.root}")
    print(f"Files: {', '.join(f'{counts[s]:,} {s}' for s in STATUSES if counts[s]) or 'none'}")
    if unread:
        print(
            f"For the next run: {counted(len(unread), 'file')}, new or changed or with new settings ({listed(unread)})"
        )
    print("Watermarks:" + ("" if plan.loaded.watermarks else " none"))
    for dataset, time in plan.loaded.watermarks.items():
        print(f"  {dataset}: {time}")
    print(f"Stale days: {spans(plan.stale_days, 20) or 'none'}")
    if plan.stale_tables:
        print(f"Stale tables: {listed(plan.stale_tables, 20)}")
    print_other_event_types(plan)
    print("Warnings:" + ("" if warnings else " none"))
    for warning in warnings:
        print(f"  {warning}")
