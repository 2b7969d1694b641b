"""Mapping a file into memory. Unlike Python's `mmap`, it holds no descriptor, so thousands can stay mapped.

A mapped file outlives its deletion, which is how a reader keeps its commit through an erasure.
"""

import ctypes
import errno
import math
import mmap
import os
import threading
import time
import weakref
from contextlib import suppress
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

MOST_RESIDENT_BYTES, SECONDS_BETWEEN_LOOKS = 800_000_000, 0.002
_MEMORY_FIGURES = Path("/proc/self/statm")


class _Mapping:
    def __init__(self, address: int, size: int) -> None:
        self.address, self.size = address, size
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1", "version": 3}
        weakref.finalize(self, _LIBC.munmap, address, size).atexit = False
        _MAPPINGS[address] = self


_MAPPINGS = weakref.WeakValueDictionary[int, _Mapping]()
_next_look, _giving_back = 0.0, threading.Thread()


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


def limit_resident_pages() -> None:
    """For a reader to call as it goes. It keeps the pages that were read within about MOST_RESIDENT_BYTES.

    Giving pages back takes ten times as long as an answer, so a thread starts on it before any reader has to.
    """
    global _next_look, _giving_back
    if (now := time.monotonic()) < _next_look:
        return
    _next_look, resident = now + SECONDS_BETWEEN_LOOKS, _resident_bytes()
    if resident > 0.95 * MOST_RESIDENT_BYTES and not _giving_back.is_alive():
        # Python 3.12.2 starts none once the main thread has ended.
        with suppress(RuntimeError):
            (thread := threading.Thread(target=_give_back, daemon=True)).start()
            _giving_back = thread
    if resident > MOST_RESIDENT_BYTES:
        _give_back()


def _give_back() -> None:
    """The largest files go first, as their pages are the least likely to be read again."""
    mappings = (each for reference in _MAPPINGS.valuerefs() if (each := reference()))
    for each in sorted(mappings, key=lambda each: -each.size):
        # Well below the limit, or the next look would find it passed again.
        if _resident_bytes() <= 0.85 * MOST_RESIDENT_BYTES:
            break
        _LIBC.madvise(each.address, each.size, mmap.MADV_DONTNEED)


def _resident_bytes() -> float:
    """Only Linux says how much of its files a process holds."""
    with suppress(OSError), _MEMORY_FIGURES.open("rb", buffering=0) as figures:
        return int(figures.read(200).split()[2]) * mmap.PAGESIZE
    return math.inf
