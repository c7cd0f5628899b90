"""Build config dataclasses from plain values, checking names and types.

pydantic would add 0.1 s to the start of every command and bot, and still need these coercions.
"""

import dataclasses
import sys
import types
from collections.abc import Collection, Mapping
from inspect import signature
from typing import Any, TypeVar, get_args, get_origin

from pipeline.errors import require, suggestion

T = TypeVar("T")

_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def build(kind: type[T], values: Any, prefix: str = "") -> T:
    """`kind(**values)`, nested dataclasses included. `prefix` starts each key in messages."""
    return kind(**checked_arguments(kind, values, prefix))


def checked_arguments(
    kind: type, values: Any, prefix: str = "", given: Collection[str] = ()
) -> dict[str, Any]:
    """`values` as the arguments that `kind`'s constructor declares, less those `given`."""
    require_group(values, prefix.rstrip(".") or "The settings")
    declared = {name: p for name, p in signature(kind).parameters.items() if name not in given}
    for key in values:
        require(key in declared, f"Unknown key {prefix}{key}. {suggestion(str(key), declared)}")
    for name, parameter in declared.items():
        needed = parameter.default is parameter.empty
        require(name in values or not needed, f"{prefix}{name} is missing. Give it a value.")
    return {k: _check(declared[k].annotation, value, prefix + k) for k, value in values.items()}


def require_group(values: Any, name: str) -> None:
    require(isinstance(values, Mapping), f"{name} must be a group of keys, not {values!r}.")


def _check(hint: Any, value: Any, name: str) -> Any:
    value = value.item() if getattr(value, "ndim", None) == 0 else value  # numpy's scalars
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return value if isinstance(value, hint) else build(hint, value, f"{name}.")
    if get_origin(hint) is dict:
        require_group(value, name)
        return dict(value)
    if isinstance(hint, types.UnionType):
        return _check_union(get_args(hint), value, name)
    if get_origin(hint) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_check(get_args(hint)[0], item, name) for item in items)
    if hint is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    if hint is str and type(value) is int:
        return str(value)
    require(
        type(value) is hint and hint is not float,
        f"{name} must be {_WORDS[hint]}, not {repr(value)[:60]}.",
    )
    return value


def _check_union(hints: tuple[Any, ...], value: Any, name: str) -> Any:
    if value is None and types.NoneType in hints:
        return None
    if dataclasses.is_dataclass(value) and type(value) in hints:
        return value
    choices = [hint for hint in hints if hint is not types.NoneType]
    lists = [hint for hint in choices if get_origin(hint) is tuple]
    is_list = isinstance(value, list | tuple)
    return _check(lists[0] if lists and is_list else choices[0], value, name)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested groups as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat
