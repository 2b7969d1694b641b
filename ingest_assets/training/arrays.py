"""A row group of enriched rankings as NumPy arrays. Times are UTC microseconds, and missing values 0 or NaN."""

from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ingest_assets.core.ids import id_key
from ingest_assets.events.impressions import DETAILS
from ingest_assets.history.kernel import Ints

Batch = dict[str, NDArray[Any]]


def numbers(values: pa.Array) -> NDArray[Any]:
    """Text becomes its id_key."""
    if pa.types.is_string(values.type):
        encoded = values.dictionary_encode()
        keys = pa.array([id_key(text) for text in encoded.dictionary.to_pylist()], pa.int64())
        values = keys.take(encoded.indices)
    if pa.types.is_temporal(values.type):
        values = values.cast("timestamp[us]").cast("int64")
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        return np.asarray(values.cast("float64").to_numpy(zero_copy_only=False))
    filled = values.fill_null(pa.scalar(0).cast(values.type)) if values.null_count else values
    return np.asarray(filled.to_numpy(zero_copy_only=False))


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def of_rankings(table: pa.Table, history_length: int) -> Batch:
    """A row for each ranking, with its padded items and types."""
    arrays = {
        name: whole(table[name]).to_numpy(zero_copy_only=False)
        for name in ("ranking_id", "customer_id", "action_count")
    }
    for name in ("actions", "action_types"):
        arrays[name] = whole(table[name]).flatten().to_numpy().reshape(len(table), history_length)
    return arrays


def of_actions(table: pa.Table) -> Batch:
    """The history fields of all the rankings, end to end."""
    return {name: numbers(whole(table[name]).flatten()) for name in table.column_names if name.startswith("history_")}


def of_items(table: pa.Table) -> tuple[Batch, Ints]:
    """The items of all the rankings, end to end, and how many each ranking has."""
    shown = whole(table["impressions"])
    items, counts = shown.flatten(), np.diff(shown.offsets.to_numpy()).astype(np.int64)
    arrays = {name: items.field(name).to_numpy(zero_copy_only=False) for name in ("item_id", "is_order")}
    arrays["position"] = (ranges(np.ones(len(counts), np.int64), counts)).astype(np.int32)
    if DETAILS in table.column_names and len(kept := list((details := whole(table[DETAILS])).type.value_type)[1:]):
        # A ranking with nothing kept has no list.
        is_kept = np.repeat(details.is_valid().to_numpy(zero_copy_only=False), counts)
        places = pa.array(np.cumsum(is_kept) - 1, mask=~is_kept)
        arrays |= {field.name: numbers(details.flatten().field(field.name).take(places)) for field in kept}
    return arrays, counts


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The numbers from each start on, as many as its length, end to end."""
    return np.asarray(np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum()), np.int64)


def places_in(ascending: NDArray[Any], values: NDArray[Any], side: Literal["left", "right"] = "left") -> Ints:
    """As `np.searchsorted`, which is several times quicker in a long array when the values are in order."""
    order, places = np.argsort(values, axis=None), np.empty(values.size, np.int64)
    places[order] = np.searchsorted(ascending, values.take(order), side)
    return places.reshape(values.shape)


def padded(values: NDArray[Any], is_action: NDArray[np.bool_]) -> NDArray[Any]:
    rows = np.zeros(is_action.shape, values.dtype)
    rows[is_action] = values
    return rows
