"""`raw_events`: the delivered rows. They stay in the landed copies, so a day's partition holds only their count."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.columns import DT, LINE, PATH, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.headers import positions_found
from ingest_assets.core.kinds import EVENT_COLUMNS
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import Unit
from ingest_assets.events.cleaning import typed_parts
from ingest_assets.formats.landed import landed_rows
from ingest_assets.formats.reshaping import FILTERED, RESHAPED
from ingest_assets.landing.loaded import LoadedFile
from ingest_assets.landing.routes import Router
from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import Home
from ingest_assets.storage.partitions import Staged, names_in

EVENT = (
    Column("event_time", "TIMESTAMP", "When it happened, in UTC."),
    Column("event_type", "VARCHAR", "Such as view, cart or purchase."),
    Column("product_id", "BIGINT", "The item."),
    Column("category_id", "BIGINT", "The item's category."),
    Column("category_code", "VARCHAR", "The category's name."),
    Column("brand", "VARCHAR", "The item's brand."),
    Column("price", "DOUBLE", "The item's price."),
    Column("user_id", "BIGINT", "The customer."),
    Column("user_session", "VARCHAR", "The customer's session."),
)
DATASET = Column("dataset", "VARCHAR", "The dataset of the file that delivered it.")
# A table of the catalog, with the path, dataset and only_day of each `_source`: a loaded file's typed key.
LOADED_FILES = "_ingest.loaded_files"


@warning_check
def files_arrive_in_order(plan: Plan) -> list[Finding]:
    """No file starts before one that arrived earlier."""
    findings = []
    latest_start: dict[str, tuple[datetime, str]] = {}
    files = sorted((file for file in plan.loaded.files if file.is_actions), key=lambda file: file.version.found)
    for _, together in groupby(files, key=lambda file: file.version.found):
        starts = [(f, min(r.first for r in rows.values())) for f in together if (rows := plan.loaded.in_range(f))]
        for file, start in starts:
            earlier_start, earlier = latest_start.get(file.typed.dataset, (start, ""))
            if start < earlier_start:
                message = f"{file.path} starts at {start}, before {earlier}, which arrived earlier"
                findings.append(Finding(message, [file.path, earlier], list(plan.loaded.in_range(file))))
        for file, start in starts:
            dataset = file.typed.dataset
            latest_start[dataset] = max((start, file.path), latest_start.get(dataset, (start, "")))
    return findings


class RawEvents(DailyOutput):
    name = "raw_events"
    description = "One row per delivered event row, with its values as delivered and its file and line."
    group = "events"
    warning_checks = (files_arrive_in_order,)
    reads_landed_files = True

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (
            *(Column(column.name, "VARCHAR", "As delivered.") for column in EVENT),
            Column("other_columns", "MAP(VARCHAR, VARCHAR)", "The file's remaining columns, as delivered."),
            DATASET,
            DT._replace(description="The day, or NULL if the row was dropped or filtered."),
            PATH._replace(name="_file"),
            LINE._replace(name="_line"),
        )

    def inputs(self, plan: Plan) -> dict[date, str]:
        return {day: fingerprint([file.typed.key for file in self.files(plan, day)]) for day in plan.loaded.event_days}

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        return partial(count_day, plan.home, key, self.files(plan, key))

    def direct_files(self, plan: Plan) -> Sequence[LoadedFile]:
        return [file for file in plan.loaded.files if file.is_actions]

    def rows_without_a_day(self, plan: Plan) -> int:
        files = self.direct_files(plan)
        in_days = sum(day.rows for file in files for day in plan.loaded.in_range(file).values())
        return sum(file.typed.rows + file.typed.dropped + file.typed.filtered for file in files) - in_days

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        return {"files": len(self.files(plan, day))}

    def view(self, plan: Plan, *internal: Column) -> str:
        """Reads the landed copies themselves, and takes each row's day from the typed rows."""
        home, present = plan.home, set(names_in(plan.home.landed))
        files = [file for file in self.direct_files(plan) if file.version.copy_name in present]
        files = [
            file
            for file in files
            if file.has_rows and not file.version.failure and (home.typed / file.typed.key).exists()
        ]
        if not files:
            return sql.no_rows(self.columns(plan.settings))
        layouts: dict[tuple[object, ...], list[LoadedFile]] = defaultdict(list)
        for file in files:
            landed = file.typed.reshaped or file.version.landed
            layouts[file.typed.dataset, landed.layout].append(file)
        delivered = " union all ".join(_delivered_rows(plan, group) for group in layouts.values())
        mixed = [home.typed / file.typed.key for file in files if file.typed.days and not file.only_day]
        days = lines_by_day("_line", [f"{sql.exact(folder)}/dt=*/*.parquet" for folder in mixed])
        return f"""
            select * from (
                select {", ".join(EVENT_COLUMNS)}, other_columns, files.dataset,
                    case when not is_filtered then coalesce(files.only_day, days.dt) end as dt,
                    files.path as _file, _line
                from ({delivered}) as delivered
                inner join {LOADED_FILES} as files using (_source)
                left join ({days}) as days using (_source, _line, _row)
            ) where dt is null or not list_contains({sql.literals(plan[self].stale)}::date[], dt)
        """

    def rows_of_day(self, plan: Plan, day: date, connection: Connection, most: int) -> str | None:
        file = self.files(plan, day)[0]
        if not (plan.home.landed / file.version.copy_name).exists():
            return None
        typed = sql.parquet(typed_parts(plan.home, file, day))
        lines = [line for (line,) in sql.rows(connection, f"select _line from {typed} limit {most}")]
        labels = f"{sql.literal(file.typed.dataset)} as dataset, date '{day}' as dt, {sql.literal(file.path)} as _file"
        # Nothing else stops the scan before the end of the file.
        delivered = _delivered_rows(plan, [file])
        start = delivered if file.typed.reshaped else f"{delivered} limit {max(lines) + most}"
        return f"select *, {labels} from ({start}) where _line in {lines} and not is_filtered"


RAW_EVENTS = RawEvents()


def count_day(home: Home, day: date, files: Sequence[LoadedFile], connection: Connection) -> Staged:
    """A day's rows are those of the landed copies that aren't dropped or on another day."""
    copies = [(_copies(home, file)[0], file.typed.rows + file.typed.dropped) for file in files]
    # A lost copy is reported for itself, and must not hold up the other files of its day.
    landed = sql.count(connection, [copy for copy, _ in copies if copy.exists()])
    landed += sum(rows for copy, rows in copies if not copy.exists())
    elsewhere = sum(
        file.typed.dropped + sum(rows.rows for other, rows in file.typed.days.items() if other != day) for file in files
    )
    return Staged(home.stage(), landed - elsewhere)


def lines_by_day(line: str, patterns: list[str]) -> str:
    """A query for the `_source`, `_line` and `dt` of the typed rows in these files."""
    if not patterns:
        return "select '' as _source, 0::bigint as _line, 0::bigint as _row, null::date as dt where false"
    return f"select _source, {line} as _line, _row, dt from ({sql.by_day(patterns)})"


def _copies(home: Home, file: LoadedFile) -> list[Path]:
    """Where a file's rows are as typing read them, and then those that `where` left out."""
    if not file.typed.reshaped:
        return [home.landed / file.version.copy_name]
    return [home.typed / file.typed.key / name for name in (RESHAPED, *([FILTERED] if file.typed.filtered else []))]


def _delivered_rows(plan: Plan, files: list[LoadedFile]) -> str:
    """The rows of files that have one dataset and one header."""
    router = Router(plan.settings, {})
    dataset, landed = files[0].typed.dataset, files[0].typed.reshaped or files[0].version.landed
    positions = positions_found(router.kind(dataset), router.datasets[dataset], landed.columns)
    placed = [f"{f'c{positions[name]}' if name in positions else 'null'}::varchar as {name}" for name in EVENT_COLUMNS]
    others = sorted(set(range(len(landed.columns))) - {positions.get(name) for name in EVENT_COLUMNS})
    names = sql.literals(landed.columns[i] for i in others)
    values = ", ".join(f"c{i}::varchar" for i in others)
    copies = [(copy, file.typed.key) for file in files for copy in _copies(plan.home, file)]
    keys, are_filtered = sql.literals(key for _, key in copies), [copy.name == FILTERED for copy, _ in copies]
    return (
        f"select {', '.join(placed)}, map({names}::varchar[], [{values}]::varchar[]) as other_columns, "
        f"{keys}[_copy::bigint + 1] as _source, {are_filtered}[_copy::bigint + 1] as is_filtered, _line, _row "
        f"from ({landed_rows([copy for copy, _ in copies], landed, internals=True)})"
    )
