"""Settings for a whole process that works through batches. The Python API leaves them alone."""

import atexit
import ctypes
import gc
import os
import platform

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    # Spare BLAS threads would only spin between batches.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    # A batch is thousands of short-lived lists or dicts. By default every 700 start a collection.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # Or Python ends by collecting all that numba has imported.
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        # Or each batch's buffers go back to the kernel, and return a page fault at a time.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 64 * 2**20)
        mallopt(_ARENA_MAX, 1)  # What one thread frees, another can use.
