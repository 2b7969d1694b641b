"""The one resource: a home, and the engine that works on it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from ingest_assets.errors import IngestError
from ingest_assets.integrations import syncing
from ingest_assets.integrations.spark import SparkEngine
from ingest_assets.reporting.finishing import finish
from ingest_assets.warehouse.engine import Engine, LocalEngine, duckdb_config, prepare
from ingest_assets.warehouse.home import Home


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The folder that holds ingest.toml, the inbox and the warehouse."""

    root: str
    # `ingest-assets run` launches several runs, and finishes once itself.
    finish_each_run: bool = True

    def open(self) -> Home:
        """Reads the settings anew, so an edit needs no restart."""
        return Home.open(self.root)

    @contextmanager
    def step(self, log: logging.Logger) -> Iterator[tuple[Home, Engine]]:
        """Holds the home for one step, and shows the core's log and errors as Dagster's own."""
        forward = _Forward(log)
        logging.getLogger("ingest_assets").addHandler(forward)
        logging.getLogger("ingest_assets").setLevel(logging.INFO)
        try:
            home = self.open()
            with home.writing(), open_engine(home) as engine:
                yield home, engine
        except (IngestError, OSError) as error:
            raise dg.Failure(str(error)) from None
        finally:
            logging.getLogger("ingest_assets").removeHandler(forward)

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        if self.finish_each_run and context.run and context.log:
            with (home := self.open()).writing():
                for warning in syncing.catch_up(finish(home)):
                    context.log.warning(warning)


@contextmanager
def open_engine(home: Home) -> Iterator[Engine]:
    config = duckdb_config(home.settings.memory_limit, home.settings.threads, home.stage())
    # The resource leaves its connection open if the body raises, so the connection closes itself too.
    with (
        DuckDBResource(database=":memory:", connection_config=config).get_connection() as connection,
        connection,
    ):
        prepare(connection)
        yield SparkEngine(connection, home) if home.settings.engine == "spark" else LocalEngine(connection)


class _Forward(logging.Handler):
    def __init__(self, log: logging.Logger) -> None:
        super().__init__()
        self.log = log

    def emit(self, record: logging.LogRecord) -> None:
        self.log.log(record.levelno, record.getMessage())
