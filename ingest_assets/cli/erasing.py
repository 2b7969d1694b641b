"""What `forget` and `expire` print, beside a run's summary."""

from collections.abc import Callable

from ingest_assets.build.erasing import Forecast, forecast
from ingest_assets.build.update import Update, dry_run
from ingest_assets.cli.terminal import say, say_aside
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.erasure.remains import snapshots_reaching_before
from ingest_assets.errors import framed
from ingest_assets.formats.landed import Removed
from ingest_assets.landing.ledger import Ledger
from ingest_assets.loading.sweeper import worded
from ingest_assets.storage.erasure_list import ErasureList
from ingest_assets.storage.home import Home

MOST_FILES = 50
Requested = Callable[[Ledger], ErasureList]


def print_forecast(home: Home, requested: Requested) -> bool:
    """Returns whether something would stand in the way."""
    with dry_run(home) as update:
        foreseen = forecast(update, requested(update.ledger))
    say("Dry run: nothing was changed. The request would give:")
    _print_counts(foreseen)
    for problem in foreseen.problems:
        say_aside(framed("error: ", problem))
    return bool(foreseen.problems)


def print_expired(update: Update) -> None:
    day, rows = update.ledger.erasures.expired_before, update.report.erased.expired
    say(f"The days before {day} stay out: {counted(rows, 'row')} expired.")
    if day and (names := snapshots_reaching_before(update.home, day)):
        say(f"These snapshots reach back before that day, and are left: {listed(names, MOST_FILES)}.")


def _print_counts(foreseen: Forecast) -> None:
    for path, removed in list(foreseen.files.items())[:MOST_FILES]:
        say(f"  {path}: {worded(removed)}")
    total = worded(sum(foreseen.files.values(), Removed())) or "no row"
    say(f"  in all, {total} in {counted(len(foreseen.files), 'file')}")
    for name, rankings in foreseen.snapshots.items():
        say(f"  snapshot {name}: {counted(rankings, 'ranking')} erased")
    if days := foreseen.enriched_days:
        say(f"  {counted(len(days), 'enriched day')} removed ({spans(days)})")
