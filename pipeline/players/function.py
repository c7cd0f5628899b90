"""A user's Python function as a policy."""

import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.errors import InputError, require, require_choice
from pipeline.game.batch_policy import BatchPolicy, WrongShapeError
from pipeline.game.boards import Boards, example_boards
from pipeline.game.notation import board_texts, grid_rows
from pipeline.game.policy import Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.generators import generator_states
from pipeline.options import build
from pipeline.players.arguments import PlayerArguments
from pipeline.reading.moves import answer_cell
from pipeline.usercode import import_callable, local_imports

_ONE_BOARD = ("string", "list", "grid", "signed")
_BATCHES = ("array", "tensor")


@dataclass(frozen=True)
class FunctionOptions:
    board: str | None = None  # how it is handed boards; by default a string, else a batch
    base: int = 1  # the number of the first cell, row and column in its answers
    chance: bool = False  # declares a use of chance that might otherwise go unnoticed

    def __post_init__(self) -> None:
        require_choice("board", self.board or "string", (*_ONE_BOARD, *_BATCHES))
        require(self.base in (0, 1), f"base is {self.base}; give 0 or 1.")


class FunctionPolicy:
    """A function of one board or of a batch. Unless `board` says which, its first answer does."""

    def __init__(
        self,
        game: Game,
        function: Callable[[Any], Any],
        options: FunctionOptions = FunctionOptions(),
    ) -> None:
        self.game, self.function, self.options = game, function, options
        form = options.board or "string"
        self.caller: Policy = (
            self._in_batches(form) if form in _BATCHES else _BoardByBoard(game, function, options)
        )

    @property
    def traits(self) -> Traits:
        return self.caller.traits

    def scores(self, boards: Boards) -> Scores:
        try:
            return self.caller.scores(boards)
        except InputError as error:
            untried = isinstance(self.caller, _BoardByBoard) and not self.caller.has_answered
            if self.options.board or not untried:
                raise
            self.caller = self._first_that_works(error)
            return self.caller.scores(boards)

    def _first_that_works(self, as_one_board: InputError) -> Policy:
        for form in _BATCHES if "torch" in sys.modules else _BATCHES[:1]:
            try:
                self._in_batches(form).scores(example_boards(self.game))
            except InputError as error:
                if isinstance(error, WrongShapeError) and error.shape:  # it did take the batch
                    raise error from None
            else:
                return self._in_batches(form)
        hint = "If it takes a batch of boards, board=array or board=tensor shows why that fails."
        raise InputError(f"{as_one_board} {hint}") from None

    def _in_batches(self, form: str) -> Policy:
        def on_tensors(boards: Boards) -> Any:
            import torch

            with torch.no_grad():
                return self.function(torch.tensor(boards, dtype=torch.float32))

        ask = on_tensors if form == "tensor" else self.function
        traits = Traits(uses_chance=self.options.chance)
        return BatchPolicy(self.game, ask, _name_of(self.function), traits)


class _BoardByBoard:
    """Asks about every board twice, and watches `random`, to notice whether it uses chance."""

    def __init__(
        self, game: Game, function: Callable[[Any], Any], options: FunctionOptions
    ) -> None:
        self.game, self.function, self.options = game, function, options
        self.traits = Traits(uses_chance=options.chance, scale="visits")
        self.has_answered = False

    def scores(self, boards: Boards) -> Scores:
        scores = np.zeros(boards.shape, dtype=np.float32)
        before, varied = generator_states(), False
        with _output_to_stderr(), local_imports():
            for row, text in enumerate(board_texts(boards)):
                cell = self._ask(text, boards[row])
                scores[row, cell], self.has_answered = 1, True
                if not (varied or self.traits.uses_chance):
                    varied = self._ask(text, boards[row]) != cell
        if varied or generator_states() != before:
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
        return list(text) if self.options.board == "list" else text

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
        name = _name_of(self.function)
        mover = "O" if text.count("X") > text.count("O") else "X"
        drawn = "\n".join(f"  {row}" for row in grid_rows(self.game, text))
        return InputError(f"{name} {what} on the board {text}, {mover} to move:\n{drawn}\n{remedy}")


def _name_of(function: Callable[[Any], Any]) -> str:
    return str(getattr(function, "__name__", "The function"))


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


def load_function(given: PlayerArguments) -> Policy:
    _, module, name = given.name.split(":")
    options = build(FunctionOptions, given.options)
    with _output_to_stderr():
        return FunctionPolicy(
            given.game, import_callable(module.removesuffix(".py"), name), options
        )
