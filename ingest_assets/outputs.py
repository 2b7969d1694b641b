"""Every output and view. Adding one is a file that declares it, and a line here."""

import os
from typing import Any

from ingest_assets.catalog.days import DAYS
from ingest_assets.catalog.files import FILES
from ingest_assets.catalog.rejects import REJECTS_VIEW
from ingest_assets.catalog.training_views import LATEST_ACTIONS, TRAINING_EXAMPLES
from ingest_assets.catalog.view import View
from ingest_assets.core.settings import Settings
from ingest_assets.errors import UsageError
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.events.raw_events import RAW_EVENTS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS, EXTRACTS
from ingest_assets.history.rollups import ROLLUPS
from ingest_assets.landing.ledger import Ledger
from ingest_assets.planning.output import DailyOutput, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.home import Home

# Each comes after its parents.
OUTPUTS: tuple[Output[Any], ...] = (
    RAW_EVENTS,
    CLEAN_EVENTS,
    *EXTRACTS,
    ACTIONS,
    ROLLUPS,
    IMPRESSIONS,
    ENRICHED_IMPRESSIONS,
    README_TABLES,
)
VIEWS: tuple[View, ...] = (
    LATEST_ACTIONS,
    TRAINING_EXAMPLES,
    DAYS,
    FILES,
    REJECTS_VIEW,
)


def daily_outputs(settings: Settings) -> list[DailyOutput]:
    return [output for output in OUTPUTS if isinstance(output, DailyOutput) and output.exists(settings)]


def view_names(settings: Settings) -> list[str]:
    """The built-in views, as the `outputs` setting knows them."""
    return [*(output.name for output in daily_outputs(settings)), *(view.name for view in VIEWS)]


def open_home(root: str | os.PathLike[str] | None = None) -> Home:
    """Opens a home, and checks the one setting that depends on which outputs there are."""
    home = Home.open(root)
    settings, views = home.settings, view_names(home.settings)
    if unknown := set(settings.outputs) - set(views):
        raise UsageError(f"outputs.{min(unknown)}: not an output; use one of {', '.join(views)}")
    names = [settings.output_name(view).lower() for view in (*views, README_TABLES.name)]
    if len(set(names)) < len(names):
        raise UsageError("outputs: two outputs would have one name")
    return home


def plan_of(home: Home) -> Plan:
    """The plan for the ledger as it is now."""
    return Plan(Ledger(home), OUTPUTS)
