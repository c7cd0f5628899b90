"""Compile numba kernels, cache them on disk, and run them on all cores."""

import hashlib
import os
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

import joblib
import numba
from llvmlite import ir
from numba.core import caching, cgutils, serialize
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Progress = Callable[[int], Any]  # is called with the number of items just finished

_OPTIONS = {"nogil": True, "error_model": "numpy"}


class _WithChecksum(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """`cache=True` runs damaged machine code: with one flipped bit, numba 0.68 gave wrong results
    without an error, segfaults and hangs."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return hashlib.sha256(content).digest(), content

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        digest, content = stored
        if hashlib.sha256(content).digest() != digest:
            raise ValueError("a damaged kernel")
        return super().rebuild(context, pickle.loads(content))


class _RecompilingCache(caching.FunctionCache):  # type: ignore[misc]
    """Recompiles when a cache file is unusable. With `cache=True`, a truncated one raises an
    `UnpicklingError` on every run, which names no file to delete."""

    _impl_class = _WithChecksum

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can fail in any way
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use and keep the result on disk.

    numba's cache misses edits in other files, so a kernel calls only kernels of its own file
    and takes the game's tables as arguments.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder at all
        compiled._cache = _RecompilingCache(function)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into each kernel that calls it."""
    return numba.njit(inline="always", **_OPTIONS)(function)


@intrinsic  # type: ignore[untyped-decorator]
def is_set(typing_context: Any, flag: Any) -> Any:
    """In a kernel: whether another thread has set `flag[0]`. A plain read could be hoisted."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(flag)(context, builder, arguments[0]).data
        return builder.load_atomic(data, "monotonic", 1)

    return numba.uint8(flag), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_ones(typing_context: Any, number: Any) -> Any:
    """In a kernel: how many bits of an integer are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.int64(numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """In a kernel: start to bring `array[index]` into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data
        return context.get_dummy_value()

    return numba.void(array, index), generate


@cache
def thread_count() -> int:
    """`NUMBA_NUM_THREADS`, or else the cores that this process's affinity and CPU quota allow."""
    if "NUMBA_NUM_THREADS" in os.environ:
        return int(numba.config.NUMBA_NUM_THREADS)
    return int(joblib.cpu_count())


def in_parallel(
    work: Callable[[int, int], Any],
    count: int,
    grain: int,
    threads: int | None = None,
    cancel: Callable[[], None] | None = None,
) -> None:
    """Call `work(start, stop)` over `range(count)`, in pieces of at least `grain`.

    Plain threads suffice since kernels release the GIL. Unlike numba's own thread pool they
    add no compile time, survive a fork and do not compete with torch's OpenMP runtime.

    `cancel` must make running pieces return. With it, even a single piece gets a thread, so that
    the calling thread can handle Ctrl-C.
    """
    threads = threads or thread_count()
    pieces = max(min(count // max(grain, 1), threads * 8), 1) if threads > 1 else 1
    if pieces == 1 and cancel is None:
        work(0, count)
        return
    edges = [count * piece // pieces for piece in range(pieces + 1)]
    pool = ThreadPoolExecutor(threads)
    try:
        for job in [pool.submit(work, start, stop) for start, stop in pairwise(edges)]:
            job.result()
    finally:
        if cancel:
            cancel()
        pool.shutdown(cancel_futures=True)
