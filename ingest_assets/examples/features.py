"""`example_features`: the attributes and the features of each item shown."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

from ingest_assets.attributes.output import ATTRIBUTES, attribute_digests
from ingest_assets.core.clock import cutoff_of, day_of, day_start
from ingest_assets.core.columns import Column
from ingest_assets.core.fields import extra_fields, fields_named
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import FEATURES_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Engine
from ingest_assets.errors import Problem
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.examples.columns import EXAMPLE
from ingest_assets.history.action_rows import action_fingerprints
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.lookback import last_cutoff, lookback, shown_between, training_days
from ingest_assets.history.store import STORE, TOTALS, segments_with
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged


class ExampleFeatures(DailyOutput):
    name = FEATURES_NAME
    description = "One row per item shown, with the attributes and the features as they were at its cut-off."
    group = "training"
    blocking_check = BlockingCheck(
        "features_match_actions", "A sample of attributes and features equals the same recomputed in plain SQL."
    )
    is_read_by_models = reads_landed_files = True

    def exists(self, settings: Settings) -> bool:
        return bool(settings.features or settings.attributes)

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (*EXAMPLE, *settings.feature_columns)

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return ACTIONS, IMPRESSIONS

    def caches(self, settings: Settings) -> Sequence[Output[Any]]:
        return [cache for cache in (ATTRIBUTES, STORE, TOTALS) if cache.exists(settings)]

    def needs(self, plan: Plan, key: date) -> Needs:
        return {CLEAN_EVENTS: days_in_windows(plan, key), IMPRESSIONS: [key]}

    def cache_needs(self, plan: Plan, key: date) -> Needs:
        days = days_in_windows(plan, key)
        return {
            cache: list(plan[cache].expected) if cache is ATTRIBUTES else segments_with(plan, cache, days)
            for cache in self.caches(plan.settings)
        }

    def inputs(self, plan: Plan) -> dict[date, str]:
        settings, rankings, features = plan.settings, plan[IMPRESSIONS].inputs, plan.settings.features.values()
        ties = [field.name for field in extra_fields(settings) if any(each.aggregate == "last" for each in features)]
        names = [*ties, *(name for feature in features for name in (feature.key, feature.column))]
        actions = action_fingerprints(plan, fields_named(settings, names))
        held = attribute_digests(plan, [each.name for each in settings.attributes])
        cutoff = settings.cutoff, settings.cutoff == "ranking" and settings.cutoff_delay_seconds, settings.day_time_zone

        def of_day(day: date) -> str:
            last = last_cutoff(plan, day)
            last_day = day_of(settings, last - timedelta.resolution)
            of_attributes = held(last_day, day_start(settings, last_day + timedelta(days=1)) <= last)
            of_actions = [actions[each] for each in days_in_windows(plan, day)]
            return fingerprint(
                rankings[day], of_actions, of_attributes, settings.features, settings.feature_columns, cutoff
            )

        return {day: of_day(day) for day in training_days(plan)}

    def stage(self, plan: Plan, engine: Engine, keys: Sequence[date]) -> Iterator[tuple[date, Staged | Problem]]:
        from ingest_assets.examples.feature_days import stage_features

        return stage_features(plan, engine, {day: self.cache_folders(plan, day) for day in keys})


EXAMPLE_FEATURES = ExampleFeatures()


def days_in_windows(plan: Plan, day: date) -> list[date]:
    """The days with events that any of this day's features may reach."""
    settings = plan.settings
    windows = [seconds for feature in settings.features.values() for seconds in feature.seconds.values()]
    if not windows or None in windows:
        return lookback(plan, day) if windows else []
    first = cutoff_of(settings, day, shown_between(plan, day)[0]) - timedelta(seconds=max(filter(None, windows)))
    # Whole days are an hour longer or shorter where the clocks change.
    slack = timedelta(hours=2 * (settings.day_time_zone != "UTC"))
    return [each for each in lookback(plan, day) if each >= day_of(settings, first - slack)]
