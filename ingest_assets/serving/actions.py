"""Reading actions that no run has loaded, by the rules that clean a file's."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from unicodedata import normalize

import numpy as np

from ingest_assets.core.clock import EARLIEST, LATEST, day_start, microseconds
from ingest_assets.core.fields import MISSING, StoredField
from ingest_assets.core.ids import SPACES, id_key, source_id, stored_id
from ingest_assets.core.settings import FIELDS, Settings
from ingest_assets.errors import UsageError
from ingest_assets.inputs.packing import DTYPES, IS_DATE, ITEM, TIME, TYPE
from ingest_assets.inputs.reader import CUSTOMER
from ingest_assets.inputs.row_lists import Columns
from ingest_assets.serving.arguments import as_id, as_moment
from ingest_assets.storage.live import LiveAction

_KEYS = ("customer_id", "item_id", "action", "action_time")


class ActionReader:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._codes, self._names = settings, settings.actions, settings.action_names
        types = FIELDS | {column.name: column.type for column in settings.kept_columns(of_rankings=False)}
        self.fields = {name: StoredField(name, type) for name, type in types.items() if name != TIME}

    def read(self, key: str, given: object, now: datetime | None = None) -> list[LiveAction]:
        """Raises UsageError, naming the first bad one under `key`. With `now`, an action needs no time."""
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            raise UsageError(f"{key}: must be a list of actions")
        return [self._action(f"{key}[{index}]", action, now) for index, action in enumerate(given)]

    def _action(self, key: str, given: object, now: datetime | None) -> LiveAction:
        settings = self._settings
        if not isinstance(given, Mapping):
            raise UsageError(f"{key}: must be an object with {', '.join(_KEYS)}")
        if unknown := given.keys() - {*_KEYS, *self.fields}:
            raise UsageError(f"{key}.{str(unknown.pop())[:100]}: is no field; use {', '.join([*_KEYS, *self.fields])}")
        customer = as_id(f"{key}.customer_id", given.get("customer_id"), settings.customer_ids)
        item = as_id(f"{key}.item_id", given.get("item_id"), settings.item_ids)
        if not (code := self._codes.get(str(given.get("action")).strip().lower())):
            raise UsageError(f"{key}.action: must be one of {', '.join(sorted(self._names.values()))}")
        time = as_moment(f"{key}.action_time", now if given.get(TIME) is None else given[TIME])
        if not EARLIEST.year < time.year < LATEST.year - 1:
            raise UsageError(f"{key}.action_time: is out of range")
        instant = time if isinstance(time, datetime) else day_start(settings, time)
        values = {name: self._value(f"{key}.{name}", field, given.get(name)) for name, field in self.fields.items()}
        fields = {name: value for name, value in values.items() if value is not None}
        is_date = not isinstance(time, datetime)
        return LiveAction(
            customer, microseconds(instant), self._names[code], item, is_date, json.dumps(fields) if fields else None
        )

    def _value(self, key: str, field: StoredField, given: object) -> float | None:
        """As the store holds it."""
        text = normalize("NFC", str(given)).strip(SPACES)
        if given is None or not text or (isinstance(given, float) and math.isnan(given)):
            return None
        if field.type in ("DATE", "TIMESTAMP"):
            time = as_moment(key, given)
            if field.type == "DATE":
                return microseconds(datetime(time.year, time.month, time.day))
            return microseconds(time if isinstance(time, datetime) else day_start(self._settings, time))
        with suppress(KeyError, ArithmeticError, TypeError, ValueError):
            if field.type == "VARCHAR" and not isinstance(given, list | dict):
                return id_key(text.lower() if field.name in FIELDS else text)
            if field.type == "BOOLEAN":
                return {"true": 1, "1": 1, "false": 0, "0": 0}[text.lower()]
            if field.type == "BIGINT":
                return int(source_id(given, "integer") or "")
            if field.is_float and math.isfinite(number := float(text)):
                scale = field.type.rstrip(")").partition(",")[2]
                return float(Decimal(text).quantize(Decimal(10) ** -int(scale), ROUND_HALF_UP)) if scale else number
        raise UsageError(f"{key}: is not of its type, {field.type}")

    def columns(self, actions: Sequence[LiveAction]) -> Columns:
        """Any that today's settings can't read, since it was posted under others, is left out."""
        settings, rows = self._settings, []
        for customer, time, action, item, is_date, fields in actions:
            keys = (
                stored_id(customer, settings.customer_ids),
                stored_id(item, settings.item_ids),
                self._codes.get(action),
            )
            if None not in keys:
                rows.append((*keys, time, is_date, json.loads(fields) if fields else {}))
        *values, more = zip(*rows, strict=True) if rows else [()] * 6
        names, dtypes = (CUSTOMER, ITEM, TYPE, TIME, IS_DATE), DTYPES | {CUSTOMER: "int64"}
        columns = {name: np.array(each, dtypes[name]) for name, each in zip(names, values, strict=True)}
        for name, field in self.fields.items():
            columns[name] = np.array(
                [each.get(name, np.nan if field.is_float else MISSING) for each in more], field.dtype
            )
        return columns
