"""What `forget` and `expire` print, beside a run's summary."""

from collections.abc import Callable

from ingest_assets.build.erasing import Forecast, forecast, record
from ingest_assets.build.update import Update, looking
from ingest_assets.cli.terminal import say, say_aside
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.erasure.remains import snapshots_reaching_before
from ingest_assets.erasure.sweep import worded
from ingest_assets.errors import framed
from ingest_assets.formats.landed import Removed
from ingest_assets.landing.erasure_list import ErasureList
from ingest_assets.landing.ledger import Ledger
from ingest_assets.storage.home import Home

MOST_FILES = 50
Requested = Callable[[Ledger], ErasureList]


def print_forecast(home: Home, requested: Requested) -> bool:
    """Returns whether something would stand in the way."""
    with looking(home) as update:
        found = forecast(update, requested(update.ledger))
    say("Dry run: nothing was changed. The request would give:")
    _print_counts(found)
    for problem in found.problems:
        say_aside(framed("error: ", problem))
    return bool(found.problems)


def record_request(home: Home, requested: Requested) -> None:
    ledger = Ledger(home)
    record(ledger, requested(ledger))


def print_expired(update: Update) -> None:
    day, rows = update.ledger.erasures.expired_before, update.report.erased.expired
    say(f"The days before {day} stay out: {counted(rows, 'row')} expired.")
    if day and (names := snapshots_reaching_before(update.home, day)):
        say(f"These snapshots reach back before that day, and are left: {listed(names, MOST_FILES)}.")


def _print_counts(found: Forecast) -> None:
    for path, removed in list(found.files.items())[:MOST_FILES]:
        say(f"  {path}: {worded(removed)}")
    total = worded(sum(found.files.values(), Removed())) or "no row"
    say(f"  in all, {total} in {counted(len(found.files), 'file')}")
    for name, rankings in found.snapshots.items():
        say(f"  snapshot {name}: {counted(rankings, 'ranking')} erased")
    if days := found.enriched_days:
        say(f"  {counted(len(days), 'enriched day')} removed ({spans(days)})")
