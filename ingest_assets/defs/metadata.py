"""What the UI shows of an asset or a check. Users' text goes in as text, never as Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

import dagster as dg

from ingest_assets.catalog.files import STATUSES, file_rows
from ingest_assets.catalog.previews import day_preview, sample_rejects, table_preview
from ingest_assets.core.columns import Column
from ingest_assets.core.phrases import listed
from ingest_assets.core.sql import Connection
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES, columns_match_readme, table_advice

MOST_ROWS = 100
Metadata = dict[str, Any]


def plain(text: str) -> str:
    """For the places where Dagster renders Markdown."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def schema(columns: Sequence[Column]) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, c.type, plain(c.description) or None) for c in columns])


def table(rows: Sequence[Mapping[str, Any]]) -> dg.TableMetadataValue | str:
    if not rows:
        return "none"
    records = [dg.TableRecord({k: "" if v is None else str(v) for k, v in row.items()}) for row in rows[:MOST_ROWS]]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in rows[0]]))


def of_days(plan: Plan, output: DailyOutput, days: Iterable[date], connection: Connection) -> dict[date, Metadata]:
    """For those of the days that are current or have no data. The newest with rows gets a preview."""
    partitions, shown = plan[output], dict[date, Metadata]()
    for day in sorted(days):
        if manifest := partitions.current(day):
            shown[day] = {"dagster/row_count": manifest.rows, **output.metadata(plan, day)}
        elif day not in partitions.expected:
            shown[day] = {"dagster/row_count": 0}
    if newest := max((day for day in shown if shown[day]["dagster/row_count"]), default=None):
        shown[newest]["preview"] = table(day_preview(plan, output, newest, connection))
    return shown


def of_table(plan: Plan, name: str, connection: Connection) -> Metadata:
    files, manifest = plan.loaded.tables[name], plan[README_TABLES].current(name)
    assert manifest
    described, paths = describe(files), {file.path for file in files}
    warnings = [found for found in (*columns_match_readme.find(plan), *table_advice(plan)) if paths & {*found.files}]
    return {
        "table": name,
        "title": described.title,
        "files": listed(file.path for file in files),
        "dagster/column_schema": schema(described.columns),
        "dagster/row_count": manifest.rows,
        "rows_appended": sum(file.typed.rows for file in files),
        "rows_skipped": sum(file.typed.dropped for file in files),
        "likely_key": ", ".join(manifest.facts.get("key", ["none found"])),
        "warnings": table([{"warning": found.message} for found in warnings]),
        "preview": table(table_preview(plan, name, connection)),
    }


def of_files(plan: Plan, connection: Connection) -> Metadata:
    files = sorted(file_rows(plan), key=lambda file: str(file.processed_at), reverse=True)
    files.sort(key=lambda file: file.status not in ("refused", "waiting"))
    shown = ("path", "status", "table_name", "rows_appended", "rows_skipped")
    statuses = Counter(file.status for file in files)
    return {
        "dagster/row_count": len(files),
        **{status: statuses[status] for status in STATUSES},
        "files": table([{name: getattr(file, name) for name in shown} for file in files[:MOST_ROWS]]),
        # A table of their own, since Dagster would squeeze a column of long texts.
        "messages": table([{"message": f"{file.path}: {file.message}"} for file in files if file.message]),
        "sample_rejects": table(sample_rejects(plan, connection)),
        "watermarks": table([{"dataset": name, "newest": time} for name, time in plan.loaded.watermarks.items()]),
    }
