"""Doing a run from the command, with its landing and its days as Dagster runs that the UI shows."""

from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from ingest_assets.build.files import prepare_landing
from ingest_assets.build.run import Change, run
from ingest_assets.build.update import Update, updating
from ingest_assets.planning.selection import Selection, next_days
from ingest_assets.storage.home import Home

if TYPE_CHECKING:
    from ingest_assets.defs.launcher import Launcher


def bring_up_to_date(home: Home, selection: Selection, change: Change | None = None) -> Update:
    """Dagster is imported only if there is work."""

    @cache
    def launcher() -> "Launcher":
        from ingest_assets.defs.launcher import Launcher

        return cleanup.enter_context(closing(Launcher(update)))

    with home.writing(), ExitStack() as cleanup:
        with updating(home) as update:
            if change:
                change(update)
            if prepare_landing(update):
                launcher().land()
            else:
                update.has_typed = True
            if update.has_typed:
                if days := next_days(update.plan, selection):
                    launcher().build_days(days, selection)
                run(update, replace(selection, lands=False))
        if launcher.cache_info().currsize or change or update.report.built:
            launcher().finish()
    return update
