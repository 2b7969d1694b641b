"""History fields. In `actions` and the roll-ups each is a BIGINT or a DOUBLE, so that the kernel can copy it."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.ids import id_key_sql
from ingest_assets.core.settings import Settings

# Stands for NULL in an array of integers, as NaN does among floats.
MISSING = -(2**63)


class HistoryField(NamedTuple):
    name: str
    type: str  # in clean_events
    stored: str  # its column in the extracts and `actions`

    @property
    def is_float(self) -> bool:
        return self.type.startswith(("DOUBLE", "DECIMAL"))

    @property
    def dtype(self) -> str:
        return "float64" if self.is_float else "int64"

    @property
    def from_event(self) -> str:
        """SQL for the stored value, over a row of clean_events."""
        column = sql.identifier(self.name)
        if self.type == "VARCHAR":
            return id_key_sql(column)
        if self.type in ("DATE", "TIMESTAMP"):
            return f"epoch_us({column})"
        return f"{column}::double" if self.is_float else f"nullif({column}::bigint, {MISSING})::bigint"

    @property
    def element_type(self) -> str:
        return "DOUBLE" if self.is_float else "BIGINT" if self.type == "VARCHAR" else self.type

    @property
    def from_stored(self) -> str:
        """SQL for the value as views show it, over a row of `actions`."""
        is_count = self.type in ("DATE", "TIMESTAMP") and self.stored != "action_time"
        return f"{f'make_timestamp({self.stored})' if is_count else self.stored}::{self.element_type}"

    @property
    def column(self) -> Column:
        what = f"id_key of the {self.name}" if self.type == "VARCHAR" else self.name
        return Column(f"history_{self.name}", f"{self.element_type}[]", f"The {what} of each action, without padding.")


def history_fields(settings: Settings) -> list[HistoryField]:
    return [
        HistoryField(name, type, name if name == "action_time" else f"_field_{index}")
        for index, (name, type, _) in enumerate(settings.fields)
    ]


def extra_fields(settings: Settings) -> list[HistoryField]:
    """Those that `actions` has no column for as it is."""
    return [field for field in history_fields(settings) if field.stored != field.name]


def with_tie_order(step: str, settings: Settings) -> str:
    """Puts the fields where a step's ordering ends with `$ties`."""
    ties = "".join(f", {field.stored} desc nulls last" for field in extra_fields(settings))
    return re.sub(r",\s*\$ties", ties, step)


def actions_of(events: str, settings: Settings, codes: Collection[int]) -> str:
    """A query for the actions of these types among rows of clean_events, with the columns that `actions` stores."""
    words = {word: code for word, code in settings.actions.items() if code in codes}
    branches = " ".join(f"when {sql.literal(word)} then {code}" for word, code in words.items())
    action_type = min(codes) if len(codes) == 1 else f"case event_type {branches} end"
    more = "".join(f", {field.from_event} as {field.stored}" for field in extra_fields(settings))
    return f"""
        select user_id as customer_id, event_time as action_time, ({action_type})::tinyint as action_type,
            product_id as item_id{more}{", _is_date" if settings.cutoff == "ranking" else ""}
        from {events}
        where event_type in {sql.literals(words)} and user_id is not null and product_id is not null
    """
