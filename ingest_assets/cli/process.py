"""Settings of the command's own process, which a library must leave to its user."""

import atexit
import ctypes
import gc
import os
import platform
import sys

# glibc's numbers for M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_SPARE_BYTES, _LEAST_MAPPED_BYTES, _MOST_HEAPS = -1, -3, -8


def tune() -> None:
    """Comes before NumPy and PyArrow are imported."""
    # NumPy would start threads for matrix products, which nothing here uses, and they spin for a while.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The imports and the plan make many objects that stay, and searching them for cycles is slow, also at exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # A thread that comes back from DuckDB or NumPy would wait 5 ms for one that runs Python.
    sys.setswitchinterval(0.0005)
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        _reuse_freed_memory()


def _reuse_freed_memory() -> None:
    """Handing each array back to the kernel and faulting the next one in takes a tenth of a load.

    Every heap keeps some spare, so there are few, and PyArrow shares them.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    heaps = min(len(os.sched_getaffinity(0)), 4)
    for option, value in ((_SPARE_BYTES, 128 << 20), (_LEAST_MAPPED_BYTES, 32 << 20), (_MOST_HEAPS, heaps)):
        ctypes.CDLL(None).mallopt(option, value)
