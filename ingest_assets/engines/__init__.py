"""Where units of work run: in this process, or on Spark."""

from collections.abc import Iterator
from contextlib import contextmanager

from ingest_assets.engines.engine import Engine, LocalEngine, connect, duckdb_config
from ingest_assets.storage.home import Home


@contextmanager
def open_engine(home: Home) -> Iterator[Engine]:
    """The engine that the settings choose. The caller holds the home, in whose staging folder it spills."""
    with connect(duckdb_config(home.settings.memory_limit, home.settings.threads, home.stage())) as connection:
        if home.settings.engine == "spark":
            from ingest_assets.engines.spark import SparkEngine

            yield SparkEngine(connection, home)
        else:
            yield LocalEngine(connection)
