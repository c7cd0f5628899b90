"""Which of a user's files and modules a config reads, and their hash.

Sweeps, resumes, shards and DVC all ask here whether an earlier result still holds.
"""

import ast
import glob
import hashlib
import importlib.util
import os
import re
import sys
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from pipeline.errors import InputError
from pipeline.runtime.files import file_digest, split_at_colons, value_digest
from pipeline.runtime.usercode import Target, is_library, local_imports

_IMPORTING_CALLS = ("import_module", "__import__")


class ConfigWithInputs(ABC):
    """The base of every config that can name a user's files or code."""

    @abstractmethod
    def inputs(self) -> list[Any]:
        """The values that do so, as `files_named` takes them."""

    def input_files(self) -> list[Path]:
        """Every file that it is known to read. A path inside a user's code is not known."""
        return list(dict.fromkeys(files_named(self.inputs())))

    @cached_property
    def input_digest(self) -> str:
        """The hash of those files. It is taken once, so it cannot change while a job runs."""
        # Code without a file, as in a notebook, may have changed in any way.
        return uuid.uuid4().hex if any(map(_has_no_file, self.inputs())) else self._files_digest

    @cached_property
    def _files_digest(self) -> str:
        return _hash_files(self.input_files())

    @contextmanager
    def watching_inputs(self, on_change: Callable[[], None]) -> Iterator[None]:
        """Call `on_change` after the block if the files no longer fit `input_digest`.

        Work is filed under that hash, so it would be taken up again once the edit is undone.
        """
        before, after = self._files_digest, None
        try:
            yield
        finally:
            with suppress(InputError, OSError):  # a file is gone
                after = _hash_files(self.input_files())
            if after != before:
                on_change()


def _hash_files(files: list[Path]) -> str:
    # A module's path differs between machines, so only its contents count.
    return value_digest(
        [_module_digest(p) if p.suffix == ".py" else [str(p), file_digest(p)] for p in files]
    )


def _module_digest(path: Path) -> str:
    """Of the file and, if it was edited but not reloaded, also of the version that still runs."""
    digest = first = file_digest(path)
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and vars(module).get("__file__") == str(path.absolute()):
            # On the spec, since a reload replaces that.
            first = vars(module.__spec__ or module).setdefault("_first_digest", digest)
    return digest if digest == first else digest + first


def _has_no_file(value: Any) -> bool:
    if isinstance(value, Target):
        return not value.is_from_a_dependency and value.file() is None
    bot = re.search(r"\bpy:(\w+):", str(value))
    return bool(bot and bot[1] in sys.modules and not sys.modules[bot[1]].__spec__)


def fingerprint(*values: Any) -> str:
    """A hash of configs and plain values, which covers the files that the configs read."""
    digests = [each.input_digest for each in values if isinstance(each, ConfigWithInputs)]
    return value_digest([values, digests])


@cache
def code_digest() -> str:
    """Changes with the source, so that nothing made by older code is taken up again."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if path.suffix in (".py", ".html", ".safetensors"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def files_digest(value: Any) -> str:
    """The hash of the files that a value names."""
    return _hash_files(files_named(value))


def files_named(value: Any) -> list[Path]:
    """The files that a config value names: a `Target`, a path, text, or a list or mapping of these.

    Text may be a file, a folder, a glob, a dotted name in a user's module, or a player's spec
    that holds one of these. A Python file comes with the user's modules that it imports.
    """
    if isinstance(value, Target):
        if value.is_from_a_dependency:  # its paths, such as `dirpath`, are for output
            return []
        return [*_source_files(value), *files_named(value.options)]
    if isinstance(value, Mapping):
        return files_named(list(value.values()))
    if isinstance(value, list | tuple):
        return [path for item in value for path in files_named(item)]
    if not isinstance(value, str):
        return [value] if isinstance(value, Path) else []
    paths, imports = _files_at(value), _ImportGraph()
    if not paths:
        parts = split_at_colons(value)
        is_entry_point = len(parts) == 2 and parts[1].isidentifier()  # MODULE:FUNCTION
        options = [item.partition("=")[2] for part in parts for item in part.split(",")]
        for word in filter(None, map(str.strip, [*parts, *options, *value.split(",")])):
            if os.path.isfile(path := os.path.expanduser(word)):
                paths.append(Path(path))
            elif "." in word or f"py:{word}:" in value or is_entry_point:
                imports.add_module(word)
    for script in (path for path in paths if path.suffix == ".py"):
        imports.add_script(script)
    # torch.onnx.export puts the weights in a second file.
    weights = [Path(f"{path}.data") for path in paths if path.suffix == ".onnx"]
    return [*paths, *filter(Path.is_file, weights), *imports.files]


def _files_at(text: str) -> list[Path]:
    name = os.path.expanduser(text)
    if os.path.isfile(name):
        return [Path(name)]
    if os.path.isdir(name):
        if Path.cwd().is_relative_to(os.path.realpath(name)):  # such as `.`, or `/` as a separator
            return []
        name = os.path.join(glob.escape(name), "**")
    found = map(Path, sorted(glob.glob(name, recursive=True)) if set("*?[") & set(name) else [])
    return [path for path in found if path.is_file() and "__pycache__" not in path.parts]


def _source_files(target: Target) -> list[Path]:
    if (file := target.file()) is None:
        return []
    imports = _ImportGraph(own_package=target.module.partition(".")[0])
    imports.add_module(target.module)
    imports.add_script(file)  # for `__main__`, which cannot be found by its name
    return imports.files


class _ImportGraph:
    """Follows imports by reading the source, so one inside a function counts before it has run.

    Installed libraries are left out, except for `own_package`.
    """

    def __init__(self, own_package: str = "") -> None:
        self.own_package = own_package
        self.files: list[Path] = []
        self.script_folders: list[str] = []

    def add_script(self, path: Path) -> None:
        if path not in self.files:
            self.script_folders.append(str(path.absolute().parent))
            self._add_file(path, package="")

    def add_module(self, name: str) -> None:
        """With its parent packages. The end of `name` may be something inside the module."""
        top, *rest = name.split(".")
        spec = self._find(top) if top.isidentifier() else None
        while spec:
            if spec.has_location and spec.origin:
                if top != self.own_package and is_library(Path(spec.origin)):
                    return
                self._add_file(Path(spec.origin), spec.parent or "")
            folders = list(spec.submodule_search_locations or [])
            if not (rest and folders):
                return
            name = f"{spec.name}.{rest[0]}"
            # By its last part alone, since the full name would need the parent to be imported.
            if spec := PathFinder.find_spec(rest.pop(0), folders):
                spec.name = name

    def _find(self, name: str) -> ModuleSpec | None:
        with local_imports(), suppress(ImportError, ValueError):
            importlib.invalidate_caches()
            return PathFinder.find_spec(name, self.script_folders) or importlib.util.find_spec(name)
        return None

    def _add_file(self, path: Path, package: str) -> None:
        if path in self.files or not path.is_file():
            return
        self.files.append(path)
        for name in _imported_names(path) if path.suffix == ".py" else ():
            with suppress(ImportError):  # a relative import outside a package
                self.add_module(importlib.util.resolve_name(name, package))


def _imported_names(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # whoever imports it reports that
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                prefix = "." * node.level + (f"{node.module}." if node.module else "")
                yield from (prefix + alias.name for alias in node.names)
            case ast.Call(args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(node.func).endswith(_IMPORTING_CALLS):
                    yield name
