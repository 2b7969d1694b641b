"""What `forget` and `expire` print, beside a run's summary."""

from collections.abc import Callable

from ingest_assets.build.erasing import Forecast, forecast, record
from ingest_assets.build.update import Update, looking
from ingest_assets.cli.terminal import say, say_aside
from ingest_assets.core.phrases import counted, listed, spans
from ingest_assets.erasure.remains import snapshots_reaching_before, sources_with_erased_rows, unsearched
from ingest_assets.erasure.sweep import told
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
        say_aside(f"error: {problem}")
    return bool(found.problems)


def record_request(home: Home, requested: Requested) -> Removed:
    """Returns what earlier requests took out."""
    ledger = Ledger(home)
    record(ledger, requested(ledger))
    return _removed(ledger)


def print_forgotten(update: Update, customers: int, before: Removed) -> None:
    now = _removed(update.ledger)
    removed = Removed(erased=max(now.erased - before.erased, 0), blanked=max(now.blanked - before.blanked, 0))
    say(f"Recorded {counted(customers, 'customer')} to stay out: {told(removed) or 'no row was found'}.")
    for name, rankings in update.report.snapshots.items():
        say(f"Snapshot {name}: {counted(rankings, 'ranking')} erased.")
    if sources := sources_with_erased_rows(update.ledger):
        say("The inbox and databases are never changed. These still hold rows of erased customers:")
        for source in sources:
            say(f"  {source}")
    for line in unsearched(update.plan):
        say_aside(f"warning: {line}")


def print_expired(update: Update, before: Removed) -> None:
    day, rows = update.ledger.erasures.expired_before, max(_removed(update.ledger).expired - before.expired, 0)
    say(f"The days before {day} stay out: {counted(rows, 'row')} expired.")
    if day and (names := snapshots_reaching_before(update.home, day)):
        say(f"These snapshots reach back before that day, and are left: {listed(names, MOST_FILES)}.")


def _removed(ledger: Ledger) -> Removed:
    copies = {version.copy_name: version.landed.removed for file in ledger.files.values() for version in file.versions}
    return sum(copies.values(), Removed())


def _print_counts(found: Forecast) -> None:
    for path, removed in list(found.files.items())[:MOST_FILES]:
        say(f"  {path}: {told(removed)}")
    total = told(sum(found.files.values(), Removed())) or "no row"
    say(f"  in all, {total} in {counted(len(found.files), 'file')}")
    for name, rankings in found.snapshots.items():
        say(f"  snapshot {name}: {counted(rankings, 'ranking')} erased")
    if days := found.enriched_days:
        say(f"  {counted(len(days), 'enriched day')} removed ({spans(days)})")
