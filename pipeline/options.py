"""Build a settings dataclass from untrusted plain values, checking names and types."""

import dataclasses
import math
import types
from collections.abc import Mapping
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from pipeline.errors import InputError, require, suggestion

T = TypeVar("T")

_WORDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def build(kind: type[T], values: Any, prefix: str = "") -> T:
    """`kind(**values)`, nested dataclasses included. `prefix` starts each key in messages."""
    require(
        isinstance(values, Mapping),
        f"{prefix.rstrip('.') or 'The settings'} must be a group of keys, not {values!r}.",
    )
    hints = get_type_hints(kind)
    for key in values:
        require(key in hints, f"Unknown key {prefix}{key}. {suggestion(str(key), hints)}")
    checked = {key: _check(hints[key], value, prefix + key) for key, value in values.items()}
    try:
        return kind(**checked)
    except TypeError:
        missing = ", ".join(prefix + key for key in hints if key not in values)
        raise InputError(f"A needed key is missing among: {missing}. Give it a value.") from None


def _check(hint: Any, value: Any, name: str) -> Any:
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return build(hint, value, f"{name}.")
    if isinstance(hint, types.UnionType):
        return _check_union(get_args(hint), value, name)
    if get_origin(hint) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_check(get_args(hint)[0], item, name) for item in items)
    if hint is float and type(value) in (int, float) and math.isfinite(value):
        return float(value)
    if hint is str and type(value) is int:
        return str(value)
    require(
        type(value) is hint and hint is not float,
        f"{name} must be {_WORDS[hint]}, not {value!r}.",
    )
    return value


def _check_union(hints: tuple[Any, ...], value: Any, name: str) -> Any:
    if value is None and types.NoneType in hints:
        return None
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
