"""Progress bars and notes. Both go to standard error, so standard output stays clean."""

import sys
from typing import Any

from tqdm import tqdm


def bar(total: int | None, description: str, unit: str = "it") -> "tqdm[Any]":
    """A bar that shows on a terminal only, and only once the work has taken a moment."""
    scaled = total is not None and total > 9999
    return tqdm(
        total=total,
        desc=description,
        unit=unit,
        unit_scale=scaled,
        disable=None,
        leave=False,
        delay=0.5,
    )


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
