"""What the UI shows of an asset or a check. Users' text goes in as text, never as Markdown."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from ingest_assets.outputs import Column
from ingest_assets.phrases import listed, spans
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting.files import STATUSES, file_rows
from ingest_assets.reporting.findings import Finding
from ingest_assets.reporting.previews import sample_rejects
from ingest_assets.warehouse.publishing import Manifest
from ingest_assets.warehouse.sql import Connection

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


def of_day(manifest: Manifest | None) -> Metadata:
    facts = manifest.facts if manifest else {}
    metadata: Metadata = {"dagster/row_count": manifest.rows if manifest else 0}
    for outcome in ("late", "held", "repeated", "resent"):
        if outcome in facts:
            metadata[f"{outcome}_rows"] = sum(facts[outcome].values())
    metadata |= {f"history_length_{name}": length for name, length in facts.get("history_lengths", {}).items()}
    shown = ("files", "other_event_types", "over_cap", "share_without_history", "share_with_full_history")
    return metadata | {name: facts[name] for name in shown if facts.get(name, {}) != {}}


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


def check_result(
    name: str, findings: Sequence[Finding], blocking: bool = False, **measured: int
) -> dg.AssetCheckResult:
    metadata: Metadata = dict(measured)
    if findings:
        metadata |= {
            "days": spans((day for finding in findings for day in finding.days), MOST_ROWS),
            "files": listed(dict.fromkeys(path for finding in findings for path in finding.files), MOST_ROWS),
            "rows": sum(finding.rows for finding in findings),
            "findings": table([{"finding": finding.message} for finding in findings]),
        }
    return dg.AssetCheckResult(
        check_name=name,
        passed=not findings,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        description=plain(listed((finding.message for finding in findings), 3)) or None,
        metadata={key: value for key, value in metadata.items() if value != ""},
    )
