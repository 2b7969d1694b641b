"""`forget` and `expire`. Each only records its request: landing then takes the rows out, also after a kill."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

from ingest_assets.build.clearing import erase_from_snapshots
from ingest_assets.build.files import sweeper_of
from ingest_assets.build.update import Update
from ingest_assets.core.clock import lookback_start
from ingest_assets.core.phrases import counted
from ingest_assets.erasure.matching import Matcher
from ingest_assets.erasure.remains import left_to_the_user
from ingest_assets.errors import Message, UsageError, framed
from ingest_assets.formats.landed import Removed
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.landing.customer_columns import standing_choices
from ingest_assets.landing.ledger import Ledger
from ingest_assets.loading.sweeper import worded
from ingest_assets.planning.output import dailies_of
from ingest_assets.storage.erasure_list import ErasureList
from ingest_assets.storage.home import Home


@dataclass(frozen=True)
class Forecast:
    """What a request would take out."""

    files: dict[str, Removed]
    snapshots: dict[str, int]  # rankings
    enriched_days: list[date]
    problems: list[Message]


def forgetting(ledger: Ledger, customers: Collection[str]) -> ErasureList:
    """The list with these customers, who are spelled as `requested_ids` gives them."""
    erasures = ledger.erasures.with_customers(customers, ledger.home.settings.customer_ids)
    return erasures.joined(ErasureList(confirmed=standing_choices(ledger)))


def expiring(ledger: Ledger) -> ErasureList:
    return ledger.erasures.joined(ErasureList(expired_before=first_kept_day(ledger.home)))


def first_kept_day(home: Home) -> date:
    settings = home.settings
    if not settings.retention_days:
        raise UsageError("retention_days: is not set, so nothing expires; set it above actions_lookback_days")
    day = home.today() - timedelta(days=settings.retention_days)
    if settings.actions_start_date and settings.actions_start_date < day:
        raise UsageError(f"retention_days: must exceed the lookback, but actions_start_date is before {day}")
    return day


def forget(update: Update, customers: Collection[str]) -> None:
    plan = update.plan
    update.report.rows_before = {
        (output.name, day): each.rows for output in dailies_of(plan) for day, each in plan[output].all_current.items()
    }
    _record(update, forgetting(update.ledger, customers))
    update.report.has_request = True


def expire(update: Update) -> None:
    _record(update, expiring(update.ledger))


def _record(update: Update, erasures: ErasureList) -> None:
    with update.changing_ledger():
        update.ledger.save_erasures(erasures)
        # Asked again, it looks again.
        update.ledger.set_clearing_due()


def forecast(update: Update, erasures: ErasureList) -> Forecast:
    """Writes only to staging."""
    plan, engine = update.plan, update.engine
    counts = sweeper_of(update, update.survey()).count(erasures)
    matcher = Matcher.of(erasures, engine.connection, update.home.stage())
    snapshots, failures = erase_from_snapshots(plan, matcher, engine, is_dry=True)
    before = erasures.expired_before or date.min
    last = max((day for day in plan.loaded.event_days if day < before), default=date.min)
    days = plan[ENRICHED_IMPRESSIONS].expected
    return Forecast(
        {path: removed for path, removed in counts.items() if isinstance(removed, Removed)},
        snapshots,
        [day for day in days if day < before or lookback_start(plan.settings, day) <= last],
        [*(framed(f"{path}: ", each) for path, each in counts.items() if not isinstance(each, Removed)), *failures],
    )


def summary_of(update: Update) -> list[str]:
    """How an update that has erased customers ends: what went, and what is left to the user."""
    report = update.report
    if not (report.erased.erased or report.erased.blanked or report.snapshots or report.has_request):
        return []
    removed = Removed(erased=report.erased.erased, blanked=report.erased.blanked)
    snapshots = [f"snapshot {name}: {counted(count, 'ranking')} erased" for name, count in report.snapshots.items()]
    state = (
        "The erasure is not finished; see the errors" if update.ledger.is_clearing_due else "The erasure is finished"
    )
    return [
        f"{state}.",
        *(f"  {line}" for line in (f"landed copies: {worded(removed) or 'no row was found'}", *snapshots)),
        "Left to you:",
        *(f"  {line}" for line in left_to_the_user(update.plan)),
    ]
