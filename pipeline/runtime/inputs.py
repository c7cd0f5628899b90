"""What a config reads: a user's files, which can be hashed, and a user's code, which cannot.

Code may read anything. So work in which it took part is taken up again only under `--resume`.
"""

import hashlib
import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pipeline.runtime.files import file_digest, split_at_colons, value_digest
from pipeline.runtime.progress import note
from pipeline.runtime.usercode import Target

Input = Path | Target | str | None  # text is a player's spec

_SPEC_WITH_CODE = re.compile(r"\bpy:|\.py\b|\btarget=", re.IGNORECASE)


class ConfigWithInputs(ABC):
    """The base of every config that can name a user's files or code."""

    @abstractmethod
    def inputs(self) -> list[Input]: ...

    def input_files(self) -> list[Path]:
        return [path for each in self.inputs() for path in files_of(each)]

    @cached_property
    def input_digest(self) -> str:
        """The hash of those files. It is taken once, so it cannot change while a job runs."""
        return files_digest(self.input_files())


@dataclass(frozen=True)
class Reuse:
    """Which stored work a command takes up, by its flags `--force` and `--resume`."""

    force: bool = False
    resume: bool = False

    def allows(self, *configs: object) -> bool:
        """Whether work that these configs, or players' specs, made is taken up."""
        return not self.force and (self.resume or not any(map(is_user_code, configs)))

    def explain(self, has_discarded: bool) -> None:
        if has_discarded and not self.force:
            note("Starting afresh: your code took part in the stored work. --resume reuses it.")


def is_user_code(value: object) -> bool:
    if isinstance(value, ConfigWithInputs):
        return any(map(is_user_code, value.inputs()))
    if isinstance(value, Target):
        return not value.is_from_a_dependency
    return isinstance(value, str) and bool(_SPEC_WITH_CODE.search(value))


def files_of(value: Input) -> list[Path]:
    """A path itself, the module of a user's class or function, or the files that a spec names."""
    if isinstance(value, Target):
        value = None if value.is_from_a_dependency else value.file()
    if not isinstance(value, str):
        return [value] if value else []
    parts = split_at_colons(value)
    words = [*parts, *(item.partition("=")[2] for part in parts for item in part.split(","))]
    names = [os.path.expanduser(word.strip()) for word in words]
    # A bot goes by its module's name, and torch.onnx.export puts the weights in a second file.
    found = (name + suffix for name in names for suffix in ("", ".py", ".data"))
    return [Path(name) for name in found if os.path.isfile(name)]


def files_digest(files: list[Path]) -> str:
    return value_digest(list(map(file_digest, files)))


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
