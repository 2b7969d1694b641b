"""Every output and view. Adding one is a file that declares it, and a line here."""

import os
from typing import Any

from ingest_assets.attributes.output import ATTRIBUTES
from ingest_assets.catalog.attribute_views import ATTRIBUTE_VIEWS
from ingest_assets.catalog.days import DAYS
from ingest_assets.catalog.files import FILES
from ingest_assets.catalog.findings import warning_checks
from ingest_assets.catalog.key_views import KEY_VIEWS
from ingest_assets.catalog.profiles import DAY_PROFILES
from ingest_assets.catalog.rejects import REJECTS_VIEW
from ingest_assets.catalog.training_views import LATEST_ACTIONS, TRAINING_EXAMPLES
from ingest_assets.catalog.view import View
from ingest_assets.core.locations import overlap
from ingest_assets.core.settings import Settings
from ingest_assets.errors import UsageError
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.id_keys import ID_KEYS
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.events.raw_events import RAW_EVENTS
from ingest_assets.examples.features import EXAMPLE_FEATURES
from ingest_assets.examples.labels import EXAMPLE_LABELS
from ingest_assets.formats import FORMATS
from ingest_assets.formats.expressions import BadExpression, references
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.history.extracts import ACTIONS, EXTRACTS
from ingest_assets.history.store import STORE, TOTALS
from ingest_assets.landing.ledger import Ledger
from ingest_assets.planning.output import DailyOutput, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.profiles.counts import PROFILES
from ingest_assets.readme_tables.output import README_TABLES
from ingest_assets.storage.home import Home

# Each comes after its parents.
OUTPUTS: tuple[Output[Any], ...] = (
    ATTRIBUTES,
    ID_KEYS,
    RAW_EVENTS,
    CLEAN_EVENTS,
    STORE,
    TOTALS,
    PROFILES,
    *EXTRACTS,
    ACTIONS,
    IMPRESSIONS,
    ENRICHED_IMPRESSIONS,
    EXAMPLE_LABELS,
    EXAMPLE_FEATURES,
    README_TABLES,
)
VIEWS: tuple[View, ...] = (
    LATEST_ACTIONS,
    TRAINING_EXAMPLES,
    DAYS,
    DAY_PROFILES,
    FILES,
    REJECTS_VIEW,
    *KEY_VIEWS,
    *ATTRIBUTE_VIEWS,
)


def daily_outputs(settings: Settings) -> list[DailyOutput]:
    return [output for output in OUTPUTS if isinstance(output, DailyOutput) and output.exists(settings)]


def view_names(settings: Settings) -> list[str]:
    """The built-in views, as the `outputs` setting knows them."""
    return [*(output.name for output in daily_outputs(settings)), *(view.name for view in VIEWS)]


def reserved_names() -> list[str]:
    """The names that no README table may take, whether or not the settings call for those views."""
    return [*(output.name for output in OUTPUTS if isinstance(output, DailyOutput)), *(view.name for view in VIEWS)]


def open_home(root: str | os.PathLike[str] | None = None) -> Home:
    """Opens a home, and checks the settings that depend on which outputs, formats and functions there are."""
    home = Home.open(root)
    settings, views = home.settings, view_names(home.settings)
    if unknown := set(settings.outputs) - set(views):
        raise UsageError(f"outputs.{min(unknown)}: not an output; use one of {', '.join(views)}")
    names = [settings.output_name(view).lower() for view in (*views, README_TABLES.name)]
    if len(set(names)) < len(names):
        raise UsageError("outputs: two outputs would have one name")
    checks = [check.name for check in warning_checks(OUTPUTS)]
    if unknown := set(settings.fail_on) - set(checks):
        raise UsageError(f"fail_on: {min(unknown)!r} is not a warning check; use any of {', '.join(checks)}")
    _check_sections(settings)
    _check_publishing(home)
    return home


def _check_publishing(home: Home) -> None:
    settings = home.settings
    # raw_events has no files of its own: it is a view of the landed copies.
    names = [output.name for output in daily_outputs(settings) if output is not RAW_EVENTS]
    if unknown := set(settings.publish) - set(names):
        raise UsageError(f"publish: {min(unknown)!r} can't be published; use {', '.join(names)}")
    if settings.publish_url and settings.histories == "on_read" and ENRICHED_IMPRESSIONS.name in settings.publish:
        raise UsageError(
            'publish: enriched_impressions needs histories = "stored"; set that, or leave it out of publish'
        )
    tables = [home.resolve(settings.publish_url) / name for name in settings.published if settings.publish_url]
    for other in (home.csv_inbox, home.parquet_inbox, home.warehouse, home.state, home.snapshots):
        if any(overlap(table, other) for table in tables):
            raise UsageError(f"publish_url: its tables must not hold {other}, or lie inside it")


def _check_sections(settings: Settings) -> None:
    for name, section in settings.sections.items():
        if section.format and section.format not in FORMATS:
            raise UsageError(f"{settings.section_key(name)}.format: use one of {', '.join(FORMATS)}")
        for key, expression in section.expressions.items():
            try:
                references(expression)
            except BadExpression as error:
                raise UsageError(f"{settings.section_key(name)}.{key}: {error}") from None


def plan_of(home: Home) -> Plan:
    """The plan for the ledger as it is now."""
    return Plan(Ledger(home), OUTPUTS)
