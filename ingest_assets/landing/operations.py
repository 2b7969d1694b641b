"""The three things that change the loaded files: land, reload and retract."""

from collections.abc import Collection
from contextlib import suppress

from ingest_assets.errors import Refused
from ingest_assets.intake.ledger import Ledger
from ingest_assets.intake.records import Attempt
from ingest_assets.integrations.warehouse_tables import Poll, due_tables
from ingest_assets.landing.attempts import attempt_of, now
from ingest_assets.landing.candidates import md5_of
from ingest_assets.landing.loader import Loader
from ingest_assets.landing.paths import known_paths
from ingest_assets.landing.survey import survey
from ingest_assets.warehouse.engine import Engine
from ingest_assets.warehouse.home import Home


def land(home: Home, engine: Engine, settled_only: bool = False, reload: Collection[str] = ()) -> list[Attempt]:
    """`settled_only` leaves out files that are still being written, and tables that were read just now."""
    with home.writing():
        ledger = Ledger(home)
        found = survey(home, ledger, settled_only)
        tables = due_tables(home, ledger) if settled_only else home.settings.tables
        polls = [Poll(home, ledger, found.router, name) for name in tables]
        for poll in polls:
            poll.read(engine.connection, reload)
            found.inbox.entries |= poll.entries
        # A changed day is loaded as a reloaded file is, so it is never taken for a rolling export.
        polled = [path for poll in polls for path in poll.entries]
        forced = {*reload, *found.to_restore, *polled} & found.inbox.entries.keys()
        attempts = Loader(home, ledger, found, engine).load(forced) if found.has_work or forced else []
        for poll in polls:
            poll.record(attempts)
        return [*(failure for poll in polls for failure in poll.failures), *attempts]


def retype(home: Home, engine: Engine) -> None:
    """Brings the loaded files' typed rows in line with the settings, and reads nothing new."""
    with home.writing():
        ledger = Ledger(home)
        found = survey(home, ledger)
        if found.to_retype:
            Loader(home, ledger, found, engine).retype()


def reload(home: Home, engine: Engine, path: str) -> list[Attempt]:
    """Reads a file again. One that has left the inbox comes back from its landed copy."""
    with home.writing():
        ledger = Ledger(home)
        found = survey(home, ledger)
        paths = known_paths(home, path, unread_too=True)
        files = [ledger.files[path] for path in paths if path in ledger.files]
        restored = []
        for file in files:
            # A table's day is landed anew only if it has changed.
            is_table_day = found.router.is_table_day(file.path)
            from_copy = file.status == "retracted" if is_table_day else file.path not in found.inbox.entries
            for version in file.versions:
                version.retracted = False
            if file.status == "retracted":
                file.status, file.message, file.processed_at = "accepted", "", now()
            if from_copy and file.versions:
                restored.append(attempt_of(file, "loaded", "from its landed copy", file.versions[-1].typed))
        ledger.save(files, attempts=restored)
        return restored + land(home, engine, reload=paths)


def retract(home: Home, engine: Engine, path: str) -> list[Attempt]:
    with home.writing():
        retype(home, engine)
        ledger = Ledger(home)
        files = [ledger.files[path] for path in known_paths(home, path)]
        present = survey(home, ledger).inbox.entries
        for file in files:
            # What is meant is the file as it is now, even if it has changed since it was read.
            if (entry := present.get(file.path)) and entry.stat != file.stat:
                with suppress(Refused):
                    file.md5, file.stat = md5_of(entry), entry.stat
            file.status, file.message, file.processed_at = "retracted", "", now()
            for version in file.versions:
                version.retracted = True
        attempts = [attempt_of(file, "retracted", "") for file in files]
        ledger.save(files, attempts=attempts)
        return attempts
