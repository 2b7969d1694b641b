"""Keeping Dagster's SQLite files open while the command runs.

Dagster connects anew for each event. Closing then folds the file's log into it and waits for the disk, which took
longer than all the work of a small run.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Dialect, Engine, event


class _Kept(sqlite3.Connection):
    idle: list["_Kept"]

    def close(self) -> None:
        self.rollback()
        self.idle.append(self)


@contextmanager
def kept_connections() -> Iterator[None]:
    """A power cut may then lose the last events, but damages no file. No output rests on Dagster's records."""
    idle: dict[str, list[_Kept]] = defaultdict(list)
    engines: dict[URL, Engine] = {}
    statements: dict[Any, Any] = {}

    def connect(dialect: Dialect, _: object, arguments: list[Any], options: dict[str, Any]) -> _Kept | None:
        if dialect.name != "sqlite":
            return None
        if kept := idle[arguments[0]]:
            return kept.pop()
        options["check_same_thread"] = False
        connection = _Kept(*arguments, **options)
        connection.executescript("pragma journal_mode = wal; pragma synchronous = normal")
        connection.idle = kept
        return connection

    def share_statements(connection: Connection) -> None:
        # Compiled statements are cached by engine and dialect, and each event has new ones of both.
        if connection.dialect.name == "sqlite":
            first = engines.setdefault(connection.engine.url, connection.engine)
            connection.dialect = first.dialect
            connection.execution_options(compiled_cache=statements)

    event.listen(Engine, "do_connect", connect)
    event.listen(Engine, "engine_connect", share_statements)
    try:
        yield
    finally:
        event.remove(Engine, "do_connect", connect)
        event.remove(Engine, "engine_connect", share_statements)
        for connection in (connection for kept in idle.values() for connection in kept):
            sqlite3.Connection.close(connection)
