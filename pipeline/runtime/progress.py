"""Progress bars and notes. Both go to standard error, so standard output stays clean."""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_line: int | None = None  # of a process that shares the terminal with others


def bar(total: int | None, description: str, unit: str = "it") -> Any:
    """A bar that shows on a terminal only, and only once the work has taken a moment."""
    from tqdm import tqdm  # late, since a proof starts a bot six times

    style: dict[str, Any] = {"disable": None, "leave": False, "delay": 0.5, "position": _line}
    text, scaled = escape_controls(description), (total or 0) > 9999
    return tqdm(total=total, desc=text, unit=unit, unit_scale=scaled, **style)


def chunks(count: int, size: int, description: str = "", unit: str = "it") -> Iterator[slice]:
    """Slices of at most `size` that cover `range(count)`; with a `description`, under a bar."""
    with bar(count, description, unit) if description else nullcontext() as progress:
        for start in range(0, count, size):
            yield slice(start, min(start + size, count))
            if progress is not None:
                progress.update(min(size, count - start))


def run_on_line(line: int, task: Callable[[], T]) -> T:
    """Run a task in a forked process, with its bars on their own line of the terminal."""
    from tqdm import tqdm

    global _line
    _line = line
    tqdm.set_lock(threading.RLock())  # the copied one may be held
    return task()


def escape_controls(text: str) -> str:
    """With escape codes written out, so that users' names and errors cannot steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def note(message: str) -> None:
    from tqdm import tqdm

    tqdm.write(escape_controls(message), file=sys.stderr)


def batched(rows: Iterable[T], description: str = "") -> Iterator[list[T]]:
    """A stream in lists of a few thousand; with a `description`, under a bar."""
    stream = iter(rows)
    with bar(None, description, "row") if description else nullcontext() as progress:
        while chunk := list(islice(stream, 4096)):
            yield chunk
            if progress is not None:
                progress.update(len(chunk))
