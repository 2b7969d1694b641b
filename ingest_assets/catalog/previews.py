"""A few rows of an output, short enough to show, and without customers."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

from ingest_assets.catalog.privacy import may_be_shown, private_columns
from ingest_assets.catalog.rejects import REJECTS_VIEW
from ingest_assets.core import sql
from ingest_assets.core.columns import Column, name_key
from ingest_assets.core.sql import Connection
from ingest_assets.errors import HIDDEN
from ingest_assets.planning.output import DailyOutput
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe, table_rows
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.partitions import REJECTS

ROWS, LIST_ITEMS, CHARACTERS = 5, 4, 120
Rows = list[dict[str, Any]]


def day_preview(plan: Plan, output: DailyOutput, day: date, connection: Connection) -> Rows:
    query = output.rows_of_day(plan, day, connection, ROWS)
    columns = [column for column in _public(plan, output.stored_columns(plan.settings)) if column.name != "dt"]
    return _shortened(connection, query, columns) if query else []


def table_preview(plan: Plan, table: str, connection: Connection) -> Rows:
    columns = describe(plan.loaded.tables[table]).columns
    files = plan[README_TABLES].files(table)[:ROWS]
    shown = _public(plan, columns)
    return _shortened(connection, table_rows(files, columns), shown) if shown else []


def sample_rejects(plan: Plan, connection: Connection, files: int = 10) -> Rows:
    """The first rejects of the files that arrived last."""
    samples: Rows = []
    for file in [file for file in reversed(plan.loaded.files) if file.typed.rejects][:files]:
        if (listed := plan.home.typed / file.typed.key / REJECTS).exists():
            query = (
                f"select {sql.literal(file.path)} as path, * from {sql.parquet([listed])} order by line, column_name"
            )
            samples += _shortened(connection, query, REJECTS_VIEW.columns(plan.settings), ("path", "reason"))
    return [
        row | {"value": HIDDEN}
        if row["value"] and not may_be_shown(plan.settings, row["value"], row["column_name"])
        else row
        for row in samples
    ]


def _public(plan: Plan, columns: Sequence[Column]) -> list[Column]:
    private = private_columns(plan.settings)
    return [column for column in columns if name_key(column.name) not in private]


def _shortened(connection: Connection, query: str, columns: Sequence[Column], whole: Collection[str] = ()) -> Rows:
    cells = []
    for column in columns:
        name = sql.identifier(column.name)
        text = f"{name}::varchar"
        if column.type.endswith("[]"):
            text = f"if(len({name}) > {LIST_ITEMS}, ({name}[:{LIST_ITEMS}]::varchar)[:-2] || ', …]', {text})"
        cells.append(f"{text if column.name in whole else f'left({text}, {CHARACTERS})'} as {name}")
    return sql.records(connection, f"select {', '.join(cells)} from ({query} limit {ROWS})")
