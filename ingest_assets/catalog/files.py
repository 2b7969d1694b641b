"""The `files` view, and the JSON cache of hashes that repeats part of it."""

import json
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.columns import PATH, Column
from ingest_assets.core.phrases import listed
from ingest_assets.errors import Message, framed, in_full
from ingest_assets.landing.attempts import PURGED
from ingest_assets.landing.loaded import LoadedFile, content_key
from ingest_assets.landing.records import FileRecord
from ingest_assets.planning.output import outputs_of
from ingest_assets.planning.plan import Plan

STATUSES = ("loaded", "duplicate", "waiting", "refused", "retracted")
_COLUMNS = (
    PATH,
    Column("in_inbox", "BOOLEAN", "Whether the file is still there."),
    Column("md5", "VARCHAR", "Of its newest content."),
    Column("size", "BIGINT", "In bytes."),
    Column("modified", "TIMESTAMP", "Its modification time, in UTC."),
    Column("table_name", "VARCHAR", "The view that holds its rows."),
    Column("status", "VARCHAR", "loaded, duplicate, waiting, refused or retracted."),
    Column("rows_appended", "BIGINT", "Its rows that are in the output."),
    Column("rows_skipped", "BIGINT", "Its rows that are not; the message says why."),
    Column("message", "VARCHAR", "Causes, remedies and warnings."),
    Column("processed_at", "TIMESTAMP", "The last attempt at it, in UTC."),
    Column("rows_filtered", "BIGINT", "Its rows that `where` left out. They are not among rows_skipped."),
    Column("rows_erased", "BIGINT", "Its rows that were deleted with their customers."),
    Column("rows_expired", "BIGINT", "Its rows that were deleted for their age."),
)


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
    message: Message | None
    processed_at: datetime | None
    rows_filtered: int
    rows_erased: int
    rows_expired: int


def file_rows(plan: Plan) -> list[FileRow]:
    return plan.for_now(_file_rows)


def _file_rows(plan: Plan) -> list[FileRow]:
    skipped = _skipped_rows(plan)
    contents: dict[str, list[LoadedFile]] = defaultdict(list)
    for loaded in plan.loaded.files:
        contents[loaded.path].append(loaded)
    return [_file_row(plan, file, contents[path], skipped) for path, file in sorted(plan.ledger.files.items())]


def _skipped_rows(plan: Plan) -> dict[str, Counter[str]]:
    """For each loaded file, how many of its rows are not in the output, by reason."""
    skipped: dict[str, Counter[str]] = defaultdict(Counter)
    for loaded in plan.loaded.files:
        reasons = skipped[loaded.typed.key]
        reasons["dropped (see rejects)"] = loaded.typed.dropped
        for day, rows in loaded.typed.days.items():
            if day < plan.settings.first_day:
                reasons["before first_day"] += rows.rows
            elif day < plan.loaded.first_day:
                reasons["expired, which `expire` deletes"] += rows.rows
            elif day > plan.loaded.today:
                reasons["after today"] += rows.rows
            elif plan.loaded.from_sessions and not loaded.is_actions:
                reasons['unused while impressions_from = "sessions"'] += rows.rows
    for output in (output for output in outputs_of(plan) if output.left_out):
        for manifest in plan[output].all_current.values():
            for outcome, reason in output.left_out.items():
                for key, count in manifest.facts.get(outcome, {}).items():
                    skipped[key][reason] += count
    return skipped


def _file_row(plan: Plan, file: FileRecord, contents: list[LoadedFile], skipped: dict[str, Counter[str]]) -> FileRow:
    latest = file.versions[-1] if file.versions else None
    status, notes, problem = str(file.status), [file.message, PURGED * file.is_purged], file.problem
    if latest and status == "accepted":
        problem = latest.problem
        notes.append(latest.failure and f"will be typed again: {latest.failure}")
        if not latest.typed:
            status = "refused"
        elif latest.withheld:
            whole = "Delta table" if latest.part else "dt= folder"
            status, notes = "waiting", [f"its {whole} was rewritten, and another new part has not loaded"]
        elif contents:
            status = "loaded"
        else:
            original = plan.loaded.by_content[content_key(file.path, latest)]
            status, notes = "duplicate", [f"the same content as {original.path}"]
    elif contents:
        notes.append("its previous version stays loaded")

    reasons = sum((skipped[loaded.typed.key] for loaded in contents), Counter[str]())
    notes += [f"rows {reason}: {count:,}" for reason, count in reasons.items()]
    if bad_cells := sum(loaded.typed.bad_cells for loaded in contents):
        notes.append(f"bad cells (see rejects): {bad_cells:,}")
    if anonymous := sum(loaded.typed.anonymous for loaded in contents):
        notes.append(f"rows with no customer (see rejects): {anonymous:,}")
    for typed in (loaded.typed for loaded in contents[-1:]):
        notes += [*(typed.description.disagreements if typed.description else ()), *typed.warnings_under(plan.settings)]
    notes += [warning for loaded in contents[-1:] for warning in loaded.version.warnings]
    if hidden := sum(version.hidden_rows for version in file.versions):
        notes.append(f"rows hidden until `forget` confirms their erasure: {hidden:,}")
    if latest and latest.also_typed:
        notes.append(f"it feeds {listed(each.dataset for each in latest.all_typed)}, and its rows count for each")
    view, noted = latest.typed.view if latest and latest.typed else None, "; ".join(filter(None, notes))
    copies = {loaded.version.copy_name: loaded.version.fullest.landed.removed for loaded in contents}.values()
    return FileRow(
        path=file.path,
        in_inbox=file.in_inbox,
        md5=file.md5,
        size=file.stat[0] if file.stat else None,
        modified=datetime.fromtimestamp(file.stat[1] / 1e9, UTC).replace(tzinfo=None) if file.stat else None,
        table_name=view and plan.settings.output_name(view),
        status=status,
        rows_appended=sum(loaded.typed.rows + loaded.typed.dropped for loaded in contents) - reasons.total(),
        rows_skipped=reasons.total(),
        message=framed("", problem, noted and f"; {noted}") if problem else noted or None,
        processed_at=file.processed_at,
        rows_filtered=sum(loaded.typed.filtered for loaded in contents),
        rows_erased=sum(removed.erased for removed in copies),
        rows_expired=sum(removed.expired for removed in copies),
    )


def hash_cache(files: list[FileRow]) -> str:
    """The text of csv_hashes.json. A hash that several paths hold names the loaded one."""
    fields = ("path", "size", "modified", "table_name", "rows_appended", "processed_at")
    loaded = [file for file in files if file.status == "loaded"]
    hashes = {file.md5: {name: getattr(file, name) for name in fields} for file in reversed(loaded)}
    # With no indent, which would take Python's slow encoder on every run.
    return json.dumps(hashes, default=datetime.isoformat)


FILES = View(
    "files",
    "One row per path that has been in the inbox, with what became of it.",
    lambda _: _COLUMNS,
    lambda plan, connection: sql.store(
        connection,
        "_ingest.file_rows",
        _COLUMNS,
        [row._replace(message=row.message and in_full(row.message)) for row in file_rows(plan)],
    ),
)
