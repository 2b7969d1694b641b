"""Mapping a file into memory. Unlike Python's `mmap`, it holds no descriptor, so thousands can stay mapped.

A mapped file outlives its deletion, which is how a reader keeps its commit through an erasure.
"""

import ctypes
import errno
import mmap
import os
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.restype = ctypes.c_void_p
_LIBC.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64)
_LIBC.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
_LIBC.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_FAILED = ctypes.c_void_p(-1).value


class _Mapping:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1", "version": 3}
        weakref.finalize(self, _LIBC.munmap, address, size).atexit = False


def mapped(file: Path, size: int) -> NDArray[np.uint8]:
    """Its bytes, read-only. Raises OSError unless it has that size."""
    with file.open("rb") as stream:
        if os.fstat(stream.fileno()).st_size != size:
            raise OSError(errno.EIO, "it is cut short or damaged", str(file))
        if not size:
            return np.empty(0, np.uint8)
        if (address := _LIBC.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, stream.fileno(), 0)) == _FAILED:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(file))
    return np.asarray(_Mapping(address, size))


def release(whole: NDArray[Any]) -> None:
    """Pages that were read count as this process's memory until they are given back. They stay in the page cache."""
    if whole.nbytes:
        _LIBC.madvise(whole.ctypes.data, whole.nbytes, mmap.MADV_DONTNEED)
