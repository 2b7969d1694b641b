"""A few rows of an output, short enough to show."""

from datetime import date
from typing import Any

from ingest_assets.outputs import COLUMNS, Column
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting import views
from ingest_assets.tables.assembly import describe, table_rows
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.publishing import REJECTS, parts
from ingest_assets.warehouse.sql import Connection

ROWS, LIST_ITEMS, CHARACTERS = 5, 4, 120
Rows = list[dict[str, Any]]


def day_preview(plan: Plan, asset: str, day: date, connection: Connection) -> Rows:
    if asset == "raw_events":
        source = plan.events[day][0]
        typed = parts(plan.home.typed / source.typed.key / f"dt={day}")
        lines = [line for (line,) in sql.rows(connection, f"select _line from {sql.parquet(typed)} limit {ROWS}")]
        # Nothing else stops the scan before the end of the file.
        query = f"select * from ({views.delivered_rows(plan, [source])} limit {max(lines)}) where _line in {lines}"
        return _shortened(connection, query, [c for c in COLUMNS[asset] if c.name not in ("dataset", "dt", "_file")])
    files = parts(plan.home.partition(asset, day))[:1]
    columns = [column for column in COLUMNS[asset] if column.name != "dt"]
    return _shortened(connection, f"select * from {sql.parquet(files)}", columns) if files else []


def table_preview(plan: Plan, table: str, connection: Connection) -> Rows:
    columns = describe(plan.tables[table]).columns
    return _shortened(connection, table_rows(parts(plan.home.tables / table)[:ROWS], columns), columns)


def sample_rejects(plan: Plan, connection: Connection, files: int = 10) -> Rows:
    """The first rejects of the files that arrived last."""
    found: Rows = []
    for source in [source for source in reversed(plan.loaded.sources) if source.typed.rejects][:files]:
        listed = sql.parquet([plan.home.typed / source.typed.key / REJECTS])
        query = f"select {sql.literal(source.path)} as path, * from {listed} order by line, column_name"
        found += _shortened(connection, query, list(COLUMNS["rejects"]))
    return found


def _shortened(connection: Connection, query: str, columns: list[Column]) -> Rows:
    cells = []
    for column in columns:
        name = sql.identifier(column.name)
        text = f"{name}::varchar"
        if column.type.endswith("[]"):
            text = f"if(len({name}) > {LIST_ITEMS}, ({name}[:{LIST_ITEMS}]::varchar)[:-2] || ', …]', {text})"
        cells.append(f"left({text}, {CHARACTERS}) as {name}")
    return sql.records(connection, f"select {', '.join(cells)} from ({query} limit {ROWS})")
