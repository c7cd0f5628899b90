"""Calling conventions: how a bot takes a board and returns a move."""

import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from pipeline.errors import require, require_choice, require_range
from pipeline.game.batch_policy import OUTPUTS
from pipeline.game.notation import is_playable, mover_view
from pipeline.game.rules import Game
from pipeline.reading.moves import answer_cell, require_base
from pipeline.reading.symbols import NUMERIC_MARKS
from pipeline.runtime.validation import build

BATCHES = ("array", "tensor")

_ONE_BOARD = ("string", "list", "grid", "signed")
_EMPTY: dict[str, Any] = {"dot": ".", "none": None, "space": " ", "zero": 0}
_MARKS: dict[str, dict[str, Any]] = {
    "letters": {"X": "X", "O": "O"},
    "lower": {"X": "x", "O": "o"},
    **NUMERIC_MARKS,
}
_MOVERS = _MARKS | {"is_x": {"X": True, "O": False}}
_MARK_NAMES = ("mark", "player", "side", "symbol", "turn")
_KAGGLE_TIMEOUT, _OVERAGE = 2, 60  # the seconds that an agent is told it has: per move, and spare
_STYLES = {
    "cs50": {"board": "grid", "empty": "none", "base": 0},
    "kaggle": {"board": "list", "empty": "zero", "marks": "digits", "base": 0},
}


@dataclass(frozen=True)
class FunctionOptions:
    board: str | None = None  # how it is handed boards; by default a string, else a batch
    empty: str = "dot"
    marks: str = "letters"  # X and O on the board
    mover: str | None = None  # X and O as a second argument; by default, as on the board
    base: int = 1  # the number of the first cell, row and column in its answers
    chance: bool = False  # declares a use of chance that might otherwise go unnoticed
    timeout: float = 30.0  # seconds per move, for a bot in a process of its own
    outputs: str | None = None  # what a batch's scores are; by default, what they look like
    style: str | None = None
    prints: bool = True  # whether the output of a bot in a process of its own is shown

    @classmethod
    def of(cls, options: dict[str, Any]) -> "FunctionOptions":
        """A style sets several options, and those given beside it win."""
        if style := options.get("style"):
            require_choice("style", str(style), _STYLES)
        return build(cls, _STYLES.get(style or "", {}) | options)

    def __post_init__(self) -> None:
        require_choice("board", self.board or "string", (*_ONE_BOARD, *BATCHES))
        require_choice("empty", self.empty, _EMPTY)
        require_choice("marks", self.marks, _MARKS)
        require_choice("mover", self.mover or self.marks, _MOVERS)
        require_choice("outputs", self.outputs or OUTPUTS[0], OUTPUTS)
        require_base(self.base)
        require_range("timeout", self.timeout, 0.001, 1_000_000)
        require(
            (self.empty != "none" and self.marks != "signed") or self.board in ("list", "grid"),
            "empty=none and marks=signed need a list of cells. Add board=list or board=grid.",
        )

    @property
    def movers(self) -> dict[str, Any]:
        """What stands for each side in a second argument."""
        return _MOVERS[self.mover or self.marks]

    def argument(self, game: Game, text: str) -> Any:
        if self.board == "signed":
            return mover_view(text)[0].tolist()
        cells = [_MARKS[self.marks].get(mark, _EMPTY[self.empty]) for mark in text]
        if self.board == "grid":
            return [cells[at : at + game.columns] for at in range(0, game.cells, game.columns)]
        return cells if self.board == "list" else "".join(map(str, cells))

    def cell(self, game: Game, text: str, answer: Any) -> int | None:
        """The cell that a move's number or a (row, column) pair means; None unless it is legal."""
        try:
            is_pair = isinstance(answer, tuple | list | np.ndarray) and np.size(answer) > 1
            numbers = tuple(map(operator.index, answer if is_pair else [answer]))
        except (TypeError, ValueError):
            return None
        if isinstance(answer, bool) or len(numbers) != 1 + is_pair:
            return None
        cell = answer_cell(game, text, numbers, self.base)
        return cell if cell is not None and is_playable(game, text, cell) else None

    def as_spec(self) -> str:
        """How it takes one board, as the options that say so."""
        chosen = {"board": self.board or "string", "empty": self.empty, "base": self.base}
        chosen |= {"marks": self.marks} if self.marks != "letters" else {}
        if chosen == _STYLES["cs50"]:
            return "style=cs50"
        usual = {("board", "string"), ("empty", "dot")}
        return ",".join(f"{k}={v}" for k, v in chosen.items() if (k, v) not in usual)

    def alternatives(self) -> Iterator["FunctionOptions"]:
        """The other conventions for one board, the likeliest first."""
        forms = [*product(_ONE_BOARD[:3], _EMPTY, ["letters"]), ("signed", "dot", "letters")]
        forms += product(("list", "grid"), ["zero"], NUMERIC_MARKS)
        for (board, empty, marks), base in product(forms, (1, 0)):
            if (board, empty) != ("string", "none"):
                yield replace(self, board=board, empty=empty, marks=marks, base=base)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # such as a built-in function
        return []


def mark_parameter(function: Callable[..., Any], given: int) -> inspect.Parameter | None:
    """The parameter after the first `given` that takes the mover's mark, if there is one."""
    declared = _parameters(function)
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    needed = [p for p in declared if p.default is p.empty and p.kind not in variadic]
    if len(needed) > given:
        return needed[-1] if len(needed) == given + 1 else None
    marks = [
        each
        for each in declared[given:]
        if (isinstance(each.default, str) and each.default.upper() in ("X", "O"))
        or (each.default is None and each.name in _MARK_NAMES)
    ]
    return marks[0] if len(marks) == 1 and marks[0].kind is not marks[0].POSITIONAL_ONLY else None


def with_mark(function: Callable[..., Any], given: int) -> Callable[..., Any]:
    """Takes the mover's mark and then `given` arguments. The mark is passed on if it is wanted."""
    wanted = mark_parameter(function, given)
    if wanted is None:
        return lambda mark, *arguments: function(*arguments)
    if wanted.kind is wanted.POSITIONAL_ONLY:
        return lambda mark, *arguments: function(*arguments, mark)
    return lambda mark, *arguments: function(*arguments, **{wanted.name: mark})


class Method:
    """A method of a class as a function of a board and a mark. Each side has its own object."""

    def __init__(self, kind: type, name: str) -> None:
        self.__name__ = f"{kind.__name__}.{name}"
        is_bound = isinstance(inspect.getattr_static(kind, name), staticmethod | classmethod)
        make = (lambda mark: kind) if is_bound else with_mark(kind, 0)
        self.method_for = cache(lambda mark: with_mark(getattr(make(mark), name), 1))

    def __call__(self, board: Any, mark: str) -> Any:
        return self.method_for(mark)(mark, board)


class _Struct(dict[str, Any]):
    """Kaggle's agents read its fields as keys or as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def kaggle_call(agent: Callable[..., Any], game: Game) -> Callable[[Any, Any], Any]:
    """A ConnectX `agent(observation, configuration)` as a function of a mark and a board."""
    require(
        game.gravity and not game.misere,
        f"style=kaggle plays ConnectX, which {game} is not. Add --game connect4, or another "
        "game with gravity.",
    )
    kinds = [each.kind for each in _parameters(agent)]
    takes_one = len(kinds) == 1 and kinds[0] is not inspect.Parameter.VAR_POSITIONAL

    def call(mark: Any, board: Any) -> Any:
        step = len(board) - board.count(0)
        observation = _Struct(board=board, mark=mark, step=step, remainingOverageTime=_OVERAGE)
        configuration = _Struct(rows=game.rows, columns=game.columns, inarow=game.k)
        configuration |= dict.fromkeys(("timeout", "actTimeout"), _KAGGLE_TIMEOUT)
        return agent(observation) if takes_one else agent(observation, configuration)

    return call
