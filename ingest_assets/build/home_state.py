"""Telling that nothing has changed, without reading the ledger's records or making a plan."""

from contextlib import suppress
from os import scandir

from ingest_assets.landing.inbox import Inbox
from ingest_assets.sources.source import Stat, stat_of
from ingest_assets.storage.home import Home
from ingest_assets.storage.live import LIVE


def home_state(home: Home, inbox: Inbox) -> tuple[object, ...]:
    """Everything that a survey and a plan are made from. While it stays equal, so do they."""
    # Of these only the names are looked at, and a folder's own times cover those.
    unopened = {str(home.landed), str(home.typed), str(home.state / "dagster"), str(home.state / LIVE)}
    stats = _stats(str(home.state), unopened) | _stats(str(home.warehouse), unopened)
    for busy in ("dagster", "write.lock", LIVE):
        stats.pop(str(home.state / busy), None)
    return home.settings, home.today(), inbox, stats


def _stats(folder: str, unopened: set[str]) -> dict[str, Stat]:
    stats: dict[str, Stat] = {}
    with suppress(FileNotFoundError):
        for child in list(scandir(folder)):
            stats[child.path] = stat_of(child)
            if child.is_dir() and child.path not in unopened:
                stats |= _stats(child.path, unopened)
    return stats
