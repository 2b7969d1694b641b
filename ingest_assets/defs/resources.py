"""The resources: the home that the steps work on, and the catalog for users' own assets."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from ingest_assets.build.update import Update, updating
from ingest_assets.catalog.database import attach_catalog
from ingest_assets.core.sql import Connection
from ingest_assets.defs.metadata import for_dagster
from ingest_assets.engines.engine import prepare
from ingest_assets.errors import IngestError
from ingest_assets.outputs import open_home
from ingest_assets.storage.home import Home


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The folder that holds ingest.toml, the inbox and the warehouse."""

    root: str

    @property
    def is_shared(self) -> bool:
        """Whether the steps join an update that another holds, and ends."""
        return False

    def update(self, settled_only: bool) -> AbstractContextManager[Update]:
        """Reads the settings anew, so an edit needs no restart."""
        return updating(open_home(self.root), settled_only)

    @contextmanager
    def holding(self, log: logging.Logger) -> Iterator[None]:
        """Holds the home for one step, and shows the core's log and errors as Dagster's own."""
        core_log, forward = logging.getLogger("ingest_assets"), _Forward(log)
        core_log.addHandler(forward)
        core_log.setLevel(logging.INFO)
        try:
            with Home.open(self.root).writing():
                yield
        except (IngestError, OSError) as error:
            raise dg.Failure(for_dagster(str(error))) from None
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
        self.log.log(record.levelno, for_dagster(record.getMessage()))
