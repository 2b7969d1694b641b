"""A ranking's inputs as a model gets them: numbers, with 0 or NaN for what is missing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.declaration_rules import MASK_ENDING
from ingest_assets.core.fields import MISSING, StoredField
from ingest_assets.core.settings import Settings
from ingest_assets.inputs.packing import ITEM, TIME, TYPE
from ingest_assets.inputs.row_lists import Columns, RowLists

Batch = dict[str, NDArray[Any]]
Encode = Callable[[NDArray[Any]], NDArray[Any]]


def for_a_model(name: str, field: StoredField, values: NDArray[Any]) -> Batch:
    if field.is_float or field.name == TIME:
        return {name: values}
    is_missing = values == MISSING
    present = np.where(is_missing, 0, values)
    mask = {name + MASK_ENDING: is_missing} if field.has_mask else {}
    return {name: present.astype(np.bool_) if field.type == "BOOLEAN" else present, **mask}


def item_arrays(settings: Settings, values: Columns) -> Batch:
    """Of what `Inputs.of_items` gives."""
    arrays: Batch = {}
    for each in settings.attributes:
        arrays |= for_a_model(each.name, StoredField(each.name, each.type), values[each.name])
    names = (f"{name}_{window}" for name, feature in settings.features.items() for window in feature.windows)
    return arrays | {name: values[name] for name in names}


def history_arrays(histories: RowLists, fields: Sequence[StoredField], encode: Encode | None) -> RowLists:
    arrays = {"actions": encode(histories[ITEM]) if encode else histories[ITEM], "action_types": histories[TYPE]}
    for field in fields:
        arrays |= for_a_model(field.history_name, field, histories[field.name])
    return RowLists(histories.offsets, arrays)
