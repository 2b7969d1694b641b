"""`example_labels`: whether a later action followed each item shown."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from ingest_assets.core.clock import day_of
from ingest_assets.core.columns import Column
from ingest_assets.core.declarations import Label
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import LABELS_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Unit
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents
from ingest_assets.events.impressions import IMPRESSIONS, label_metadata
from ingest_assets.examples.columns import EXAMPLE
from ingest_assets.examples.labelling import LabelSource, label_day
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.lookback import shown_between, training_days
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged


class ExampleLabels(DailyOutput):
    name = LABELS_NAME
    description = "One row per item shown, with each label. A ranking that is still open for a label has NULL."
    group = "training"
    blocking_check = BlockingCheck(
        "labels_match_actions", "A sample of labels equals the same recomputed in plain SQL."
    )
    is_read_by_models = True

    def exists(self, settings: Settings) -> bool:
        return bool(settings.labels)

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (*EXAMPLE, *settings.label_columns)

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return ACTIONS, IMPRESSIONS

    def needs(self, plan: Plan, key: date) -> Needs:
        reached = [_days_reached(plan, key, name) for name in plan.settings.labels]
        actions, rankings = ({day for days in each for day in days} for each in zip(*reached, strict=True))
        return {CLEAN_EVENTS: sorted(actions), IMPRESSIONS: sorted({key, *rankings})}

    def inputs(self, plan: Plan) -> dict[date, str]:
        settings, actions, rankings = plan.settings, plan.once(action_contents), plan[IMPRESSIONS].inputs

        def of_label(day: date, name: str, label: Label) -> object:
            """The watermark counts only while it lies among the ends of the day's windows."""
            first, last = plan.once(_shown_spans)[day]
            latest = plan.once(closed_until)[name]
            of_actions, of_rankings = _days_reached(plan, day, name)
            return (
                (
                    name,
                    label,
                    sorted(settings.event_types_of(settings.codes_of(label.of))),
                ),
                min(latest, last) if latest >= first else None,
                [actions[each] for each in of_actions],
                [rankings[each] for each in of_rankings],
            )

        return {
            day: fingerprint(
                rankings[day], settings.day_time_zone, [of_label(day, *each) for each in settings.labels.items()]
            )
            for day in training_days(plan)
        }

    def source(self, plan: Plan, day: date) -> LabelSource:
        needs = self.needs(plan, day)
        return LabelSource(
            plan.home,
            day,
            rankings={each: plan[IMPRESSIONS].files(each) for each in needs[IMPRESSIONS]},
            events=[file for each in needs[CLEAN_EVENTS] for file in plan[CLEAN_EVENTS].files(each)],
            closed_until=plan.once(closed_until),
        )

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        return partial(label_day, self.source(plan, key))

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        return label_metadata(plan[self].facts(day))


EXAMPLE_LABELS = ExampleLabels()


def closed_until(plan: Plan) -> dict[str, datetime]:
    """For each label, the latest instant at which a ranking that is no longer open was shown."""
    loaded = plan.loaded
    of_actions = loaded.known_until(loaded.action_days)
    logs = {file.typed.dataset for files in loaded.rankings.values() for file in files}
    of_both = of_actions if loaded.from_sessions else min(of_actions, loaded.known_until(logs))
    return {
        name: (of_both if label.credit == "last" else of_actions) - timedelta(seconds=label.seconds)
        for name, label in plan.settings.labels.items()
    }


def _shown_spans(plan: Plan) -> dict[date, tuple[datetime, datetime]]:
    return {day: shown_between(plan, day) for day in plan[IMPRESSIONS].inputs}


def _days_reached(plan: Plan, day: date, name: str) -> tuple[list[date], list[date]]:
    """The days of the actions, and of the rankings that may take the credit, within a day's closed windows."""
    label, spans, days = plan.settings.labels[name], plan.once(_shown_spans), plan.loaded.event_days
    if day not in spans:
        return [], []
    first, last = spans[day][0], min(spans[day][1], plan.once(closed_until)[name])
    if last < first:
        return [], []
    end = last + timedelta(seconds=label.seconds) - timedelta.resolution
    rivals = (
        [each for each, (start, stop) in spans.items() if start <= end and stop >= first]
        if label.credit == "last"
        else []
    )
    return days[
        bisect_left(days, day_of(plan.settings, first)) : bisect_right(days, day_of(plan.settings, end))
    ], rivals
