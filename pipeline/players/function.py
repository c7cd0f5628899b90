"""A user's Python function as a policy."""

import importlib
import operator
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.errors import InputError, require, require_choice
from pipeline.game.boards import Boards
from pipeline.game.notation import board_texts, grid_rows
from pipeline.game.policy import Scores, Traits
from pipeline.game.rules import Game
from pipeline.reading.moves import answer_cell


@dataclass(frozen=True)
class FunctionOptions:
    board: str = "string"  # or a `list` of marks, a `grid` of rows, or `signed` for the mover
    base: int = 1  # the number of the first cell, row and column in its answers
    chance: bool = False  # declares a use of chance that might otherwise go unnoticed

    def __post_init__(self) -> None:
        require_choice("board", self.board, ("string", "list", "grid", "signed"))
        require(self.base in (0, 1), f"base is {self.base}; give 0 or 1.")


class FunctionPolicy:
    """Asks about every board twice, and watches `random`, to notice whether it uses chance."""

    def __init__(
        self,
        game: Game,
        function: Callable[[Any], Any],
        options: FunctionOptions = FunctionOptions(),
    ) -> None:
        self.game, self.function, self.options = game, function, options
        self.traits = Traits(uses_chance=options.chance, scale="visits")

    def scores(self, boards: Boards) -> Scores:
        scores = np.zeros(boards.shape, dtype=np.float32)
        before, varied = _generator_states(), False
        with _output_to_stderr():
            for row, text in enumerate(board_texts(boards)):
                cell = self._ask(text, boards[row])
                scores[row, cell] = 1
                if not (varied or self.traits.uses_chance):
                    varied = self._ask(text, boards[row]) != cell
        if varied or _generator_states() != before:
            self.traits = Traits(uses_chance=True, scale="visits")
        return scores

    def _ask(self, text: str, board: Boards) -> int:
        try:
            answer = self.function(self._argument(text, board))
        except (Exception, SystemExit) as error:
            remedy = f"It was given {self._argument(text, board)!r}; board= sets another form."
            raise self._fault(text, f"raised {type(error).__name__}: {error}", remedy) from None
        cell = self._cell(answer)
        if cell is None or board[cell]:
            base = self.options.base
            remedy = (
                f"It must return an int, or a (row, column) pair, for an empty cell counted from "
                f"{base}. If it counts from {1 - base}, add base={1 - base}."
            )
            raise self._fault(text, f"played the illegal move {repr(answer)[:80]}", remedy)
        return cell

    def _argument(self, text: str, board: Boards) -> Any:
        if self.options.board == "grid":
            return [row.split() for row in grid_rows(self.game, text)]
        if self.options.board == "signed":
            return board.tolist()
        return text if self.options.board == "string" else list(text)

    def _cell(self, answer: Any) -> int | None:
        """From a cell or a (row, column) pair; None if it is neither, or off the board."""
        try:
            is_pair = isinstance(answer, tuple | list | np.ndarray) and np.size(answer) > 1
            numbers = tuple(map(operator.index, answer if is_pair else [answer]))
        except (TypeError, ValueError):
            return None
        if isinstance(answer, bool) or len(numbers) != 1 + is_pair:
            return None
        return answer_cell(self.game, numbers, self.options.base)

    def _fault(self, text: str, what: str, remedy: str) -> InputError:
        name = getattr(self.function, "__name__", "The function")
        mover = "O" if text.count("X") > text.count("O") else "X"
        drawn = "\n".join(f"  {row}" for row in grid_rows(self.game, text))
        return InputError(f"{name} {what} on the board {text}, {mover} to move:\n{drawn}\n{remedy}")


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Keep a bot's prints out of our JSON, also those of an engine that it wraps."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _generator_states() -> tuple[Any, ...]:
    legacy: Any = np.random.get_state()
    return random.getstate(), legacy[1].tobytes(), legacy[2]


def import_function(module: str, name: str) -> Callable[[Any], Any]:
    """Look in the current folder first, as `python -m` does."""
    sys.path.insert(0, os.getcwd())
    try:
        with _output_to_stderr():
            found = getattr(importlib.import_module(module.removesuffix(".py")), name, None)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"Importing {module} failed with {type(error).__name__}: {error}. "
            "Run from the folder that holds it, or set PYTHONPATH."
        ) from None
    if not callable(found):
        raise InputError(f"{module} has no function {name}. Write py:MODULE:FUNCTION.")
    function: Callable[[Any], Any] = found
    return function
