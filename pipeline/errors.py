"""The failures that a user is told about in one message, without a traceback."""

from collections.abc import Collection
from difflib import get_close_matches
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy; `ttt` exits with status 2."""


class RunError(RuntimeError):
    """Valid work that could not finish, such as a diverged loss; `ttt` exits with status 3."""


class WriteError(RunError):
    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        remedy = "Check the free space, the path and its permissions."
        return f"Cannot write {self.args[0]}: {self.cause}. {remedy}"


def is_out_of_memory(error: BaseException) -> bool:
    """torch reports a failed allocation as a RuntimeError."""
    phrases = ("can't allocate memory", "out of memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")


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
