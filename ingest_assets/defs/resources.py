"""The resources: the home that the steps work on, and the catalog for users' own assets."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from dagster_duckdb import DuckDBResource

from ingest_assets.catalog.database import attach_catalog
from ingest_assets.core.sql import Connection
from ingest_assets.engines.engine import prepare
from ingest_assets.outputs import open_home


class HomeResource(dg.ConfigurableResource):  # type: ignore[type-arg]
    """The folder that holds ingest.toml, the inbox and the warehouse."""

    root: str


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
