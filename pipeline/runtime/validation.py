"""Build config dataclasses from plain values. pydantic checks each against its annotation."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, is_dataclass
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Annotated, Any, TypeVar

from pipeline.errors import InputError, require, require_choice, require_range, suggestion

T = TypeVar("T")
# By the first word of pydantic's type of error.
_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "string": "text",
    "dict": "a group of keys",
}


@dataclass(frozen=True)
class _Validator:
    """pydantic's own, imported only once a value is checked: a proof starts a bot six times."""

    kind: str
    function: Callable[..., Any]

    def __get_pydantic_core_schema__(self, *source: Any) -> Any:
        validator = getattr(import_module("pydantic"), self.kind)(self.function)
        return validator.__get_pydantic_core_schema__(*source)


def between(low: float, high: float) -> _Validator:
    return _validator(lambda name, value: require_range(name, value, low, high))


def one_of(*choices: str) -> _Validator:
    return _validator(lambda name, value: require_choice(name, value, choices))


def _validator(check: Callable[[str, Any], None]) -> _Validator:
    def validate(value: Any, info: Any) -> Any:
        check(info.context, value)
        return value

    return _Validator("AfterValidator", validate)


Several = Annotated[  # a list, or one value that stands for a list of itself
    tuple[T, ...],
    _Validator("BeforeValidator", lambda v: v if isinstance(v, list | tuple) else [v]),
]
Fraction = Annotated[float, between(0, 1)]
Count = Annotated[int, between(1, 1_000_000)]


def build(kind: type[T], values: Any, prefix: str = "") -> T:
    """`kind(**values)`, nested dataclasses included. `prefix` starts each key in messages."""
    return kind(**checked_arguments(kind, values, prefix))


def checked_arguments(
    kind: type, values: Any, prefix: str = "", given: Collection[str] = ()
) -> dict[str, Any]:
    """`values` as the arguments that `kind`'s constructor declares, less those `given`."""
    require_group(values, prefix.rstrip(".") or "The settings")
    declared = {name: p for name, p in signature(kind).parameters.items() if name not in given}
    for key in (key for key in values if key not in declared):
        raise InputError(f"Unknown key {prefix}{key}. {suggestion(str(key), declared)}")
    for name, parameter in declared.items():
        needed = parameter.default is parameter.empty
        require(name in values or not needed, f"{prefix}{name} is missing. Give it a value.")
    return {k: _checked(declared[k].annotation, value, prefix + k) for k, value in values.items()}


def require_group(values: Any, name: str) -> None:
    require(isinstance(values, Mapping), f"{name} must be a group of keys, not {values!r}.")


def _checked(hint: Any, value: Any, name: str) -> Any:
    from pydantic import ValidationError

    if isinstance(hint, type) and is_dataclass(hint):
        return value if isinstance(value, hint) else build(hint, value, f"{name}.")
    try:
        checked = _adapter(hint).validate_python(value, context=name)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "value_error":
            raise first["ctx"]["error"] from None
        wanted = _WORDS.get(first["type"].partition("_")[0], "another kind of value")
        raise InputError(f"{name} must be {wanted}, not {repr(first['input'])[:60]}.") from None
    is_flag = isinstance(value, bool) and not isinstance(checked, bool)  # pydantic takes it for 1
    require(not is_flag, f"{name} must be a number, not {value}.")
    return checked


@cache
def _adapter(hint: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(hint, config={"allow_inf_nan": False, "coerce_numbers_to_str": True})


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested groups as dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat
