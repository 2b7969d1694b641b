"""Live actions: those that were posted to a server, in SQLite. They are for serving alone, and no output reads them."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from ingest_assets.storage.erasure_list import ErasureList

LIVE, FILE = "live", "actions.sqlite"
MOST_BYTES, PAGE_BYTES = 1 << 30, 4096
_SCHEMA = """
create table if not exists actions (
    number integer primary key autoincrement,
    customer text not null, time integer not null, action text not null, item text not null,
    is_date integer not null, fields text, posted_at real not null,
    unique (customer, time, action, item)
);
create table if not exists sweeps (only integer primary key, count integer not null, erased_under text not null);
insert or ignore into sweeps values (1, 0, '');
"""
_COLUMNS = "customer, time, action, item, is_date, fields"


class LiveAction(NamedTuple):
    customer: str  # source ids, so that a change of their kind loses nothing
    time: int  # microseconds
    action: str  # click, cart, order, or as in action_types
    item: str
    is_date: bool
    fields: str | None  # JSON


class LiveActions:
    """A connection, for one thread at a time."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._database = sqlite3.connect(folder / FILE, timeout=60, isolation_level=None, check_same_thread=False)
        self._database.executescript(f"""
            pragma synchronous = full; pragma secure_delete = on; pragma journal_size_limit = {1 << 26};
            pragma max_page_count = {MOST_BYTES // PAGE_BYTES}""")

    def create(self) -> None:
        self._database.executescript(f"pragma journal_mode = wal; {_SCHEMA}")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._database.execute("begin immediate")
        with self._database:
            yield

    def add(self, actions: Sequence[LiveAction], erasures: Callable[[], ErasureList]) -> None:
        """All or none, and on disk when it returns. The list is read under the lock, which a sweep needs too."""
        with self._writing():
            erased, now = erasures(), time.time()
            rows = ((*action, now) for action in actions if not (erased.customers and erased.holds(action.customer)))
            insert = f"insert into actions ({_COLUMNS}, posted_at) values (?, ?, ?, ?, ?, ?, ?) on conflict do nothing"
            self._database.executemany(insert, rows)

    def of_customer(self, customer: str, since: int) -> list[LiveAction]:
        query = f"select {_COLUMNS} from actions where customer = ? and time >= ?"
        return self._database.execute(query, (customer, since)).fetchall()

    def state(self) -> tuple[int, int]:
        """How often some were deleted, and the number of the last."""
        query = "select count, (select coalesce(max(number), 0) from actions) from sweeps"
        [state] = self._database.execute(query).fetchall()
        return tuple(state)

    def between(self, numbers: tuple[int, int], since: int, until: int) -> Iterator[list[LiveAction]]:
        """Those after the first number and up to the second whose times lie so, some at a time."""
        query = f"select {_COLUMNS} from actions where number > ? and number <= ? and time >= ? and time < ?"
        rows = self._database.execute(query, (*numbers, since, until))
        return iter(lambda: rows.fetchmany(20_000), [])

    def sweep(self, erasures: ErasureList, hours: float, loaded_until: int | None = None) -> None:
        """Deletes the erased customers' actions, those that are about to be too old, and those that are loaded."""
        database, digest, seconds = self._database, erasures.customers_digest, hours * 3600
        [(erased_under, oldest)] = database.execute(
            "select erased_under, (select posted_at from actions order by number limit 1) from sweeps"
        ).fetchall()
        is_erasing = digest not in ("", erased_under)
        # They go a little early and many at once, since readers must then read the others again.
        is_due = oldest is not None and oldest < time.time() - 0.99 * seconds + 1
        if not (is_erasing or is_due or loaded_until):
            return
        with self._writing():
            before = database.total_changes
            if is_erasing:
                customers = database.execute("select distinct customer from actions").fetchall()
                database.executemany(
                    "delete from actions where customer = ?", (c for c in customers if erasures.holds(c[0]))
                )
            if is_due:
                database.execute("delete from actions where posted_at < ?", [time.time() - 0.98 * seconds + 1])
            if loaded_until:
                database.execute("delete from actions where time < ?", [loaded_until])
            database.execute("update sweeps set count = count + ?", [database.total_changes > before])
        if is_erasing:
            # The log still has the deleted rows.
            if database.execute("pragma wal_checkpoint(truncate)").fetchone()[0]:
                raise sqlite3.OperationalError("its log is in use")
            database.execute("update sweeps set erased_under = ?", [digest])


def sweep_live_actions(folder: Path, erasures: ErasureList, hours: float) -> list[str]:
    """For a run, which may find no server to do it. Returns why it couldn't."""
    if (folder / FILE).exists():
        try:
            with closing(LiveActions(folder)) as live:
                live.create()
                live.sweep(erasures, hours)
        except sqlite3.Error as error:
            return [f"{folder / FILE}: can't be swept: {error}; run again, or stop the servers and delete it"]
    return []
