"""The view `day_profiles`, and the check that judges the newest days by it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple

from ingest_assets.catalog.view import View
from ingest_assets.core import sql
from ingest_assets.core.clock import day_start
from ingest_assets.core.columns import DT, Column
from ingest_assets.core.names import FEATURES_NAME, LABELS_NAME
from ingest_assets.events.impressions import IMPRESSIONS
from ingest_assets.history.enriched_impressions import ENRICHED_IMPRESSIONS
from ingest_assets.planning.checks import Finding, warning_check
from ingest_assets.planning.output import dailies_of
from ingest_assets.planning.plan import Plan
from ingest_assets.profiles.counts import action_figures
from ingest_assets.profiles.usual import WEEKS, usual_ranges

JUDGED_DAYS = 7
_COLUMNS = (
    DT,
    Column("figure", "VARCHAR", "What was measured, over the day's actions, rankings or items shown."),
    Column("value", "DOUBLE", "A count, a median or a share."),
    Column("usual_low", "DOUBLE", "The least that the weeks before make usual. NULL while they are too few."),
    Column("usual_high", "DOUBLE", "The most that they do."),
)


class Figure(NamedTuple):
    dt: date
    figure: str
    value: float
    usual_low: float | None
    usual_high: float | None

    @property
    def is_unusual(self) -> bool:
        low, high = self.usual_low, self.usual_high
        return low is not None and high is not None and not low <= self.value <= high


def _measured(plan: Plan) -> Iterator[tuple[date, str, float, float]]:
    """Each figure of each current day, with how many things it is made from."""
    for day, figures in action_figures(plan).items():
        yield from ((day, name, value, size) for name, (value, size) in figures.items())
    for output in dailies_of(plan):
        for day, manifest in plan[output].all_current.items() if output.group == IMPRESSIONS.group else ():
            facts, rows = manifest.facts, manifest.rows
            if output is IMPRESSIONS:
                yield day, "rankings", rows, rows
            for name, counts in facts.get("labels", {}).items():
                if labelled := counts["labelled_rankings"]:
                    column = f"label_{name}" if output.name == LABELS_NAME else name
                    yield day, f"share_positive_{column}", counts["with_a_positive"] / labelled, labelled
            if output is ENRICHED_IMPRESSIONS and rows:
                yield from (
                    (day, f"history_length_{name}", facts["history_lengths"][name], rows) for name in ("median", "p75")
                )
                yield day, "share_without_history", facts["share_without_history"], rows
            if output.name == FEATURES_NAME and rows:
                # The items of a ranking share their customer, so they are no more evidence than it is.
                rankings = plan[IMPRESSIONS].rows_of(day) or rows
                yield from (
                    (day, f"share_null_{name}", nulls / rows, rankings) for name, nulls in facts["nulls"].items()
                )


def day_figures(plan: Plan, since: date = date.min) -> list[Figure]:
    """By figure and day. A field that no action has ever had is left out."""
    return [each for each in plan.for_now(_all_figures) if each.dt >= since]


def _all_figures(plan: Plan) -> list[Figure]:
    series: dict[str, dict[date, tuple[float, float]]] = defaultdict(dict)
    for day, name, value, size in sorted(_measured(plan)):
        series[name][day] = value, size
    attributes = {f"share_null_{each.name}" for each in plan.settings.attributes}
    return [
        Figure(day, name, values[day][0], *(found or (None, None)))
        for name, values in sorted(series.items())
        if not (
            name.startswith("share_null_")
            and name not in attributes
            and all(value == 1 for value, _ in values.values())
        )
        for day, found in usual_ranges(name, values)
    ]


def complete_days(plan: Plan) -> list[date]:
    """Those that every dataset has delivered to their end. A last day must reach as late as the days before it do."""
    loaded, until = plan.loaded, plan.loaded.today
    ends: dict[str, dict[date, float]] = defaultdict(dict)
    for file in loaded.files:
        for day, rows in loaded.loaded_days(file).items() if file.is_actions or not loaded.from_sessions else ():
            of_dataset, last = ends[file.typed.dataset], rows.last_shown or rows.last
            hours = (last - day_start(plan.settings, day)) / timedelta(hours=1)
            of_dataset[day] = max(hours, of_dataset.get(day, hours))
    for dataset, of_dataset in ends.items():
        if not loaded.has_ended(dataset):
            *before, newest = sorted(of_dataset)[-1 - 7 * WEEKS :]
            is_whole = bool(before) and of_dataset[newest] >= median(of_dataset[day] for day in before) - 1
            until = min(until, newest + timedelta(days=is_whole))
    return [day for day in plan.days if day < until]


def judged_figures(plan: Plan) -> list[Figure]:
    days: Collection[date] = complete_days(plan)[-JUDGED_DAYS:]
    figures = day_figures(plan, min(days)) if days else []
    return [each for each in figures if each.dt in days and each.usual_low is not None]


@warning_check
def days_look_usual(plan: Plan) -> list[Finding]:
    """No figure of the newest seven complete days is far outside that of the weeks before."""
    odd: dict[date, list[str]] = defaultdict(list)
    for day, name, value, low, high in (each for each in judged_figures(plan) if each.is_unusual):
        odd[day].append(f"{name} is {rounded(value)}, and usually {rounded(low or 0)} to {rounded(high or 0)}")
    return [Finding(f"{day} looks unusual: {'; '.join(odd[day])}", days=[day]) for day in sorted(odd, reverse=True)]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


DAY_PROFILES = View(
    "day_profiles",
    "One row per day and figure, with the range that the weeks before make usual.",
    lambda _: _COLUMNS,
    lambda plan, connection: sql.store(connection, "_ingest.day_figures", _COLUMNS, day_figures(plan)),
)
