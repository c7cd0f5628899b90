"""Runs a command, and ends it and all that it started once it exits or standard input closes.

A bot cannot do that for itself: it may crash, or hold the GIL in a long C call. This is a script,
and imports nothing of the package, so that it starts at once.
"""

import ctypes
import os
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def main(command: list[str]) -> None:
    if sys.platform == "linux":  # orphans, daemons included, then become this process's children
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    pending: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def read_input() -> None:
        while piece := os.read(0, 1 << 16):
            pending.put(piece)
        worker.kill()

    def pass_input_on() -> None:
        assert worker.stdin
        with suppress(OSError):
            while True:
                worker.stdin.write(pending.get())
                worker.stdin.flush()

    signal.signal(signal.SIGTERM, lambda *_: worker.kill())
    for work in (read_input, pass_input_on):
        threading.Thread(target=work, daemon=True).start()
    status = worker.wait()
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
    while children := psutil.Process().children():  # each round adopts the next generation
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
                child.wait()
    os._exit(128 - status if status < 0 else status)  # a signal, as a shell reports it


if __name__ == "__main__":
    main(sys.argv[1:])
