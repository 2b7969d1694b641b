"""Opening and writing catalog.duckdb. It is built aside and renamed, so an analyst's open connection blocks nothing."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from uuid import uuid4

import duckdb

from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.settings import Settings
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import connect, duckdb_config
from ingest_assets.errors import IngestError, UsageError, first_line
from ingest_assets.events.raw_events import LOADED_FILES
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.assembly import describe
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.home import Home

_LOADED_FILE_COLUMNS = [
    *(Column(name, "VARCHAR", "") for name in ("_source", "path", "dataset")),
    Column("only_day", "DATE", ""),
]


def reading_config(settings: Settings) -> dict[str, str]:
    """For a reader, which spills outside the home, since it doesn't hold it."""
    return duckdb_config(settings.memory_limit, settings.threads, Path(gettempdir(), f"duckdb-{uuid4()}"))


def open_catalog(home: Home) -> Connection:
    """A new connection that reads the catalog as it is now."""
    with ExitStack() as unless_attached:
        connection = unless_attached.enter_context(connect(reading_config(home.settings)))
        attach_catalog(connection, home)
        unless_attached.pop_all()
    return connection


def attach_catalog(connection: Connection, home: Home) -> None:
    """Attached rather than opened, or a process that still has an older catalog open would be given that one."""
    if home.settings.skip_tables:
        raise UsageError("skip_tables: is true, so there is no catalog; read the Parquet files, or set it to false")
    if not home.catalog.exists():
        raise UsageError(f"{home.catalog}: there is no catalog yet; `ingest-assets run` makes it")
    try:
        connection.execute(f"attach {sql.literal(home.catalog)} as catalog (read_only); use catalog")
    except duckdb.Error as error:
        raise IngestError(f"{home.catalog}: can't be opened: {first_line(error)}; `run` writes it anew") from None
    with suppress(duckdb.CatalogException):
        connection.execute(f"use catalog.{sql.identifier(home.settings.catalog_schema)}")


def stage_catalog(plan: Plan, views: Sequence[View]) -> Path:
    """A catalog of the current partitions, which a rename can put in place."""
    staged = plan.home.stage() / plan.home.catalog.name
    # Not built in the home: DuckDB misplaces its log where the path holds a `?`.
    with TemporaryDirectory() as folder, connect() as connection:
        built = Path(folder, staged.name)
        try:
            connection.execute(f"attach {sql.literal(built)} as _aside (storage_version 'v1.4.0'); use _aside")
            _define_views(connection, plan, views)
            connection.execute("use memory.main; detach _aside")
        except duckdb.Error as error:
            remedy = "`ingest-assets verify` finds damaged files"
            raise IngestError(f"{plan.home.catalog}: can't be written: {first_line(error)}; {remedy}") from None
        shutil.move(built, staged)
    return staged


def _define_views(connection: Connection, plan: Plan, views: Sequence[View]) -> None:
    settings = plan.settings
    schema = f"_aside.{sql.identifier(settings.catalog_schema)}"

    def qualified(name: str) -> str:
        return f"{schema}.{sql.identifier(name)}"

    connection.execute(f"begin; create schema _ingest; create schema if not exists {schema}")
    files = [(file.typed.key, file.path, file.typed.dataset, file.only_day) for file in plan.loaded.files]
    sql.store(connection, LOADED_FILES, _LOADED_FILE_COLUMNS, files)

    for output in dailies_of(plan):
        name = qualified(settings.output_name(output.name))
        _create_view(connection, name, output.view(plan), output.description, output.columns(settings))
    for view in views:
        name = qualified(settings.output_name(view.name))
        if view.parameters:
            body = f"{'table' if view.columns(settings) else ''} {view.query(plan, connection)}"
            connection.execute(f"create macro {name}({view.parameters}) as {body}")
        else:
            _create_view(connection, name, view.query(plan, connection), view.description, view.columns(settings))

    for table in plan[README_TABLES].all_current:
        if table.lower() in map(str.lower, settings.outputs.values()):
            raise UsageError(f"outputs, datasets.{table}: a README table and an output are both called {table}")
        described = describe(plan.loaded.tables[table])
        comment = "\n\n".join(filter(None, (described.title, described.text)))
        _create_view(connection, qualified(table), README_TABLES.view(plan, table), comment, described.columns)
    connection.execute("commit")


def _create_view(connection: Connection, name: str, query: str, comment: str, columns: Sequence[Column]) -> None:
    statements = [f"create view {name} as {query}", f"comment on view {name} is {sql.literal(comment)}"]
    statements += [
        f"comment on column {name}.{sql.identifier(column.name)} is {sql.literal(column.description)}"
        for column in columns
        if column.description
    ]
    connection.execute(";\n".join(statements))
