"""Timing, peak memory, and the line that a benchmark prints."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Finding:
    work: str
    detail: str
    ratio: float | None = None

    def __str__(self) -> str:
        if self.ratio is None:
            return f"{self.work}: {self.detail}"
        return f"{self.work}: {self.ratio:.2f}\n    {self.detail}"


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def side_by_side(*works: Callable[[], Any], rounds: int = 5) -> list[float]:
    """Median seconds of each, taking turns so that a busy spell falls on all alike."""
    times = [[seconds(work) for work in works] for _ in range(rounds)]
    return [median(column) for column in zip(*times, strict=True)]


def in_child(arguments: Sequence[str], **environment: str) -> tuple[float, int]:
    """The seconds and peak resident bytes of `python ARGUMENTS`."""
    # Through a small go-between, since a child's peak starts at the size of its parent.
    between = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", between, sys.executable, *arguments]
    start = time.perf_counter()
    peak = int(subprocess.check_output(command, env=os.environ | environment))
    return time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024)


def ttt(*arguments: str, **environment: str) -> tuple[float, int]:
    return in_child(["-m", "pipeline", *arguments], **environment)
