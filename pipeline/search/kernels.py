"""Compiling kernels, and running them on all cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba

_OPTIONS = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the result on disk.

    numba's cache misses edits in other files, so a kernel calls only kernels of its own file
    and takes the game's tables as arguments.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable cache folder at all
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into each kernel that calls it."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def thread_count() -> int:
    """The cores that this process may use, or `NUMBA_NUM_THREADS`."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_parallel(
    work: Callable[[int, int], Any], count: int, grain: int, threads: int | None = None
) -> None:
    """Call `work(start, stop)` over `range(count)`, in pieces of at least `grain`.

    Plain threads suffice since kernels release the GIL. Unlike numba's own thread pool they
    add no compile time, survive a fork and do not compete with torch's OpenMP runtime.
    """
    threads = threads or thread_count()
    pieces = min(count // max(grain, 1), threads * 8)
    if pieces < 2 or threads == 1:
        work(0, count)
        return
    edges = [count * piece // pieces for piece in range(pieces + 1)]
    pool = ThreadPoolExecutor(threads)
    try:
        for job in [pool.submit(work, start, stop) for start, stop in pairwise(edges)]:
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)
