"""Arrow arrays to and from NumPy. PyArrow's own ways import pandas, which takes longer than most work does."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ingest_assets.core.sql import Connection

ROWS_IN_A_BATCH = 122_880  # as in DuckDB's row groups


def texts(values: Sequence[str | None]) -> pa.Array:
    """An empty one is NULL."""
    encoded = [value.encode() if value else b"" for value in values]
    sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
    offsets = np.concatenate([np.zeros(1, np.int32), np.cumsum(sizes, dtype=np.int32)])
    buffers = [_bits(sizes > 0), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def integers(values: ArrayLike) -> pa.Array:
    return numbers(np.ascontiguousarray(values, np.int64))


def numbers(values: NDArray[Any], is_null: NDArray[np.bool_] | None = None) -> pa.Array:
    validity = _bits(~is_null) if is_null is not None and is_null.any() else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(values)])


def filled(column: pa.Array | pa.ChunkedArray, dtype: str, null: float) -> NDArray[Any]:
    """As numbers of that type, with `null` for NULL."""
    values = whole(column).cast(dtype)
    if not len(values):
        return np.empty(0, dtype)
    data = np.frombuffer(values.buffers()[1], dtype, len(values), values.offset * np.dtype(dtype).itemsize)
    return (
        np.where(np.from_dlpack(values.is_null().cast("uint8")), np.array(null, dtype), data)
        if values.null_count
        else data
    )


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """Of numbers, times or flags, none of them NULL. Times are integers."""
    values = whole(column)
    if values.type == pa.bool_():
        bits = np.unpackbits(np.frombuffer(values.buffers()[1], np.uint8), bitorder="little")
        return bits[values.offset : values.offset + len(values)].view(np.bool_)
    return np.from_dlpack(values.view("int64") if pa.types.is_timestamp(values.type) else values)


def tables_of(connection: Connection, query: str, rows: int) -> Iterator[pa.Table]:
    """A query's rows, about so many at a time, where DuckDB gives as many as a thread happens to have."""
    held: list[pa.RecordBatch] = []
    for batch in filter(len, connection.sql(query).to_arrow_reader(min(rows, ROWS_IN_A_BATCH))):
        held.append(batch)
        if sum(map(len, held)) > rows - ROWS_IN_A_BATCH:
            yield pa.Table.from_batches(held)
            held = []
    yield from [pa.Table.from_batches(held)] if held else ()


def flags(values: ArrayLike) -> pa.Array:
    bits = np.asarray(values, np.bool_)
    return pa.Array.from_buffers(pa.bool_(), len(bits), [None, _bits(bits)])


def _bits(values: ArrayLike) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.asarray(values), bitorder="little"))
