"""Arrow arrays to and from NumPy. PyArrow's own ways import pandas, which takes longer than most work does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray


def texts(values: Sequence[str | None]) -> pa.Array:
    """An empty one is NULL."""
    encoded = [value.encode() if value else b"" for value in values]
    sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
    offsets = np.concatenate([sizes[:1] * 0, np.cumsum(sizes, dtype=np.int32)])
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
    """Of numbers, none of them NULL."""
    return np.from_dlpack(whole(column))


def flags(values: ArrayLike) -> pa.Array:
    bits = np.asarray(values, np.bool_)
    return pa.Array.from_buffers(pa.bool_(), len(bits), [None, _bits(bits)])


def _bits(values: ArrayLike) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.asarray(values), bitorder="little"))
