"""Keeping Dagster's SQLite files open while the command runs.

Dagster connects anew for each event. Closing then folds the file's log into it and waits for the disk, which took
longer than all the work of a small run.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Dialect, Engine, event


class _Kept(sqlite3.Connection):
    idle: list["_Kept"]

    def close(self) -> None:
        self.rollback()
        self.idle.append(self)


@contextmanager
def kept_connections() -> Iterator[None]:
    """A power cut may then lose the last events, but damages no file. No output rests on Dagster's records."""
    idle: dict[str, list[_Kept]] = defaultdict(list)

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

    event.listen(Engine, "do_connect", connect)
    try:
        yield
    finally:
        event.remove(Engine, "do_connect", connect)
        for connection in (connection for kept in idle.values() for connection in kept):
            sqlite3.Connection.close(connection)
