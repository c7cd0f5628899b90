"""A pool of forked processes, which start with this one's imports and compiled kernels.

Spawned workers would each spend about 7 s importing Lightning and MLflow. Only `ttt` allows forks,
and only on Linux: a caller's threads, or another system's libraries, may not survive one.
"""

import ctypes
import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from typing import TypeVar

from pipeline.errors import RunError
from pipeline.runtime import progress

T = TypeVar("T")
_PR_SET_PDEATHSIG = 1
_is_allowed = False


def allow_forks() -> None:
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def run_in_parallel(tasks: Sequence[Callable[[], T]], workers: int) -> Iterator[T]:
    """Yield or raise what running them in turn would. After a failure, none is started. An
    interruption does not wait for the workers; `ttt` kills them as it exits."""
    if (workers := min(workers, len(tasks))) < 2 or not _is_allowed:
        yield from (task() for task in tasks)
        return
    futures: list[Future[T]] = []
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _init_worker)
    with warnings.catch_warnings(action="ignore"):  # about our idle signal thread
        pool.submit(int)  # the first task forks them all
    try:
        for line, task in enumerate(tasks):
            if len(running := [future for future in futures if not future.done()]) == workers:
                wait(running, return_when=FIRST_COMPLETED)
            if any(future.done() and future.exception() for future in futures):
                break
            futures.append(pool.submit(progress.run_on_line, line, task))
        yield from (future.result() for future in futures)
    except BrokenExecutor:
        raise RunError(
            "A process of this command was killed, perhaps for lack of memory. With "
            "NUMBA_NUM_THREADS=1 it does one thing at a time."
        ) from None
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt))


def _init_worker() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # it must not outlive the command
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # OpenMP would wait for threads that were not copied
