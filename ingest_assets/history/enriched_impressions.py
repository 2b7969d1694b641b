"""`enriched_impressions`: each ranking with its customer's history."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from ingest_assets.core import sql
from ingest_assets.core.clock import lookback_start
from ingest_assets.core.columns import Column
from ingest_assets.core.fields import extra_fields, history_fields
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import ENRICHED
from ingest_assets.core.phrases import spans
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Engine
from ingest_assets.errors import Problem
from ingest_assets.events.clean_events import CLEAN_EVENTS
from ingest_assets.events.impressions import IMPRESSIONS, ITEMS, RANKING, SHOWN_AT
from ingest_assets.history.action_rows import action_fingerprints
from ingest_assets.history.extracts import ACTIONS
from ingest_assets.history.lookback import lookback, skipped_days, training_days
from ingest_assets.history.on_read import with_histories_sql
from ingest_assets.history.store import STORE, segments_with
from ingest_assets.history.usability import training_set_is_usable
from ingest_assets.planning.checks import BlockingCheck, Finding, warning_check
from ingest_assets.planning.output import DailyOutput, Needs, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import Staged

HISTORY = (
    Column("actions", "BIGINT[]", "Items acted on before the cut-off, newest first, padded with 0."),
    Column("action_types", "TINYINT[]", "The type of each of those actions: 1 click, 2 cart, 3 order, 0 padding."),
)


@warning_check
def lookback_is_covered(plan: Plan) -> list[Finding]:
    """The lookback is a year or more, the day is complete, and no daily dataset skips days."""
    settings, findings = plan.settings, []
    starts = {day: lookback_start(settings, day) for day in plan[ENRICHED_IMPRESSIONS].expected}
    if short := [day for day, start in starts.items() if (day - start).days < 365]:
        setting = "actions_start_date" if settings.actions_start_date else "actions_lookback_days"
        findings.append(Finding(f"{setting} makes histories reach back less than a year", days=short))
    for dataset, present in sorted(plan.loaded.action_days.items()):
        if incomplete := [day for day in starts if dataset in plan.loaded.datasets_behind(day)]:
            message = f"{spans(incomplete)}: incomplete, since {dataset} reaches only {max(present)}"
            findings.append(Finding(f"{message}; rebuilt when the rest arrives", days=incomplete))
        if gaps := [gap for gap in skipped_days(present) if any(start <= gap < day for day, start in starts.items())]:
            findings.append(Finding(f"{dataset} is usually daily, but has nothing on {spans(gaps)}", days=gaps))
    return findings


class EnrichedImpressions(DailyOutput):
    name = ENRICHED
    description = (
        "One row per ranking, with that customer's latest actions from before that day, or before it was shown."
    )
    group = "training"
    blocking_check = BlockingCheck(
        "histories_match_actions", "A sample of histories equals the same histories recomputed in plain SQL."
    )
    is_read_by_models = True
    warning_checks = (lookback_is_covered, training_set_is_usable)

    def columns(self, settings: Settings) -> Sequence[Column]:
        count = Column("action_count", "INTEGER", "The length of the history without its padding.")
        return (*RANKING, ITEMS, *HISTORY, count, SHOWN_AT, *(field.column for field in history_fields(settings)))

    def stored_columns(self, settings: Settings) -> Sequence[Column]:
        columns = self.columns(settings)
        lists = {column.name for column in (*HISTORY, *(field.column for field in history_fields(settings)))}
        return [column for column in columns if settings.histories == "stored" or column.name not in lists]

    def view(self, plan: Plan, *internal: Column) -> str:
        if plan.settings.histories == "stored" or not plan[self].rows:
            return super().view(plan, *internal)
        names = ", ".join(sql.identifier(column.name) for column in (*self.columns(plan.settings), *internal))
        # An edit that changes no action leaves a day current while the events that it reads are rebuilt.
        stale, current = set(plan[CLEAN_EVENTS].stale), plan[self].all_current
        files = [file for day in current if stale.isdisjoint(lookback(plan, day)) for file in plan[self].files(day)]
        if not files:
            return sql.no_rows([*self.columns(plan.settings), *internal])
        return f"select {names} from ({with_histories_sql(plan, sql.by_day(map(sql.exact, files)))})"

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return ACTIONS, IMPRESSIONS

    def caches(self, settings: Settings) -> Sequence[Output[Any]]:
        return (STORE,)

    def cache_needs(self, plan: Plan, key: date) -> Needs:
        return {STORE: segments_with(plan, STORE, lookback(plan, key))}

    def needs(self, plan: Plan, key: date) -> Needs:
        return {ACTIONS: (days := lookback(plan, key)), CLEAN_EVENTS: days, IMPRESSIONS: [key]}

    def inputs(self, plan: Plan) -> dict[date, str]:
        settings, rankings = plan.settings, plan[IMPRESSIONS].inputs
        actions = action_fingerprints(plan, extra_fields(settings))
        cutoff = (settings.cutoff_delay_seconds, settings.day_time_zone) if settings.cutoff == "ranking" else None
        shape = settings.past_actions_count, settings.zero_actions_padding, settings.history_fields, cutoff
        return {
            day: fingerprint(
                rankings[day], [actions[earlier] for earlier in lookback(plan, day)], shape, settings.histories
            )
            for day in training_days(plan)
        }

    def overwrites(self, settings: Settings, incremental: bool) -> bool:
        return settings.impressions_output_mode == "overwrite"

    def stage(self, plan: Plan, engine: Engine, keys: Sequence[date]) -> Iterator[tuple[date, Staged | Problem]]:
        from ingest_assets.history.enriched_days import enrich

        return enrich(plan, engine, {day: self.cache_folders(plan, day) for day in keys})

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        facts = plan[self].facts(day)
        return {
            **{f"history_length_{name}": length for name, length in facts.get("history_lengths", {}).items()},
            **{name: value for name, value in facts.items() if name.startswith("share_")},
            "rankings_left_out": plan[IMPRESSIONS].rows_of(day) - plan[self].rows_of(day),
            "complete": not plan.loaded.datasets_behind(day),
        }


ENRICHED_IMPRESSIONS = EnrichedImpressions()
