"""Writing catalog.duckdb: built aside and renamed, so an analyst's open connection blocks nothing."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from uuid import uuid4

import duckdb
from pydantic_core import to_json

from ingest_assets.errors import IngestError, UsageError, first_line
from ingest_assets.names import DAILY_ASSETS
from ingest_assets.outputs import COLUMNS, DESCRIPTIONS, Column
from ingest_assets.planning.plan import Plan
from ingest_assets.reporting import views
from ingest_assets.reporting.files import FileRow, day_rows
from ingest_assets.tables.assembly import describe, table_rows
from ingest_assets.warehouse import sql
from ingest_assets.warehouse.engine import connect, duckdb_config
from ingest_assets.warehouse.home import Home
from ingest_assets.warehouse.publishing import parts
from ingest_assets.warehouse.sql import Connection

_SOURCE_COLUMNS = [
    Column(name, type, "")
    for name, type in {
        "_source": "VARCHAR",
        "path": "VARCHAR",
        "dataset": "VARCHAR",
        "only_day": "DATE",
    }.items()
]


def open_catalog(home: Home) -> Connection:
    if home.settings.skip_tables:
        raise UsageError("skip_tables: is true, so there is no catalog; read the Parquet files, or set it to false")
    if not home.catalog.exists():
        raise UsageError(f"{home.catalog}: there is no catalog yet; `ingest-assets run` makes it")
    config = duckdb_config(home.settings.memory_limit, home.settings.threads, Path(gettempdir(), f"duckdb-{uuid4()}"))
    connection = connect(config)
    # Attached rather than opened, or a process that still has an older catalog open would be given that one.
    try:
        connection.execute(f"attach {sql.literal(home.catalog)} as catalog (read_only); use catalog")
    except duckdb.Error as error:
        connection.close()
        raise IngestError(f"{home.catalog}: can't be opened: {first_line(error)}; `run` writes it anew") from None
    with suppress(duckdb.CatalogException):
        connection.execute(f"use catalog.{sql.identifier(home.settings.catalog_schema)}")
    return connection


def write_catalog(plan: Plan, files: list[FileRow]) -> None:
    staged = plan.home.stage() / plan.home.catalog.name
    # Not built in the home: DuckDB misplaces its log where the path holds a `?`.
    with TemporaryDirectory() as folder, connect() as connection:
        built = Path(folder, staged.name)
        try:
            connection.execute(f"attach {sql.literal(built)} as _aside (storage_version 'v1.4.0'); use _aside")
            define_views(connection, plan, files)
            connection.execute("use memory.main; detach _aside")
        except duckdb.Error as error:
            raise IngestError(f"{plan.home.catalog}: can't be written: {_cause(plan, error)}") from None
        shutil.move(built, staged)
    staged.replace(plan.home.catalog)


def _cause(plan: Plan, error: duckdb.Error) -> str:
    for source in plan.loaded.sources:
        if not (copy := plan.home.landed / source.version.copy_name).exists():
            return f"{copy} is lost; restore it from a backup, put {source.path} back in the inbox, or `retract` it"
    return first_line(error)


def define_views(connection: Connection, plan: Plan, files: list[FileRow]) -> None:
    settings = plan.settings
    [(database,)] = sql.rows(connection, "select current_database()")
    schema = f"{sql.identifier(database)}.{sql.identifier(settings.catalog_schema)}"

    def qualified(view: str) -> str:
        return f"{schema}.{sql.identifier(settings.output_name(view))}"

    connection.execute(f"begin; create schema _ingest; create schema if not exists {schema}")
    sources = [(s.typed.key, s.path, s.typed.dataset, views.only_day(s)) for s in plan.loaded.sources]
    _store(connection, views.SOURCES, _SOURCE_COLUMNS, sources)
    _store(connection, "_ingest.file_rows", COLUMNS["files"], files)
    _store(connection, "_ingest.day_rows", COLUMNS["days"], day_rows(plan))

    # No view or macro names another, so all work whatever the catalog is attached as.
    queries = {asset: views.daily_rows(plan, asset) for asset in DAILY_ASSETS if asset != "raw_events"}
    enriched = f"with enriched_rows as ({queries['enriched_impressions']})"
    queries |= {
        "raw_events": views.raw_events(plan),
        "training_examples": f"{enriched} select * from ({sql.statement('reporting/training_examples')})",
        "days": "select * from _ingest.day_rows",
        "files": "select * from _ingest.file_rows",
        "rejects": views.rejects(plan),
    }
    for view, query in queries.items():
        _create_view(connection, qualified(view), query, DESCRIPTIONS[view], COLUMNS[view])

    fixed = settings.actions_start_date
    first_day = f"date '{fixed}'" if fixed else f"day::date - {settings.actions_lookback_days}"
    latest = sql.statement("reporting/latest_actions").replace("$most", str(settings.past_actions_count))
    connection.execute(
        f"create macro {qualified('latest_actions')}(day) as table with actions_in_lookback as "
        f"(select * from ({queries['actions']}) where dt >= {first_day} and dt < day::date) select * from ({latest})"
    )

    renamed = {name.lower() for name in settings.outputs.values()}
    for table in (table for table in plan.tables if table not in plan.stale_tables):
        if table.lower() in renamed or table.lower() in {view for view in queries if view not in settings.outputs}:
            raise UsageError(f"outputs, datasets.{table}: a README table and an output are both called {table}")
        described = describe(plan.tables[table])
        query = table_rows(parts(plan.home.tables / table), described.columns)
        comment = "\n\n".join(filter(None, (described.title, described.text)))
        _create_view(connection, f"{schema}.{sql.identifier(table)}", query, comment, described.columns)
    connection.execute("commit")


def _store(connection: Connection, table: str, columns: Sequence[Column], rows: Sequence[Sequence[object]]) -> None:
    """Through JSON, which is far quicker than binding each row."""
    cells = ", ".join(f"cells[{i + 1}]::{c.type} as {sql.identifier(c.name)}" for i, c in enumerate(columns))
    parsed = """select unnest(from_json($rows, '[["varchar"]]')) as cells"""
    connection.execute(f"create table {table} as select {cells} from ({parsed})", {"rows": to_json(rows).decode()})


def _create_view(connection: Connection, name: str, query: str, comment: str, columns: Sequence[Column]) -> None:
    statements = [f"create view {name} as {query}", f"comment on view {name} is {sql.literal(comment)}"]
    statements += [
        f"comment on column {name}.{sql.identifier(column.name)} is {sql.literal(column.description)}"
        for column in columns
        if column.description
    ]
    connection.execute(";\n".join(statements))
