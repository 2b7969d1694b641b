"""The three things that change the loaded files: land, reload and retract."""

import logging
import time
from contextlib import suppress
from dataclasses import replace

from ingest_assets.build.update import Update
from ingest_assets.core.paths import table_day
from ingest_assets.core.phrases import listed
from ingest_assets.core.progress import Progress
from ingest_assets.erasure.remains import other_holders
from ingest_assets.errors import Refused, UsageError
from ingest_assets.formats.delivered import Delivered
from ingest_assets.landing.attempts import PURGED, attempt_of, now
from ingest_assets.landing.copies import check_copies
from ingest_assets.landing.hashing import md5_of
from ingest_assets.landing.known_paths import known_paths
from ingest_assets.landing.polls import Poll, detach, due_tables
from ingest_assets.landing.records import Attempt
from ingest_assets.landing.survey import Survey
from ingest_assets.loading.loader import Loader
from ingest_assets.loading.placer import Placer
from ingest_assets.loading.sweeper import Sweeper
from ingest_assets.loading.typist import Typist

log = logging.getLogger(__name__)

MOST_WAITS = 3


def has_landing(update: Update) -> bool:
    return update.survey().has_work or bool(update.home.settings.tables or update.reloads)


def land(update: Update) -> list[Attempt]:
    """Reads what is new or changed in every source, and what is to be reloaded whether it is or not."""
    reload, update.reloads = update.reloads, set()
    with update.changing_ledger():
        _let_requests_settle(update)
        surveyed, attempts = _prepared_survey(update)
        ledger = update.ledger
        tables = due_tables(ledger) if update.settled_only else update.home.settings.tables
        polls = [Poll(ledger, surveyed.router, name) for name in tables]
        with Progress("landed_files", len(polls), "tables") as progress:
            for poll in polls:
                poll.read(update.engine.connection, reload)
                attempts += poll.failures
                progress.advance()
        polled = {path: entry for poll in polls for path, entry in poll.entries.items()}
        surveyed.inbox = replace(surveyed.inbox, entries=surveyed.inbox.entries | polled)
        # A changed day is loaded as a reloaded file is, so it is never taken for a rolling export.
        forced = {*reload, *polled} & surveyed.inbox.entries.keys()
        loaded: list[Attempt] = []
        if surveyed.has_work or forced:
            sweeper = sweeper_of(update, surveyed)
            loaded = Loader(surveyed, sweeper).load(forced)
            update.report.erased += sweeper.removed
            update.report.has_request |= sweeper.has_request
        for poll in polls:
            poll.record(loaded)
        update.inbox.changed_documents, update.has_typed = [], True
    return _reported(update, attempts + loaded)


def retype(update: Update) -> None:
    """Brings the loaded files' typed rows in line with the settings, and reads nothing new."""
    if update.has_typed:
        return
    surveyed = update.survey()
    if surveyed.to_retype or surveyed.to_detach or surveyed.to_sweep:
        with update.changing_ledger():
            surveyed, attempts = _prepared_survey(update)
            sweeper = sweeper_of(update, surveyed)
            (loader := Loader(surveyed, sweeper)).retype()
            update.report.erased += sweeper.removed
        _reported(update, attempts + loader.attempts)
    update.has_typed = True


def reload(update: Update, path: str) -> None:
    """Has the run read a file again. One that has left the inbox comes back from its landed copy."""
    with update.changing_ledger():
        ledger, present = update.ledger, update.inbox.entries
        paths = known_paths(ledger, path, present)
        files = [ledger.files[path] for path in paths if path in ledger.files and not ledger.files[path].is_detached]
        if gone := [f.path for f in files if f.is_purged and f.path not in present and not table_day(f.path)]:
            raise UsageError(f"{gone[0]}: was purged, and is not in the inbox; put it back there, and reload it")
        restored = []
        ledger.retractions.lift(paths)
        for file in files:
            # A table's day is landed anew only if it has changed.
            from_copy = file.status == "retracted" if table_day(file.path) else file.path not in present
            for version in file.versions:
                version.retracted = False
            if file.status == "retracted":
                file.status, file.processed_at = "accepted" if file.versions else "waiting", now()
                file.message, file.is_purged = "", False
            if from_copy and file.versions:
                restored.append(attempt_of(file, "loaded", "from its landed copy", file.versions[-1].typed))
        ledger.save(files, attempts=restored)
    _reported(update, restored)
    update.reloads.update(paths)
    update.report.reloaded.update(paths)
    update.inbox.unsettled.difference_update(paths)


def retract(update: Update, path: str, purge: bool = False) -> None:
    """Takes a file's rows out. Unless it is purged, its landed copy stays, so that `reload` can bring them back."""
    with update.changing_ledger():
        retype(update)
        files = [update.ledger.files[path] for path in known_paths(update.ledger, path)]
        for file in files:
            # What is meant is the file as it is now, even if it has changed since it was read.
            if (entry := update.inbox.entries.get(file.path)) and entry.stat != file.stat and not entry.error:
                with suppress(Refused), entry.source.open(entry) as location:
                    file.md5, file.stat = md5_of(Delivered(location, entry.member)), entry.stat
            file.status, file.processed_at, file.is_detached = "retracted", now(), False
            for version in file.versions:
                version.retracted = True
            file.message, file.problem, file.is_purged = "", None, purge or file.is_purged
        attempts = [attempt_of(file, "retracted", PURGED * file.is_purged) for file in files]
        update.ledger.retractions.add(file for file in files if not table_day(file.path))
        update.report.warnings += other_holders(update.ledger, files, purge)
        if purge:
            update.ledger.set_clearing_due()
            for file in files:
                file.versions = []
        update.ledger.save(files, attempts=attempts)
    _reported(update, attempts)


def _let_requests_settle(update: Update) -> None:
    """Half an id is another customer's, so a file of erasures is read only once it has been still."""
    settings = update.home.settings
    if update.settled_only or all(section.kind != "erasures" for section in settings.datasets.values()):
        return
    for is_last in (*[False] * MOST_WAITS, True):
        surveyed = update.survey()
        requests = [update.inbox.entries[path] for path in surveyed.to_read if surveyed.router.is_erasures(path)]
        waits = {each.path: each.written_at / 1e9 + settings.settle_seconds - time.time() for each in requests}
        if not (young := [path for path, seconds in waits.items() if seconds > 0]):
            return
        if is_last:
            update.inbox.unsettled.update(young)
            update.report.errors.append(f"{listed(young)}: is still being written, so nobody in it was erased yet")
            return
        log.info("Waiting for %s to be still for settle_seconds", listed(young))
        time.sleep(min(max(waits.values()), settings.settle_seconds))
        del update.inbox


def _prepared_survey(update: Update) -> tuple[Survey, list[Attempt]]:
    """First does what changes a survey's answer: detaching tables' days, and setting damaged copies aside."""
    ledger, surveyed = update.ledger, update.survey()
    attempts = detach(ledger, surveyed.to_detach) if surveyed.to_detach else []
    surveyed = update.survey() if surveyed.to_detach else surveyed
    # A copy that is about to be read is checked even if nothing has touched it, or its file would get the blame.
    suspects = [*surveyed.to_check, *(v.copy_name for path in surveyed.to_retype for v in ledger.files[path].versions)]
    if suspects and check_copies(ledger, suspects):
        surveyed = update.survey()
    return replace(surveyed, to_check=[]), attempts


def sweeper_of(update: Update, surveyed: Survey) -> Sweeper:
    placer = Placer(update.home, update.ledger, surveyed.router, surveyed.inbox.readmes)
    return Sweeper(update.ledger, Typist(update.home, placer, update.engine))


def _reported(update: Update, attempts: list[Attempt]) -> list[Attempt]:
    update.report.attempts += attempts
    return attempts
