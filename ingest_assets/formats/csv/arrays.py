"""Arrow arrays from their buffers. `pyarrow.array` imports pandas, which takes longer than most files do."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike


def texts(values: Sequence[str | None]) -> pa.Array:
    """An empty one is NULL."""
    encoded = [value.encode() if value else b"" for value in values]
    sizes = np.fromiter(map(len, encoded), np.int32, len(encoded))
    offsets = np.concatenate([sizes[:1] * 0, np.cumsum(sizes, dtype=np.int32)])
    buffers = [_bits(sizes > 0), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def integers(values: ArrayLike) -> pa.Array:
    numbers = np.ascontiguousarray(values, np.int64)
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers)])


def flags(values: ArrayLike) -> pa.Array:
    bits = np.asarray(values, np.bool_)
    return pa.Array.from_buffers(pa.bool_(), len(bits), [None, _bits(bits)])


def _bits(values: ArrayLike) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.asarray(values), bitorder="little"))
