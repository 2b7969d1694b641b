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
from ingest_assets.inputs.arrays import Batch, for_a_model
from ingest_assets.inputs.packing import ITEM, TYPE
from ingest_assets.inputs.ranking_files import items_in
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


def model_arrays(name: str, values: pa.Array) -> Batch:
    """With 0, false or NaN for NULL, and a mask where that could be a value."""
    types = {pa.bool_(): "BOOLEAN", pa.int64(): "BIGINT"}
    stored = stored_numbers(values)
    type = "DOUBLE" if stored.dtype.kind == "f" else types.get(values.type, "VARCHAR")
    return for_a_model(name, StoredField("", type), stored)


def of_rankings(table: pa.Table) -> Batch:
    # A snapshot may be older than shown_at.
    has_times = "shown_at" in table.column_names
    return {
        "ranking_id": np.array(table["ranking_id"].to_pylist(), object),
        "customer_id": arrays.filled(table["customer_id"], "int64", 0),
        "shown_at": arrays.filled(table["shown_at"], "int64", 0) if has_times else np.zeros(len(table), np.int64),
    }


def stored_histories(table: pa.Table, stored_length: int, fields: Sequence[StoredField]) -> RowLists:
    lengths = arrays.filled(table["action_count"], "int32", 0)
    is_filled = (np.arange(stored_length, dtype=np.int32) < lengths[:, None]).ravel()
    padded = {ITEM: ("actions", "int64"), TYPE: ("action_types", "int8")}
    columns = {key: arrays.filled(_flat(table, name), dtype, 0)[is_filled] for key, (name, dtype) in padded.items()}
    return RowLists(
        offsets_of(lengths), columns | {f.name: stored_numbers(_flat(table, f.column.name)) for f in fields}
    )


def kept_columns(table: pa.Table) -> dict[str, pa.Array]:
    """For each item shown, its logged_position and then the columns that `keep` names."""
    if DETAILS not in table.column_names:
        return {}
    details = arrays.whole(table[DETAILS])
    # A ranking with nothing kept has no list.
    is_kept = (list_lengths(details) > 0).repeat(list_lengths(table["impressions"]))
    places = arrays.numbers(np.cumsum(is_kept) - 1, ~is_kept)
    return {field.name: details.flatten().field(field.name).take(places) for field in details.type.value_type}


def of_items(table: pa.Table, has_is_order: bool, has_kept_columns: bool) -> RowLists:
    offsets, items = items_in(table)
    columns: Batch = {"item_id": items}
    counts = np.diff(offsets)
    if has_is_order:
        columns["is_order"] = flags_of(arrays.whole(table["impressions"]).flatten().field("is_order"))
    columns["position"] = ranges(np.ones(len(counts), np.int64), counts).astype(np.int32)
    for name, values in list(kept_columns(table).items())[1:] if has_kept_columns else ():
        columns |= model_arrays(name, values)
    return RowLists(offsets, columns)


def flags_of(values: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    return arrays.filled(values, "int8", 0).astype(np.bool_)


def list_lengths(lists: pa.Array | pa.ChunkedArray) -> Ints:
    return arrays.filled(arrays.whole(lists).value_lengths(), "int64", 0)


def places_in(ascending: NDArray[Any], values: NDArray[Any], side: Literal["left", "right"] = "left") -> Ints:
    """As `np.searchsorted`, which is several times quicker in a long array when the values are in order."""
    order, places = np.argsort(values, axis=None), np.empty(values.size, np.int64)
    places[order] = np.searchsorted(ascending, values.take(order), side)
    return places.reshape(values.shape)


def _flat(table: pa.Table, name: str) -> pa.Array:
    return arrays.whole(table[name]).flatten()
