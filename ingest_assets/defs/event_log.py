"""Makes Dagster's SQLite event log several times quicker for the length of one run.

Dagster stores two events for each asset and day. For each, it makes new engines, so it compiles its SQL
again, and closes the databases, so SQLite writes its log through to disk. This keeps them open instead.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from unittest.mock import patch

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log import SqliteEventLogStorage


@contextmanager
def kept_open(instance: dg.DagsterInstance) -> Iterator[None]:
    storage = instance.event_log_storage
    if not isinstance(storage, SqliteEventLogStorage):
        yield
        return
    connect_anew = storage._connect

    with ExitStack() as cleanup:

        @cache
        def engine(shard: str) -> sa.Engine:
            with connect_anew(shard):  # creates its tables
                pooled = sa.create_engine(storage.conn_string_for_shard(shard), connect_args={"timeout": 60})
            sa.event.listen(pooled, "connect", lambda database, _: database.execute("pragma synchronous = normal"))
            cleanup.callback(pooled.dispose)
            return pooled

        cleanup.enter_context(patch.object(storage, "_connect", lambda shard: engine(shard).begin()))
        yield
