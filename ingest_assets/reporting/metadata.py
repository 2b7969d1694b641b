"""What the UI shows of an asset or a check. Users' text goes in as text, never as Markdown."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from typing import Any

from ingest_assets.catalog.files import STATUSES, file_rows
from ingest_assets.catalog.health import Health
from ingest_assets.catalog.plot import bar_plot, figure_plot
from ingest_assets.catalog.previews import Rows, sample_rejects, table_preview
from ingest_assets.catalog.profiles import complete_days, day_figures
from ingest_assets.core.phrases import listed, printable_lines, spans
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.errors import IngestError, Message
from ingest_assets.landing.inbox import Inbox
from ingest_assets.landing.records import Description
from ingest_assets.planning.plan import Plan
from ingest_assets.profiles.usual import WEEKS
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES, columns_match_readme, table_advice
from ingest_assets.reporting.notices import Grid, Markdown, Metadata, Schema

log = logging.getLogger(__name__)
MOST_ROWS = 100
DAMAGED = "can't be read; `ingest-assets verify` finds damaged files"


def for_dagster(message: Message) -> str:
    """Every message passes through here on its way into Dagster's storage, and leaves its cell behind."""
    return printable_lines(str(message))


def preview(settings: Settings, rows: Callable[[], Rows]) -> Grid | str:
    if not settings.previews:
        return "off; `previews = true` in ingest.toml shows rows here"
    return DAMAGED if (shown := _unless_damaged(rows)) is None else table(shown)


def _unless_damaged(rows: Callable[[], Rows]) -> Rows | None:
    """What is only shown must hold back no day."""
    import duckdb

    try:
        return rows()
    except (IngestError, OSError, ValueError, duckdb.Error):
        log.warning("some rows to show %s", DAMAGED)
        return None


def plain(text: str) -> str:
    """For the places where Dagster renders Markdown."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def table(rows: Sequence[Mapping[str, Any]]) -> Grid | str:
    if not rows:
        return "none"
    return Grid([{name: "" if cell is None else str(cell) for name, cell in row.items()} for row in rows[:MOST_ROWS]])


def of_description(described: Description) -> str | None:
    return plain(printable_lines(described.text or described.title)) or None


def of_table(plan: Plan, name: str, connection: Connection) -> Metadata:
    files, manifest = plan.loaded.tables[name], plan[README_TABLES].current(name)
    assert manifest
    described, paths = describe(files), {file.path for file in files}
    warnings = [
        finding for finding in (*columns_match_readme.find(plan), *table_advice(plan)) if paths & {*finding.files}
    ]
    return {
        "table": name,
        "title": described.title,
        "files": listed(file.path for file in files),
        "dagster/column_schema": Schema(described.columns),
        "dagster/row_count": manifest.rows,
        "rows_appended": sum(file.typed.rows for file in files),
        "rows_skipped": sum(file.typed.dropped for file in files),
        "likely_key": ", ".join(manifest.facts.get("key", ["none found"])),
        "warnings": table([{"warning": for_dagster(finding.message)} for finding in warnings]),
        "preview": preview(plan.settings, partial(table_preview, plan, name, connection)),
    }


def of_files(plan: Plan, inbox: Inbox, connection: Connection) -> Metadata:
    files = sorted(file_rows(plan), key=lambda file: str(file.processed_at), reverse=True)
    files.sort(key=lambda file: file.status not in ("refused", "waiting"))
    columns = ("path", "status", "table_name", "rows_appended", "rows_skipped")
    statuses = Counter(f.status for f in files)
    samples = _unless_damaged(partial(sample_rejects, plan, connection))
    rejects = sum(file.typed.rejects for file in plan.loaded.files)
    messages = [f"{file.path}: {file.message}" for file in files if file.message] + inbox.warnings
    shown: Metadata = {
        "dagster/row_count": len(files),
        **{status: statuses[status] for status in STATUSES},
        "ignored": len(inbox.ignored),
        "rows_appended": sum(file.rows_appended for file in files),
        "rows_skipped": sum(file.rows_skipped for file in files),
        "files": table([{name: getattr(file, name) for name in columns} for file in files[:MOST_ROWS]]),
        "ignored_files": table([{"path": path} for path in sorted(inbox.ignored)]),
        # A table of their own, since Dagster would squeeze a column of long texts.
        "messages": table([{"message": for_dagster(message)} for message in messages[:MOST_ROWS]]),
        "sample_rejects": DAMAGED if samples is None else table(samples),
        "watermarks": table([{"dataset": name, "newest": time} for name, time in plan.loaded.watermarks.items()]),
    }
    if len(files) > MOST_ROWS:
        shown["files_shown"] = _part(plan, MOST_ROWS, len(files), "files")
    if rejects:
        shown["rejects_shown"] = _part(plan, len(samples or ()), rejects, "rejects")
    return shown


def _part(plan: Plan, shown: int, total: int, view: str) -> str:
    return f'{shown:,} of {total:,}; for all: ingest-assets query "select * from {plan.settings.output_name(view)}"'


def of_health(plan: Plan, health: Health) -> Metadata:
    rows = health.rows_by_day
    return {
        "current": health.is_current,
        "last_looked": datetime.now(UTC),
        "since_then": "status_sensor reports any change within a minute; while it is off, nothing looks",
        "unread_files": listed(health.unread, MOST_ROWS) or "none",
        "changed_settings": listed(health.changed_settings, MOST_ROWS) or "none",
        "stale_days": spans(health.stale_days, MOST_ROWS) or "none",
        "stale_day_count": len(health.stale_days),
        "stale_tables": listed(health.stale_tables, MOST_ROWS) or "none",
        "newest_day": str(max((day for day in rows if rows[day]), default="none")),
        "dagster/row_count": sum(filter(None, rows.values())),
        "rows_per_day": Markdown(f"![Enriched impressions a day]({bar_plot(rows)})") if rows else "none",
        "day_profiles": _profile_plots(plan),
        "files_needing_attention": table(
            [{"file": for_dagster(f"{path}: {cause}")} for path, cause in health.files.items()]
        ),
        "overdue_datasets": listed(health.overdue, MOST_ROWS) or "none",
        "home": plan.home.root,
    }


def _profile_plots(plan: Plan) -> Markdown | str:
    figures = day_figures(plan, max(plan.days) - timedelta(weeks=WEEKS)) if plan.days else []
    complete, by_name = set(complete_days(plan)), groupby(figures, lambda each: each.figure)
    plots = [f"![{plain(name)}]({figure_plot(list(of_figure), complete)})" for name, of_figure in by_name]
    return Markdown("\n\n".join(plots)) if plots else "none"
