"""A table of rankings as NumPy arrays. Times are UTC microseconds, and text is its id_key."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ingest_assets.core import arrays
from ingest_assets.core.fields import MISSING, StoredField
from ingest_assets.core.ids import id_key
from ingest_assets.core.names import DETAILS
from ingest_assets.inputs.arrays import Batch
from ingest_assets.inputs.packing import ITEM, TYPE
from ingest_assets.inputs.row_lists import Ints, RowLists, offsets_of, ranges


def stored_numbers(values: pa.Array) -> NDArray[Any]:
    """As the store holds them: floats with NaN for NULL, or integers with MISSING."""
    if pa.types.is_string(values.type):
        encoded = values.dictionary_encode()
        values = arrays.integers([id_key(text) for text in encoded.dictionary.to_pylist()]).take(encoded.indices)
    if pa.types.is_temporal(values.type):
        values = values.cast("timestamp[us]")
    is_float = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return arrays.filled(values, "float64", np.nan) if is_float else arrays.filled(values, "int64", MISSING)


def numbers(values: pa.Array) -> NDArray[Any]:
    """With 0, false or NaN for NULL."""
    stored = stored_numbers(values)
    present = stored if stored.dtype.kind == "f" else np.where(stored == MISSING, 0, stored)
    return present.astype(np.bool_) if pa.types.is_boolean(values.type) else present


def of_rankings(table: pa.Table) -> Batch:
    # A snapshot may be older than shown_at.
    has_times = "shown_at" in table.column_names
    return {
        "ranking_id": np.array(table["ranking_id"].to_pylist(), object),
        "customer_id": arrays.filled(table["customer_id"], "int64", 0),
        "shown_at": numbers(arrays.whole(table["shown_at"])) if has_times else np.zeros(len(table), np.int64),
    }


def stored_histories(table: pa.Table, stored_length: int, fields: Sequence[StoredField]) -> RowLists:
    lengths = arrays.filled(table["action_count"], "int32", 0)
    is_filled = (np.arange(stored_length, dtype=np.int32) < lengths[:, None]).ravel()
    padded = {ITEM: ("actions", "int64"), TYPE: ("action_types", "int8")}
    columns = {key: arrays.filled(_flat(table, name), dtype, 0)[is_filled] for key, (name, dtype) in padded.items()}
    return RowLists(
        offsets_of(lengths), columns | {f.name: stored_numbers(_flat(table, f.column.name)) for f in fields}
    )


def of_items(table: pa.Table) -> RowLists:
    shown = arrays.whole(table["impressions"])
    items, counts = shown.flatten(), list_lengths(shown)
    columns = {name: numbers(items.field(name)) for name in ("item_id", "is_order")}
    columns["position"] = ranges(np.ones(len(counts), np.int64), counts).astype(np.int32)
    if DETAILS in table.column_names and len(
        kept := list((details := arrays.whole(table[DETAILS])).type.value_type)[1:]
    ):
        # A ranking with nothing kept has no list.
        is_kept = (list_lengths(details) > 0).repeat(counts)
        places = arrays.numbers(np.cumsum(is_kept) - 1, ~is_kept)
        columns |= {field.name: numbers(details.flatten().field(field.name).take(places)) for field in kept}
    return RowLists(offsets_of(counts), columns)


def list_lengths(lists: pa.Array | pa.ChunkedArray) -> Ints:
    return arrays.filled(arrays.whole(lists).value_lengths(), "int64", 0)


def places_in(ascending: NDArray[Any], values: NDArray[Any], side: Literal["left", "right"] = "left") -> Ints:
    """As `np.searchsorted`, which is several times quicker in a long array when the values are in order."""
    order, places = np.argsort(values, axis=None), np.empty(values.size, np.int64)
    places[order] = np.searchsorted(ascending, values.take(order), side)
    return places.reshape(values.shape)


def _flat(table: pa.Table, name: str) -> pa.Array:
    return arrays.whole(table[name]).flatten()
