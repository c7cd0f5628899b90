"""Code that a user names, such as a net's class or a bot: importing and calling it."""

import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from pipeline.errors import InputError, is_out_of_memory, require

TARGET = "_target_"
CUSTOM = "custom"  # in a config group, the file that only has a blank for TARGET
PLUGINS = ("callbacks", "logger")  # top-level groups that hold Lightning's objects by name

# Modules that are installed by another name.
_PACKAGES = {
    "cv2": "opencv-python",
    "PIL": "pillow",
    "pyspiel": "open-spiel",
    "sklearn": "scikit-learn",
}
_LIBRARIES = (Path(__file__).parents[1], *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_NOT_THE_USERS = ("<", *(f"{folder}{os.sep}" for folder in _LIBRARIES))


@dataclass(frozen=True)
class Target:
    """A class or a function by its dotted path, and the keys that it is called with."""

    path: str
    options: dict[str, Any]

    @classmethod
    def from_keys(
        cls, keys: Mapping[str, Any], group: str, passed: Collection[str] = ("game",)
    ) -> "Target":
        """`passed` names the arguments that the pipeline gives it, and a config may not."""
        path, options = keys[TARGET], {str(k): v for k, v in keys.items() if k != TARGET}
        require_dotted(path, f"{group}.{TARGET}")
        require(
            not _names_code(options),
            f"{group} holds a nested {TARGET} or another of Hydra's _keys_, and only plain values "
            "are passed on. Give a word instead, and build the object in your own code.",
        )
        for key in options.keys() & set(passed):
            raise InputError(f"{group}.{key} is passed for you. Set {key}= instead.")
        return cls(path, options)

    def keys(self) -> dict[str, Any]:
        return {TARGET: self.path, **self.options}

    @property
    def is_from_a_dependency(self) -> bool:
        """Whether it is torch's, Lightning's or ours, and so no input of the user's."""
        return self.path.partition(".")[0] in ("torch", "lightning", "pipeline")

    def resolve(self) -> Callable[..., Any]:
        module, name = self.path.rsplit(".", 1)
        importlib.invalidate_caches()  # the file may be newer than this process
        with calling(f"Importing {module}", "Run from its folder, or set PYTHONPATH."):
            found: Any = getattr(importlib.import_module(module), name, None)
        require(callable(found), f"{module} has no class or function {name}. Check the name.")
        return cast(Callable[..., Any], found)

    def file(self) -> Path | None:
        """Its module's file. A notebook's cell has none."""
        self.resolve()
        path = Path(getattr(sys.modules[self.path.rpartition(".")[0]], "__file__", None) or "")
        return path if path.is_file() else None


def require_dotted(path: Any, name: str) -> None:
    parts = str(path).split(".")
    require(
        len(parts) > 1 and all(part.isidentifier() for part in parts),
        f"{name} is {path!r}; give the module and the name in it, as in mynets.Residual.",
    )


def _names_code(value: Any) -> bool:
    if isinstance(value, Mapping):
        special = any(len(key) > 2 and key[0] == key[-1] == "_" for key in map(str, value))
        return special or _names_code(list(value.values()))
    return isinstance(value, list) and any(map(_names_code, value))


@contextmanager
def local_imports() -> Iterator[None]:
    """Look for modules in the current folder first, as `python -m` does."""
    folder = os.getcwd()
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        with suppress(ValueError):
            sys.path.remove(folder)


@contextmanager
def calling(what: str, remedy: str) -> Iterator[None]:
    """Run a user's code. Its prints stay out of our JSON, and its errors become one message."""
    try:
        with local_imports(), redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        remedy = install_hint(error) or remedy
        raise InputError(f"{what} failed with {describe(error)}. {remedy}") from error


def install_hint(error: BaseException) -> str:
    """The remedy if the user's own code imports a package that is missing."""
    name = error.name if isinstance(error, ModuleNotFoundError) else None
    if not name or "." in name or not _own_frames(error):
        return ""
    package = _PACKAGES.get(name, name.replace("_", "-"))
    return f"Run `pip install {package}`, or if {name} is your own, put it beside this file."


def describe(error: BaseException) -> str:
    """The error's first line, and the last line of the user's own code that led to it."""
    text = str(error).strip().partition("\n")[0][:300].rstrip(".")
    own = [f" ({Path(frame.filename).name}, line {frame.lineno})" for frame in _own_frames(error)]
    return f"{type(error).__name__}: {text}{own[-1] if own else ''}"


def source_line(error: BaseException) -> list[str]:
    """The text of the line that `describe` names, if there is one."""
    return [f"Line {f.lineno} is: {f.line[:200]}" for f in _own_frames(error)[-1:] if f.line]


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
