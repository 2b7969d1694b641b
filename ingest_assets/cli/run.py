"""`run`, `reload` and `retract`: launching jobs until the home is up to date."""

from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING

from ingest_assets.build.commit import end_catching_up
from ingest_assets.build.files import prepare_landing
from ingest_assets.build.update import Update, updating
from ingest_assets.landing.known_paths import known_paths
from ingest_assets.planning.selection import Selection, next_days
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.home import Home

if TYPE_CHECKING:
    from ingest_assets.defs.launcher import Launcher


def bring_up_to_date(home: Home, selection: Selection, change: tuple[str, str] | None = None) -> Update:
    """`change` is `reload`, `retract` or `purge`, and a path. Dagster is imported only if there is work."""

    @cache
    def launcher() -> "Launcher":
        from ingest_assets.defs.kept_connections import kept_connections
        from ingest_assets.defs.launcher import Launcher

        cleanup.enter_context(kept_connections())
        return Launcher(update)

    with ExitStack() as cleanup, home.writing(), updating(home) as update:
        if change:
            # A mistyped path is a usage error, not a failed run.
            known_paths(update.ledger, change[1], update.inbox.entries if change[0] == "reload" else None)
            launcher().change_file(*change)
        if prepare_landing(update):
            launcher().land()
        for table in selection.wanted(update.plan, README_TABLES):
            launcher().build_table(table, selection.force)

        untried = update.plan.daily
        while days := next_days(update.plan, {output: selection.wanted(update.plan, output) for output in untried}):
            tried = launcher().build_days(days, selection)
            untried = [output for output in untried if output not in tried]
        end_catching_up(update, selection)
    if launcher.cache_info().currsize or (update.ledger.erasures.customers and home.previews_mark.exists()):
        with home.writing():
            launcher().finish()
    return update
