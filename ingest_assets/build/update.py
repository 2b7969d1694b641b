"""An update: one holder of the home's lock, with the ledger, scan, plan and engine that its steps share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ingest_assets.build.clearing import clear_after_refresh, clear_before_refresh, unswept_snapshots
from ingest_assets.build.refresh import refresh
from ingest_assets.core.sql import Connection
from ingest_assets.engines import open_engine
from ingest_assets.engines.engine import Engine, connect
from ingest_assets.errors import IngestError, Message, UsageError, problem_of
from ingest_assets.exports import mirror
from ingest_assets.formats.landed import Removed
from ingest_assets.landing.copies import lost_copies, unknown_copies_error
from ingest_assets.landing.inbox import Inbox, scan
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.records import Attempt
from ingest_assets.landing.survey import Survey, survey
from ingest_assets.migration import migrate
from ingest_assets.outputs import OUTPUTS
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import FORMAT_VERSION, Home


@dataclass
class Report:
    """What an update did."""

    attempts: list[Attempt] = field(default_factory=list)
    built: dict[str, set[Any]] = field(default_factory=dict)  # partitions, by output
    snapshots: dict[str, int] = field(default_factory=dict)  # the erased rankings of each
    erased: Removed = field(default_factory=Removed)  # from the landed copies that it found
    has_request: bool = False  # whether it carried out a request to forget
    errors: list[Message] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return bool(self.errors) or any(attempt.status in ("refused", "failed") for attempt in self.attempts)


class Update:
    def __init__(self, home: Home, cleanup: ExitStack, settled_only: bool) -> None:
        self.home, self.settled_only, self.report, self._cleanup = home, settled_only, Report(), cleanup
        self.ledger = Ledger(home)
        self.has_typed = False  # whether the typed rows have been brought in line with the settings
        self.is_whole_run = False  # whether no later step will build what it leaves stale

    @cached_property
    def engine(self) -> Engine:
        return self._cleanup.enter_context(open_engine(self.home))

    @cached_property
    def connection(self) -> Connection:
        """For small queries, such as previews. It needs no engine, and outlives the update."""
        return connect()

    @cached_property
    def inbox(self) -> Inbox:
        return scan(self.home, self.ledger.documents, self.settled_only, self.home.staging)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.ledger, OUTPUTS)

    def survey(self) -> Survey:
        return survey(self.ledger, self.inbox)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Puts a step's error into the report, and raises it again."""
        try:
            yield
        except (IngestError, OSError) as error:
            self.report.errors.append(problem_of(error))
            raise

    @contextmanager
    def changing_ledger(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Its records are changed before they are saved.
            self.ledger = Ledger(self.home)
            raise
        finally:
            self.__dict__.pop("plan", None)


@contextmanager
def updating(home: Home, settled_only: bool = False) -> Iterator[Update]:
    """Holds the home, and ends by refreshing the catalog, also after a step has failed.

    `settled_only` leaves out files that are still being written, and tables that were read just now.
    """
    with home.writing(), ExitStack() as cleanup:
        if home.stored_format() < FORMAT_VERSION and (error := unknown_copies_error(Ledger(home))):
            raise UsageError(error)
        migrate(home)
        update = Update(home, cleanup, settled_only)
        if error := unknown_copies_error(update.ledger):
            raise UsageError(error)
        if unswept_snapshots(update.ledger):
            update.ledger.set_clearing_due()
        try:
            yield update
        except (IngestError, OSError):
            with suppress(IngestError, OSError):
                refresh(update.plan)
            raise
        _end(update)


@contextmanager
def looking(home: Home) -> Iterator[Update]:
    """Holds the home for a dry run, which writes only to staging."""
    with home.writing(), ExitStack() as cleanup:
        yield Update(home, cleanup, settled_only=False)


def _end(update: Update) -> None:
    report, is_clearing = update.report, update.ledger.is_clearing_due
    if is_clearing:
        clear_before_refresh(update.plan)
    report.warnings += refresh(update.plan) + _publish(update)
    report.errors += lost_copies(update.ledger).values()
    if is_clearing:
        cleared = clear_after_refresh(update.plan, update.survey().router, update.engine)
        report.snapshots = cleared.snapshots
        report.warnings += cleared.warnings
        report.errors += cleared.errors


def _publish(update: Update) -> list[str]:
    is_last = update.is_whole_run or update.report.errors
    return mirror.catch_up(
        update.plan, update.home.settings.publish if is_last else update.report.built, update.is_whole_run
    )
