"""An update: one holder of the home's lock, with the ledger, scan, plan and engine that its steps share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from ingest_assets import exports
from ingest_assets.build.clearing import clear_beyond_the_warehouse, unswept_snapshots
from ingest_assets.build.commit import commit
from ingest_assets.build.report import Report
from ingest_assets.core.sql import Connection
from ingest_assets.engines import open_engine
from ingest_assets.engines.engine import Engine, connect
from ingest_assets.erasure.messages import scrub_ledger
from ingest_assets.errors import IngestError, UsageError, problem_of
from ingest_assets.exports import mirror
from ingest_assets.landing.copies import lost_copies, unknown_copies_error
from ingest_assets.landing.inbox import Inbox, scan
from ingest_assets.landing.ledger import Ledger
from ingest_assets.landing.survey import Survey, survey
from ingest_assets.migration import migrate
from ingest_assets.outputs import OUTPUTS
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.home import FORMAT_VERSION, Home
from ingest_assets.storage.live import LIVE, sweep_live_actions


class Update:
    def __init__(self, home: Home, cleanup: ExitStack, settled_only: bool) -> None:
        self.home, self.settled_only, self.report, self._cleanup = home, settled_only, Report(), cleanup
        self.ledger = Ledger(home)
        self.has_typed = False  # whether the typed rows have been brought in line with the settings
        self.reloads: set[str] = set()  # the paths to read even if they are unchanged
        self.is_whole_run = False  # whether it has tried all that is stale
        self.is_followed = False  # whether another update is about to build the days that it leaves stale

    @cached_property
    def engine(self) -> Engine:
        return self._cleanup.enter_context(open_engine(self.home))

    @cached_property
    def connection(self) -> Connection:
        """For small queries, such as previews. It needs no engine, and outlives the update."""
        return connect()

    @cached_property
    def inbox(self) -> Inbox:
        return scan(self.ledger, self.settled_only, self.home.staging)

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.ledger, OUTPUTS)

    def survey(self) -> Survey:
        return survey(self.ledger, self.inbox)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Puts an error into the report. Only bad settings or a bad home end the update."""
        try:
            yield
        except UsageError:
            raise
        except (IngestError, OSError) as error:
            self.report.errors += [problem] if (problem := problem_of(error)) not in self.report.errors else []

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
    """Holds the home, and ends with a commit, also after a step has failed.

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
        yield update
        # Readers stay with the last commit until there is a better one.
        if update.has_typed and not (update.is_followed and update.plan.stale_days and not update.report.errors):
            _end(update)


@contextmanager
def dry_run(home: Home) -> Iterator[Update]:
    """Holds the home for a dry run, which writes only to staging."""
    with home.writing(), ExitStack() as cleanup:
        yield Update(home, cleanup, settled_only=False)


def _end(update: Update) -> None:
    plan, report, is_clearing = update.plan, update.report, update.ledger.is_clearing_due
    if is_clearing:
        scrub_ledger(plan.ledger)
    is_swept = not (is_clearing and update.survey().to_sweep)
    report.removed_days = commit(plan, is_swept, ends_earlier_ones=is_clearing)
    tried = plan.settings.published if update.is_whole_run or report.errors else report.built
    report.warnings += exports.catch_up(plan) + mirror.catch_up(plan, tried, update.is_whole_run)
    report.errors += lost_copies(update.ledger).values()
    if is_clearing:
        cleared = clear_beyond_the_warehouse(plan, update.survey().router, update.engine)
        report.snapshots = cleared.snapshots
        report.warnings += cleared.warnings
        report.errors += cleared.errors
    else:
        report.warnings += sweep_live_actions(plan.home.state / LIVE, plan.ledger.erasures, plan.settings.live_hours)
