"""Work in a copy of this process, which has its imports and compiled kernels at no cost.

Only `ttt` allows it, and only on Linux: a caller's threads, or another system's libraries, may not
survive a fork. Otherwise the same work is done here, in turn.
"""

import ctypes
import gc
import multiprocessing
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

from pipeline.errors import RunError
from pipeline.runtime import progress

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_is_allowed = False


def allow_forks() -> None:
    global _is_allowed
    _is_allowed = sys.platform == "linux"


def can_fork() -> bool:
    return _is_allowed


@contextmanager
def importing_for_forks() -> Iterator[None]:
    """What a block imports lasts, so neither this process nor a fork searches it for garbage."""
    if not (can_fork() and gc.isenabled()):
        yield
        return
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:  # else each job of a sweep would keep the last one's garbage
            gc.freeze()
        gc.enable()


class Fork(Generic[T]):
    """Starts `work` at once. Leaving the block stops it, as Ctrl-C would."""

    def __init__(self, work: Callable[[], T], line: int = 0) -> None:
        """Its progress bars go on this `line` of the terminal."""
        context = multiprocessing.get_context("fork")
        self.outcome, sender = context.Pipe(duplex=False)
        self.process = context.Process(target=_serve, args=(work, line, sender))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about our idle signal thread
            self.process.start()
        sender.close()

    def __enter__(self) -> "Fork[T]":
        return self

    def __exit__(self, *_: Any) -> None:
        self.process.terminate()
        self.process.join()
        self.outcome.close()

    def result(self) -> T:
        try:
            value, error, where = self.outcome.recv()
        except EOFError:
            raise RunError(
                "A process of this command was killed, perhaps for lack of memory. With "
                "NUMBA_NUM_THREADS=1 it does one thing at a time."
            ) from None
        self.process.join()
        if error is not None:
            error.add_note(where)
            raise error
        return value  # type: ignore[no-any-return]


def _serve(work: Callable[[], Any], line: int, sender: Connection) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # it must not outlive the command
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent passes it on, as SIGTERM
    progress.draw_on(line)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # OpenMP would wait for threads that were not copied
    with suppress(BaseException):
        try:
            outcome: tuple[Any, BaseException | None, str] = (work(), None, "")
        except BaseException as error:
            outcome = (None, error, traceback.format_exc())
        sender.send(outcome)


def side_by_side(works: Sequence[Callable[[], T]], at_once: int) -> Iterator[T]:
    """What doing them in turn would yield or raise. After a failure, none is started."""
    if min(at_once, len(works)) < 2 or not can_fork():
        yield from (work() for work in works)
        return
    results: dict[int, T] = {}
    errors: dict[int, Exception] = {}
    running: dict[Any, tuple[int, int, Fork[T]]] = {}
    waiting, free_lines = list(enumerate(works)), list(range(at_once))
    with ExitStack() as forks:
        while running or (waiting and not errors):
            while waiting and free_lines and not errors:
                (index, work), line = waiting.pop(0), free_lines.pop(0)
                fork = forks.enter_context(Fork(work, line))
                running[fork.outcome] = (index, line, fork)
            for ready in wait(list(running)):
                index, line, fork = running.pop(ready)
                free_lines.append(line)
                try:
                    results[index] = fork.result()
                except Exception as error:
                    errors[index] = error
    for index in range(len(works)):
        if index in errors:
            raise errors[index]
        yield results[index]
