"""Ctrl-C and SIGTERM for the `ttt` process: first a clean stop, and soon after a forced one."""

import atexit
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import psutil

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE = 1.3  # seconds; with the exit itself, a command is gone within two
_LONGEST_CLEANUP = 3.0  # seconds more, if a clean-up hangs
_cleanups: list[Callable[[], None]] = []


def on_interruption(cleanup: Callable[[], None]) -> None:
    """Have `ttt` call this when a signal stops it, once its child processes are gone."""
    _cleanups.append(cleanup)


class Interruption:
    """Either signal raises KeyboardInterrupt. Python only does so between its own instructions,
    and a library may swallow it, so a thread ends the process if that has not worked in time."""

    def __init__(self, message: str) -> None:
        self.message, self.number = message, 0
        self.finishing, self.is_finished = threading.Lock(), False
        self.heard, self.told = socket.socketpair()
        self.told.setblocking(False)
        signal.set_wakeup_fd(self.told.fileno(), warn_on_full_buffer=False)
        for number in _SIGNALS:
            signal.signal(number, self._raise)
        threading.Thread(target=self._force, daemon=True).start()
        atexit.register(self._skip_teardown)  # registered first, so it runs after the libraries'

    def finish(self) -> int:
        """End the child processes, clean up and say so, all once. Gives the exit status."""
        with self.finishing:
            if not self.is_finished:
                self.is_finished = True
                _end_children()
                # In a thread, since the interrupted code may hold a lock that a clean-up needs.
                cleaner = threading.Thread(target=_clean_up, daemon=True)
                cleaner.start()
                cleaner.join(_LONGEST_CLEANUP)
                with suppress(OSError):
                    os.write(2, f"{self.message}\n".encode() if self.message else b"")
        return 128 + (self.number or signal.SIGINT)

    def _skip_teardown(self) -> None:
        """Unloading torch and its kin takes seconds, in which no thread can step in."""
        if self.number:
            with suppress(OSError, ValueError):
                sys.stdout.flush()
            os._exit(128 + self.number)

    def _raise(self, number: int, frame: FrameType | None) -> None:
        self.number = self.number or number
        if not self.is_finished:
            raise KeyboardInterrupt

    def _force(self) -> None:
        while (number := self.heard.recv(1)[0]) not in _SIGNALS:
            pass
        self.number = self.number or number
        time.sleep(_GRACE)
        try:
            self.finish()
        finally:
            os._exit(128 + self.number)


def _clean_up() -> None:
    for cleanup in _cleanups:
        with suppress(Exception):
            cleanup()


def _end_children() -> None:
    """Such as a launcher's workers, which would go on training."""

    killed = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # A tracker frees its semaphores and ends once the others are gone.
            if "resource_tracker" not in " ".join(child.cmdline()):
                child.kill()
                killed.append(child)
    psutil.wait_procs(killed, timeout=0.3)
