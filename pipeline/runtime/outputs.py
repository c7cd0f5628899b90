"""A command replaces or removes only files that this product wrote, and never its own input.

They are known by their contents, since git, DVC and earlier releases bring them too.
"""

import mmap
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.errors import require
from pipeline.runtime.files import require_writable

# A pattern for each kind of file, as every release wrote it.
DATA = rb'tictactoe-policy.{1,4}\{.*"kind": "(positions|labels|split)"'
NET = rb'"format":"tictactoe-policy/net"'
PNG = rb"\A\x89PNG.{33}pHYs\0\0\x0f\x61"  # at 100 dpi, and without matplotlib's own name
SVG = rb'version="1.1">\n <defs>.{0,200}<g id="figure_1">'  # likewise

ELSEWHERE = "Move it, or write elsewhere with root=FOLDER or name=NAME."
OTHER_OUT = "Move it, or give another --out."


def require_replaceable(
    outputs: Mapping[Path, bytes], inputs: Iterable[Path], remedy: str = ELSEWHERE
) -> None:
    """`outputs` has the pattern of each file that a command may replace or remove."""
    read = {path.resolve() for path in inputs}
    for path, pattern in outputs.items():
        shown = display_path(path)
        require(
            path.resolve() not in read,
            f"This command reads {shown}, and would replace or remove it. {remedy}",
        )
        require(
            not path.exists() or _is_ours(path, pattern),
            f"This command would replace or remove {shown}, which it did not write. {remedy}",
        )


def claim_folder(
    folder: Path, patterns: Mapping[str, bytes], inputs: Iterable[Path], remedy: str = OTHER_OUT
) -> None:
    """Fail before the work, unless these files can be written there."""
    require(not folder.is_file(), f"{folder} is a file. Give a folder.")
    require_writable(folder)
    require_replaceable({folder / name: each for name, each in patterns.items()}, inputs, remedy)


def _is_ours(path: Path, pattern: bytes) -> bool:
    if not (path.is_file() and path.stat().st_size):
        return path.is_file()  # with an empty one, nothing is lost
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.search(pattern, content, re.DOTALL))


def display_path(path: Path) -> str:
    """A path as a person would type it here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
