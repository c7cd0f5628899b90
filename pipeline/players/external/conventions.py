"""Calling conventions: how a bot takes a board and returns a move."""

import inspect
import operator
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Annotated, Any, Self

import numpy as np

from pipeline.errors import require
from pipeline.game.batch_policy import BatchOptions
from pipeline.game.board_layout import MARKS, NUMERIC_MARKS, BoardLayout, Options, as_spec, combined
from pipeline.game.notation import is_playable, mover_view, side_to_move
from pipeline.game.rules import Game
from pipeline.reading.moves import answer_cell
from pipeline.runtime.validation import between, one_of

BATCHES = ("array", "tensor")
# What the parameter that takes the mover's mark is often called.
MARK_NAME = re.compile(r"mark|player|side|symbol|turn|letter|piece|colou?r|token|dis[ck]|stone")

_OWN_MARK_NAME = re.compile(
    rf"me|who|((ai|my|own|bot|player|current)_?)?({MARK_NAME.pattern})(_?id)?"
)
_ONE_BOARD = ("string", "list", "grid", "signed", "matrix")
_EMPTY: dict[str, Any] = {"dot": ".", "none": None, "space": " ", "zero": 0}
_MOVERS = MARKS | {"is_x": (True, False)}
_STYLES: dict[str, Options] = {
    "cs50": {"board": "grid", "empty": "none", "base": 0},
    "kaggle": {"board": "list", "empty": "zero", "marks": "digits", "base": 0},
    "pettingzoo": {"board": "matrix", "planes": "mover+opponent", "channels": "last", "base": 0},
}

Call = Callable[[Any, Any], Any]  # of the mover's mark and a board


@dataclass(frozen=True)
class FunctionOptions(BatchOptions):
    # How it is handed boards; by default a string, else a batch.
    board: Annotated[str, one_of(*_ONE_BOARD, *BATCHES)] | None = None
    empty: Annotated[str, one_of(*_EMPTY)] = "dot"
    mover: Annotated[str, one_of(*_MOVERS)] | None = None  # X and O as a second argument
    chance: bool = False  # declares a use of chance that might otherwise go unnoticed
    style: Annotated[str, one_of(*_STYLES)] | None = None
    # For a bot in a process of its own: the seconds per move, and whether its output is shown.
    timeout: Annotated[float, between(0.001, 1_000_000)] = 30.0
    prints: bool = True

    @classmethod
    def from_options(cls, game: Game, options: Mapping[str, Any]) -> Self:
        """A style sets several options, and those given beside it win."""
        own = _STYLES.get(str(options.get("style")), {}) | dict(options)
        if own.keys() & {"planes", "encoding"}:
            own = {"board": "matrix"} | own
        if own.get("board") == "matrix" and "encoding" not in own:
            own = {"marks": "digits"} | own
        is_numeric = own.get("board") == "matrix" and own.get("marks") not in ("letters", "lower")
        if is_numeric or own.get("marks") == "mover" or "encoding" in own:
            own = {"empty": "zero"} | own
        return super().from_options(game, own)

    def __post_init__(self) -> None:
        super().__post_init__()
        is_text = self.empty != "none" and self.marks not in ("signed", "mover") and not self.planes
        require(
            is_text or self.board not in (None, "string"),
            "empty=none, negative marks and planes fit no string. Add board=list, grid or matrix.",
        )

    @property
    def movers(self) -> tuple[Any, Any]:
        """What stands for X and for O in a second argument."""
        chosen = self.mover or self.marks or "letters"
        return (1, 1) if chosen == "mover" else _MOVERS[chosen]

    def argument(self, game: Game, text: str) -> Any:
        if self.planes:
            cells: Any = self.encode(game, mover_view(text)).ravel().tolist()
        elif self.board == "signed":
            cells = mover_view(text)[0, self.cells(game)].tolist()
        else:
            is_swapped = self.marks == "mover" and side_to_move(text) == "O"
            sides = zip("OX" if is_swapped else "XO", MARKS[self.marks or "letters"], strict=True)
            marks = {".": _EMPTY[self.empty], **dict(sides)}
            cells = [marks[text[cell]] for cell in self.cells(game)]
        if self.board == "matrix":
            return np.array(cells).reshape(self.shape(game))
        if self.board == "grid":
            return np.array(cells, dtype=object).reshape(self.shape(game)).tolist()
        return cells if self.board in ("list", "signed") else "".join(map(str, cells))

    def cell(self, game: Game, text: str, answer: Any) -> int | None:
        """The cell that a move's number or a (row, column) pair means; None unless it is legal."""
        try:
            is_pair = isinstance(answer, tuple | list | np.ndarray) and np.size(answer) > 1
            numbers = tuple(map(operator.index, answer if is_pair else [answer]))
        except (TypeError, ValueError):
            return None
        if isinstance(answer, bool) or len(numbers) != 1 + is_pair:
            return None
        cell = answer_cell(game, text, numbers, self)
        return cell if cell is not None and is_playable(game, text, cell) else None

    def other_layouts(self, game: Game) -> list[Options]:
        """Changes that keep the argument's type, so that a bot might play on under any of them."""
        bases = [{}, {"base": 1 - self.first_move}][: 1 + game.gravity]
        changes = combined(self.other_orders(game), self.other_marks(), bases)
        return [] if self.style in ("kaggle", "pettingzoo") else changes[1:]

    def other_forms(self, game: Game) -> Iterator[tuple[str, "FunctionOptions"]]:
        """Every usual way to hand over one board, but for its base, and the options that say so."""
        forms: list[Options] = [
            {"board": board, "empty": empty}
            for board, empty in product(_ONE_BOARD[:3], _EMPTY)
            if (board, empty) != ("string", "none")
        ]
        forms.append({"board": "signed"})
        numeric = product(("list", "grid", "matrix"), NUMERIC_MARKS[:2])
        forms += [{"board": board, "empty": "zero", "marks": marks} for board, marks in numeric]
        forms = [a | b for b in BoardLayout().other_orders(game) for a in forms]
        forms += [{"style": "pettingzoo"}, *[{"style": "kaggle"}] * game.gravity]
        kept = {name: getattr(self, name) for name in ("mover", "chance", "timeout", "prints")}
        for form in forms:
            shown = {k: v for k, v in form.items() if v not in ("string", "dot")}
            yield as_spec(shown), self.from_options(game, kept | form)


OPTIONS_OF_BOTS = set(FunctionOptions.__annotations__)


def parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # such as a built-in function
        return []


def mark_parameter(
    function: Callable[..., Any], given: int, marks: Collection[Any] = ()
) -> inspect.Parameter | None:
    """The parameter after the first `given` that takes the mover's mark, one of `marks`."""
    declared = parameters(function)
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    needed = [p for p in declared if p.default is p.empty and p.kind not in variadic]
    if len(needed) > given:
        return needed[-1] if len(needed) == given + 1 else None

    def takes_mark(parameter: inspect.Parameter) -> bool:
        if isinstance(default := parameter.default, str):
            return default.upper() in ("X", "O")
        is_a_mark = default is None or (type(default) is int and default in marks)
        return is_a_mark and bool(_OWN_MARK_NAME.fullmatch(parameter.name.lower()))

    found = list(filter(takes_mark, declared[given:]))
    return found[0] if len(found) == 1 and found[0].kind is not found[0].POSITIONAL_ONLY else None


def with_mark(
    function: Callable[..., Any], given: int, marks: Collection[Any] = ()
) -> Callable[..., Any]:
    """Takes the mover's mark and then `given` arguments. The mark is passed on if it is wanted."""
    wanted = mark_parameter(function, given, marks)
    if wanted is None:
        return lambda mark, *arguments: function(*arguments)
    if wanted.kind is wanted.POSITIONAL_ONLY:
        return lambda mark, *arguments: function(*arguments, mark)
    return lambda mark, *arguments: function(*arguments, **{wanted.name: mark})


class PerSide:
    """A bot of which each side has its own copy, as a function of a board and a mark."""

    def __init__(self, make: Callable[[Any], Callable[..., Any]], marks: Collection[Any]) -> None:
        """`make` gives the copy for a mark."""
        self.function_for = cache(make)
        self.call_for = cache(lambda mark: with_mark(self.function_for(mark), 1, marks))

    @classmethod
    def of_method(cls, kind: type, name: str, marks: Collection[Any]) -> Self:
        is_bound = isinstance(inspect.getattr_static(kind, name), staticmethod | classmethod)
        make = (lambda mark: kind) if is_bound else with_mark(kind, 0, marks)
        return cls(lambda mark: getattr(make(mark), name), marks)

    def __call__(self, board: Any, mark: Any) -> Any:
        return self.call_for(mark)(mark, board)


def bound(function: Callable[..., Any], mark: Any) -> Callable[..., Any]:
    """The function itself, or that side's copy of it."""
    return function.function_for(mark) if isinstance(function, PerSide) else function


def pettingzoo_call(agent: Callable[..., Any], game: Game) -> Call:
    """A function of PettingZoo's observation, as a dict or as its planes and its mask."""

    def call(mark: Any, planes: Any) -> Any:
        function, is_empty = bound(agent, mark), ~planes.any(axis=-1)
        mask = (is_empty[0] if game.gravity else is_empty.ravel()).astype(np.int8)
        observation = {"observation": planes.astype(np.int8), "action_mask": mask}
        for second in parameters(function)[1:2]:
            is_needed = second.default is second.empty and second.kind < second.VAR_POSITIONAL
            if is_needed and re.search("agent|player", second.name):  # as in `agent_iter`
                return function(observation, f"player_{int(planes.sum()) % 2 + (not game.gravity)}")
            if is_needed or "mask" in second.name:
                return function(*observation.values())
        return function(observation)

    return call
