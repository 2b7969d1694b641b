"""A day's totals of each key and type of action, from which the features without a customer are added up.

A row of totals has the time, the type and the item of its latest action, so totals are in the order of histories too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingest_assets.core.fields import MISSING, Totalled
from ingest_assets.core.ordering import order_of
from ingest_assets.inputs.packing import DTYPES, TYPE
from ingest_assets.inputs.row_lists import Columns, Ints, is_first

COUNT, SUM, LAST = "_count", "_sum", "_last"


def total_types(totalled: Totalled) -> dict[str, str]:
    return {COUNT: "int32"} | ({SUM: "float64", LAST: "float64"} if totalled.column else {})


def totals_of(keys: Ints, days: Ints, actions: Columns, column: str | None) -> tuple[Ints, Columns]:
    """Of actions that are by key and newest first, and all have that column. `days` is equal within each day."""
    runs = (is_first(keys) | is_first(days)).cumsum()
    by_type = order_of([runs, actions[TYPE]])
    starts = np.flatnonzero(is_first(runs) | is_first(actions[TYPE][by_type]))
    order = order_of([by_type[starts]])
    latest, counts = by_type[starts[order]], np.diff(starts, append=len(keys))
    totals = {name: actions[name][latest] for name in DTYPES} | {COUNT: counts[order].astype(np.int32)}
    if column:
        values = as_floats(actions[column])
        totals |= {SUM: np.add.reduceat(values[by_type], starts)[order], LAST: values[latest]}
    return keys[latest], totals


def as_floats(stored: NDArray[Any]) -> NDArray[np.float64]:
    return stored if stored.dtype.kind == "f" else np.where(stored == MISSING, np.nan, stored)


def as_keys(stored: NDArray[Any]) -> Ints:
    """As `StoredField.as_key` gives them, with MISSING for NULL."""
    return np.where(np.isnan(stored), MISSING, (stored + 0.0).view(np.int64)) if stored.dtype.kind == "f" else stored
