"""The resources: the home that the steps work on, and the catalog for users' own assets."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from ingest_assets.build.update import Update, updating
from ingest_assets.catalog.database import attach_catalog
from ingest_assets.core.phrases import printable, printable_lines
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import prepare
from ingest_assets.errors import IngestError
from ingest_assets.outputs import open_home


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The folder that holds ingest.toml, the inbox and the warehouse."""

    root: str

    def update(self, settled_only: bool) -> AbstractContextManager[Update]:
        """Reads the settings anew, so an edit needs no restart."""
        return updating(open_home(self.root), settled_only)

    @contextmanager
    def step(self, log: logging.Logger, settled_only: bool = False) -> Iterator[Update]:
        """Holds the home for one step, and shows the core's log and errors as Dagster's own."""
        core_log, forward = logging.getLogger("ingest_assets"), _Forward(log)
        core_log.addHandler(forward)
        core_log.setLevel(logging.INFO)
        try:
            with self.update(settled_only) as update:
                yield update
            for warning in update.report.warnings:
                log.warning(printable(warning))
        except (IngestError, OSError) as error:
            raise dg.Failure(printable_lines(str(error))) from None
        finally:
            core_log.removeHandler(forward)


class CatalogResource(DuckDBResource):
    """Read-only connections to the home's catalog. Each new one sees what the steps before it have committed."""

    root: str
    database: str = ":memory:"

    @contextmanager
    def get_connection(self) -> Iterator[Connection]:
        # The base class leaves its connection open if the body raises, so the connection closes itself too.
        with super().get_connection() as connection, connection:
            attach_catalog(prepare(connection), open_home(self.root))
            yield connection


class _Forward(logging.Handler):
    def __init__(self, log: logging.Logger) -> None:
        super().__init__()
        self.log = log

    def emit(self, record: logging.LogRecord) -> None:
        self.log.log(record.levelno, printable(record.getMessage()))
