"""Fields: more about an action than its time, type and item. The store holds each as an integer or a float."""

from collections.abc import Iterable
from typing import NamedTuple

from ingest_assets.core import sql
from ingest_assets.core.columns import Column
from ingest_assets.core.declarations import Feature
from ingest_assets.core.fingerprints import fingerprint
from ingest_assets.core.ids import id_key_sql
from ingest_assets.core.settings import Settings

# Stands for NULL in an array of integers, as NaN does among floats.
MISSING = -(2**63)


class StoredField(NamedTuple):
    name: str
    type: str  # in clean_events

    @property
    def is_float(self) -> bool:
        return self.type.startswith(("DOUBLE", "DECIMAL"))

    @property
    def dtype(self) -> str:
        return "float64" if self.is_float else "int64"

    @property
    def from_event(self) -> str:
        """SQL for the stored value, or NULL, over a row of clean_events."""
        column = sql.identifier(self.name)
        if self.type == "VARCHAR":
            return id_key_sql(column)
        if self.type in ("DATE", "TIMESTAMP"):
            return f"epoch_us({column})"
        return f"{column}::double" if self.is_float else f"nullif({column}::bigint, {MISSING})::bigint"

    def as_key(self, stored: str) -> str:
        """SQL for a stored value as an integer to group by. Adding 0 makes one of the two zeros."""
        return f"({stored} + 0.0::double)::bit::bigint" if self.is_float else stored

    @property
    def has_mask(self) -> bool:
        """Whether a model could take its missing values for 0 or false."""
        return self.type in ("BIGINT", "BOOLEAN")

    @property
    def missing(self) -> str:
        """SQL for what the store holds in place of NULL."""
        return "'nan'::double" if self.is_float else f"({MISSING})::bigint"

    @property
    def element_type(self) -> str:
        return "DOUBLE" if self.is_float else "BIGINT" if self.type == "VARCHAR" else self.type

    def from_stored(self, stored: str) -> str:
        """SQL for a stored value as a history shows it."""
        return f"{f'make_timestamp({stored})' if self.type in ('DATE', 'TIMESTAMP') else stored}::{self.element_type}"

    @property
    def history_name(self) -> str:
        return f"history_{self.name}"

    @property
    def column(self) -> Column:
        what = f"id_key of the {self.name}" if self.type == "VARCHAR" else self.name
        return Column(self.history_name, f"{self.element_type}[]", f"The {what} of each action, without padding.")


def fields_named(settings: Settings, names: Iterable[str | None]) -> list[StoredField]:
    """Each once. `item` and None, which a feature may have in their place, are no fields."""
    types = settings.field_types
    return [StoredField(name, types[name]) for name in dict.fromkeys(names) if name and name != "item"]


def history_fields(settings: Settings) -> list[StoredField]:
    return fields_named(settings, settings.history_fields)


def extra_fields(settings: Settings) -> list[StoredField]:
    """The history fields but the time, which every action has. Actions that tie are in their order."""
    return [field for field in history_fields(settings) if field.name != "action_time"]


def stored_fields(settings: Settings) -> list[StoredField]:
    """Those of histories, and then what the features by customer need."""
    features = [feature for feature in settings.features.values() if feature.has_customer]
    more = sorted({name for feature in features for name in (feature.key, feature.column) if name})
    return fields_named(settings, [*(field.name for field in extra_fields(settings)), *more])


class Totalled(NamedTuple):
    """What the features without a customer read: totals by this key and day, of the actions that have this column."""

    key: str
    column: str | None

    @classmethod
    def of(cls, feature: Feature) -> "Totalled":
        return cls(str(feature.key), feature.column)

    @property
    def name(self) -> str:
        """Starts the keys of its segments."""
        return fingerprint(self)[:8]


def all_totalled(settings: Settings) -> list[Totalled]:
    return list(dict.fromkeys(Totalled.of(each) for each in settings.features.values() if not each.has_customer))
