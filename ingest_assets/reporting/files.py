"""The rows of the `files` and `days` views, and the JSON cache of hashes."""

import json
from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from typing import NamedTuple

from ingest_assets.intake.records import FileRecord
from ingest_assets.intake.sources import Source, content_key
from ingest_assets.planning.plan import Plan

STATUSES = ("loaded", "duplicate", "waiting", "refused", "retracted")
_DAY_OUTCOMES = {
    "clean_events": {"repeated": "in another file too", "held": "late and held"},
    "impressions": {"resent": "sent again later"},
}


class FileRow(NamedTuple):
    path: str
    in_inbox: bool
    md5: str | None
    size: int | None
    modified: datetime | None
    table_name: str | None
    status: str
    rows_appended: int
    rows_skipped: int
    message: str | None
    processed_at: datetime | None


def file_rows(plan: Plan) -> list[FileRow]:
    skipped = _skipped_rows(plan)
    sources: dict[str, list[Source]] = defaultdict(list)
    for source in plan.loaded.sources:
        sources[source.path].append(source)
    return [_file_row(plan, file, sources[path], skipped) for path, file in sorted(plan.ledger.files.items())]


def _skipped_rows(plan: Plan) -> dict[str, Counter[str]]:
    """For each source, how many of its rows are not in the output, by reason."""
    skipped: dict[str, Counter[str]] = defaultdict(Counter)
    for source in plan.loaded.sources:
        reasons = skipped[source.typed.key]
        reasons["dropped (see rejects)"] = source.typed.dropped
        for day, rows in source.typed.days.items():
            if day < plan.settings.first_day:
                reasons["before first_day"] += rows.rows
            elif day > plan.loaded.today:
                reasons["after today"] += rows.rows
            elif plan.from_sessions and not source.is_actions:
                reasons['unused while impressions_from = "sessions"'] += rows.rows
    for asset, outcomes in _DAY_OUTCOMES.items():
        for day in plan.expected[asset]:
            for outcome, reason in outcomes.items():
                for key, count in plan.facts(asset, day).get(outcome, {}).items():
                    skipped[key][reason] += count
    return skipped


def _file_row(plan: Plan, file: FileRecord, sources: list[Source], skipped: dict[str, Counter[str]]) -> FileRow:
    latest = file.versions[-1] if file.versions else None
    status, notes = str(file.status), [file.message]
    if latest and status == "accepted":
        notes += [latest.note, latest.failure and f"will be typed again: {latest.failure}"]
        if not latest.typed:
            status = "refused"
        elif latest.withheld:
            status, notes = "waiting", ["its dt= folder was rewritten, and another new part has not loaded"]
        elif sources:
            status = "loaded"
        else:
            original = plan.loaded.by_content[content_key(file.path, latest)]
            status, notes = "duplicate", [f"the same content as {original.path}"]
    elif sources:
        notes.append("its previous version stays loaded")

    reasons = sum((skipped[source.typed.key] for source in sources), Counter[str]())
    notes += [f"rows {reason}: {count:,}" for reason, count in reasons.items()]
    if bad_cells := sum(source.typed.bad_cells for source in sources):
        notes.append(f"bad cells (see rejects): {bad_cells:,}")
    for typed in (source.typed for source in sources[-1:]):
        notes += [*(typed.description.disagreements if typed.description else ()), *typed.warnings]
    view = latest.typed.view if latest and latest.typed else None
    return FileRow(
        path=file.path,
        in_inbox=file.in_inbox,
        md5=file.md5,
        size=file.stat[0] if file.stat else None,
        modified=datetime.fromtimestamp(file.stat[1] / 1e9, UTC).replace(tzinfo=None) if file.stat else None,
        table_name=view and plan.settings.output_name(view),
        status=status,
        rows_appended=sum(source.version.landed.rows for source in sources) - reasons.total(),
        rows_skipped=reasons.total(),
        message="; ".join(filter(None, notes)) or None,
        processed_at=file.processed_at,
    )


def hash_cache(files: list[FileRow]) -> str:
    """The text of csv_hashes.json. A hash that several paths hold names the loaded one."""
    fields = ("path", "size", "modified", "table_name", "rows_appended", "processed_at")
    loaded = [file for file in files if file.status == "loaded"]
    return json.dumps(
        {file.md5: {name: getattr(file, name) for name in fields} for file in reversed(loaded)},
        indent=1,
        default=datetime.isoformat,
    )


def day_rows(plan: Plan) -> list[tuple[object, ...]]:
    def count(asset: str, day: date, fact: str | None = None) -> int | None:
        if not (manifest := plan.current(asset, day)):
            return None if day in plan.expected[asset] else 0
        return sum(manifest.facts.get(fact, {}).values()) if fact else manifest.rows

    return [
        (
            day,
            day not in plan.stale_days,
            not plan.datasets_behind(day),
            count("raw_events", day),
            *(count("clean_events", day, fact) for fact in (None, "repeated", "held")),
            *(count(asset, day) for asset in ("actions", "impressions", "enriched_impressions")),
        )
        for day in sorted({*plan.event_days, *plan.expected["impressions"]})
    ]
