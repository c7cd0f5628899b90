"""What to build: a built-in kind of net or a user's class, with its keys. This needs no torch."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.errors import require, require_choice
from pipeline.runtime.inputs import ConfigWithInputs, Input
from pipeline.runtime.usercode import CUSTOM, TARGET, Target
from pipeline.runtime.validation import require_group

KINDS = tuple(each.name for each in pkgutil.iter_modules([str(Path(__file__).parent / "kinds")]))

NEED_A_GRID = ("cnn", "resnet")


@dataclass(frozen=True)
class Architecture(ConfigWithInputs):
    kind: str  # a module in `kinds/`, or CUSTOM
    options: dict[str, Any]  # the class's arguments, besides `game`
    class_path: str | None = None  # of a user's net

    @classmethod
    def from_keys(cls, keys: Any) -> "Architecture":
        """From a `model` config, or from a net file's copy of one."""
        require_group(keys, "model")
        if TARGET in keys:
            target = Target.from_keys(keys, "model")
            return cls(CUSTOM, target.options, target.path)
        require("kind" in keys, f"A model needs {TARGET}: MODULE.CLASS, or a built-in kind.")
        kind = str(keys["kind"])
        require_choice("model.kind", kind, KINDS)
        return cls(kind, {key: v for key, v in keys.items() if not _has_no_effect(keys, key)})

    @property
    def target(self) -> Target | None:
        return Target(self.class_path, self.options) if self.class_path else None

    @property
    def name(self) -> str:
        return self.class_path or self.kind

    def inputs(self) -> list[Input]:
        return [self.target]

    def keys(self) -> dict[str, Any]:
        return self.target.keys() if self.target else {"kind": self.kind, **self.options}


def _has_no_effect(keys: Mapping[str, Any], key: str) -> bool:
    """Whether a key can be dropped, so that equal nets have equal architectures.

    Version 1 files give every kind the same keys, and lack those that were added later.
    """
    if key in ("value", "outcomes"):
        return keys[key] is False
    if key == "message_scale":
        return keys[key] == 1 and keys[key] is not True
    if key == "shared":
        return keys["kind"] != "line" and keys[key] is False
    unused = key == "width" or (key == "depth" and keys[key] == 0)
    return key in ("kind", "output") or (keys["kind"] == "logistic" and unused)
