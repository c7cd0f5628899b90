"""The failures that a user is told about in one message, without a traceback."""

from collections.abc import Collection
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; `ttt` exits with status 2."""


class RunError(RuntimeError):
    """Valid work that could not finish, such as a diverged loss; `ttt` exits with status 3."""


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    require(value in choices, f"{name} cannot be {value!r}. {suggestion(value, choices)}")


def require_range(name: str, value: float, low: float, high: float) -> None:
    require(low <= value <= high, f"{name} is {value}; give a number from {low:,} to {high:,}.")


def suggestion(word: str, choices: Collection[str]) -> str:
    """A sentence that offers the nearest choice, or all of them."""
    near = get_close_matches(word, list(choices), n=1)
    return f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(choices)}."


def require_extra(extra: str, *modules: str) -> None:
    for module in modules:
        require(
            find_spec(module) is not None,
            f"This needs {module}, from the `{extra}` extra. In the project's folder, run: "
            f'pip install ".[{extra}]"',
        )
