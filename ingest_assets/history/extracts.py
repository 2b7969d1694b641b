"""The extracts of each type of action, and their union `actions`."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from typing import Any

from ingest_assets.core.actions import CART, CLICK, ORDER, OTHER
from ingest_assets.core.columns import CUSTOMER, DT, Column
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.names import ACTIONS_NAME
from ingest_assets.core.settings import Settings
from ingest_assets.engines.engine import Engine, Unit
from ingest_assets.errors import Problem
from ingest_assets.events.clean_events import CLEAN_EVENTS, action_contents
from ingest_assets.planning.checks import BlockingCheck
from ingest_assets.planning.output import DailyOutput, Output
from ingest_assets.planning.plan import Plan
from ingest_assets.storage.partitions import DAY_FILE, Staged, link


class _OfActions(DailyOutput):
    group = "actions"

    def columns(self, settings: Settings) -> Sequence[Column]:
        return (
            DT,
            CUSTOMER,
            Column("action_time", "TIMESTAMP", "When it happened, in UTC."),
            Column("action_type", "TINYINT", "1 click, 2 cart, 3 order, or a code of action_types."),
            Column("item_id", "BIGINT", "The item acted on."),
        )

    def overwrites(self, settings: Settings, incremental: bool) -> bool:
        mode = settings.actions_incremental_output_mode if incremental else settings.actions_normalize_output_mode
        return mode == "overwrite"


class Extract(_OfActions):
    blocking_check = BlockingCheck(
        "extract_matches_clean_events", "Each day has as many rows as clean_events has after the cap."
    )

    def __init__(self, name: str, action_type: int, noun: str) -> None:
        """With OTHER it has the types of the action_types setting, and exists only then."""
        self.name, self.action_type = name, action_type
        self.description = f"One row per {noun}, at most past_actions_count per customer and day."

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return (CLEAN_EVENTS,)

    def exists(self, settings: Settings) -> bool:
        return bool(self.action_type or settings.action_types)

    def inputs(self, plan: Plan) -> dict[date, str]:
        """A day whose files have no such action has no partition, and so needs no step."""
        shape = plan.settings.past_actions_count, self.action_type or plan.settings.action_types
        return {
            day: fingerprint(content, shape)
            for day, content in plan.once(action_contents).items()
            if any(self.action_type not in file.typed.days[day].lacks_actions for file in self.files(plan, day))
        }

    def unit(self, plan: Plan, key: date) -> Unit[Staged]:
        """Reading the day is most of the work, so the later extracts that are stale come along."""
        from ingest_assets.history.capping import Wanted, extract_day

        later = (each for each in EXTRACTS[EXTRACTS.index(self) + 1 :] if each.exists(plan.settings))
        stale = [each for each in later if key in plan[each].expected and not plan[each].current(key)]
        wanted = [
            Wanted(plan[each].expected[key], each.codes(plan.settings), each.events(plan, key))
            for each in (self, *stale)
            if each.may_have_rows(plan, key)
        ]
        files = plan[CLEAN_EVENTS].files(key) if self.may_have_rows(plan, key) else []
        return partial(extract_day, plan.home, files, wanted)

    def may_have_rows(self, plan: Plan, day: date) -> bool:
        return bool(self.events(plan, day)) or not self.action_type

    def codes(self, settings: Settings) -> list[int]:
        return [self.action_type] if self.action_type else sorted(set(settings.action_types.values()))

    def events(self, plan: Plan, day: date) -> int:
        """As cleaning has counted them, which it has for each built-in type."""
        words = plan[CLEAN_EVENTS].facts(day)["action_event_types"]
        return sum(words.get(word, 0) for word in plan.settings.event_types_of(self.codes(plan.settings)))

    def metadata(self, plan: Plan, day: date) -> dict[str, Any]:
        return plan[self].facts(day)


class Actions(_OfActions):
    name = ACTIONS_NAME
    description = "One row per click, cart or order: the extracts together."
    is_read_by_models = True

    def parents(self, settings: Settings) -> Sequence[Output[Any]]:
        return [extract for extract in EXTRACTS if extract.exists(settings)]

    def inputs(self, plan: Plan) -> dict[date, str]:
        extracts = [plan[extract].inputs for extract in self.parents(plan.settings)]
        return {day: fingerprint([inputs.get(day) for inputs in extracts]) for day in plan.loaded.event_days}

    def stage(self, plan: Plan, engine: Engine, keys: Sequence[date]) -> Iterator[tuple[date, Staged | Problem]]:
        for day in keys:
            folder, extracts = plan.home.stage(), self.parents(plan.settings)
            for extract in (extract for extract in extracts if plan[extract].files(day)):
                link(plan[extract].folder(day) / DAY_FILE, folder / f"{extract.name}.parquet")
            yield day, Staged(folder, sum(plan[extract].rows_of(day) for extract in extracts))


EXTRACTS = (
    Extract("clicks_extract", CLICK, "click"),
    Extract("carts_extract", CART, "add to cart"),
    Extract("orders_extract", ORDER, "order"),
    Extract("other_extract", OTHER, "action of the types in action_types"),
)
ACTIONS = Actions()
