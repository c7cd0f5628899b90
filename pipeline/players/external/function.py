"""A user's Python function as a policy, called in this process."""

import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.batch_policy import BatchPolicy, WrongShapeError
from pipeline.game.boards import Boards, example_positions
from pipeline.game.notation import board_texts, grid_rows, side_to_move
from pipeline.game.policy import Prediction, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.external.conventions import (
    BATCHES,
    FunctionOptions,
    kaggle_call,
    mark_parameter,
    with_mark,
)
from pipeline.runtime.rng import rng_state
from pipeline.runtime.usercode import describe, local_imports

_NUMBERS = " For X and O as 1 and -1 set marks=signed, and for 1 and 2, marks=digits."
_ADAPTER = """The options board=, empty=, marks= and base= set how it is called.{batch} \
Or write an adapter, and name that:
  def move(board):  # such as {board!r}
      answer = {name}(...)  # built from board
      return answer  # as a {move} from 1, or a (row, column) pair"""


class BotError(InputError):
    """A function failed on one board."""


class FunctionPolicy:
    """A function of one board or of a batch. Without `board`, the first call decides which."""

    def __init__(
        self,
        game: Game,
        function: Callable[..., Any],
        options: FunctionOptions = FunctionOptions(),
        name: str | None = None,
        before_call: Callable[[str], None] = lambda text: None,
    ) -> None:
        """`before_call` receives each board that the function is about to be given."""
        self.game, self.options, self.before_call = game, options, before_call
        is_agent = options.style == "kaggle"
        self.call = kaggle_call(function, game) if is_agent else with_mark(function, 1)
        self.name = name or str(getattr(function, "__name__", "The function"))
        self.batches = self._in_batches(options.board) if options.board in BATCHES else None
        self.has_answered, self.last_board = False, ""
        example = options.argument(game, board_texts(example_positions(game))[:3][-1])
        assumption = (
            f"It reads a board such as {example!r}, where X began, and counts from {options.base}."
        )
        assumption += " Rows run from the top, and a move is a column." * game.gravity
        if not is_agent and (second := mark_parameter(function, 1)):
            require(
                bool(options.mover) or not re.match(r"is_?[mx]|maxim", second.name, re.IGNORECASE),
                f"{self.name} takes {second.name}. If that is true for X, add mover=is_x.",
            )
            x, o = options.movers.values()
            assumption += f" Its `{second.name}` is the mover, {x!r} or {o!r}; mover= changes that."
        self.own_traits = Traits(
            uses_chance=options.chance,
            scale="visits",
            is_external=True,
            is_sequential=True,
            assumptions=(assumption,),
        )

    @property
    def traits(self) -> Traits:
        return self.batches.traits if self.batches else self.own_traits

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]

    def predict(self, boards: Boards) -> Prediction:
        try:
            return self.predict_without_advice(boards)
        except BotError as error:
            raise InputError(f"{error}\n{self.advice()}") from None

    def predict_without_advice(self, boards: Boards) -> Prediction:
        if self.batches:
            return self.batches.predict(boards)
        try:
            return self._board_by_board(boards), None
        except BotError:
            if not (self.options.board or self.has_answered):
                self.batches = self._as_batch_function()
            if not self.batches:
                raise
        return self.batches.predict(boards)

    def advice(self) -> str:
        """After a failure: the options under which it plays legal moves, found by trying them."""
        if self.options.style == "kaggle":
            return "It must return an open column, counted from 0. Mend it."
        # Late boards first, which a slow bot answers soonest.
        texts = board_texts(example_positions(self.game))
        texts = sorted(texts, key=lambda text: text.count("."))[:6]
        failed_on = self.last_board

        def works(options: FunctionOptions, texts: list[str]) -> bool:
            try:
                return all(self._ask(text, options) >= 0 for text in texts)
            except BotError:
                return False

        with redirect_stdout(sys.stderr), local_imports():
            if works(self.options, texts):
                # Under gravity a column that is off by one is nearly always legal.
                recounted = replace(self.options, base=1 - self.options.base)
                if self.game.gravity and works(recounted, [*texts, failed_on]):
                    return f"It plays that board too with base={recounted.base}. Add that option."
                return "It plays other boards, so mend it for this one."
            fitting = next((o for o in self.options.alternatives() if works(o, texts)), None)
        if fitting:
            # A bot that looks only for zeros plays legal moves whatever the marks are.
            numbers = _NUMBERS if fitting.empty == "zero" else ""
            return f"It plays legal moves with the options {fitting.as_spec()}. Add them.{numbers}"
        batch = " If it takes a batch, board=array shows why it fails." * (not self.options.board)
        name = self.name.rpartition(":")[2]
        return _ADAPTER.format(batch=batch, board=texts[-1], move=self.game.move_word, name=name)

    def _board_by_board(self, boards: Boards) -> Scores:
        scores, before = np.zeros(boards.shape, dtype=np.float32), rng_state()
        with redirect_stdout(sys.stderr), local_imports():
            for row, text in enumerate(board_texts(boards)):
                scores[row, self._ask(text, self.options)], self.has_answered = 1, True
        if rng_state() != before:
            self.own_traits = replace(self.own_traits, uses_chance=True)
        return scores

    def _ask(self, text: str, options: FunctionOptions) -> int:
        self.before_call(text)
        self.last_board = text
        try:
            mover = options.movers[side_to_move(text)]
            answer = self.call(mover, options.argument(self.game, text))
        except (Exception, SystemExit) as error:
            raise BotError(fault(self.name, f"raised {describe(error)}", self.game, text)) from None
        cell = options.cell(self.game, text, answer)
        if cell is None:
            what = f"played the illegal move {repr(answer)[:80]}, counted from {options.base},"
            raise BotError(fault(self.name, what, self.game, text))
        return cell

    def _as_batch_function(self) -> BatchPolicy | None:
        for form in BATCHES if "torch" in sys.modules else BATCHES[:1]:
            try:
                self._in_batches(form).scores(example_positions(self.game))
                return self._in_batches(form)
            except InputError as error:
                if isinstance(error, WrongShapeError) and len(error.shape) > 1:  # it took the batch
                    raise error from None
        return None

    def _in_batches(self, form: str | None) -> BatchPolicy:
        def ask(boards: Boards) -> Any:
            self.before_call(board_texts(boards[:1])[0])
            if form != "tensor":
                return self.call("X", boards)
            import torch

            with torch.no_grad():
                return self.call("X", torch.tensor(boards, dtype=torch.float32))

        traits = Traits(uses_chance=self.options.chance)
        return BatchPolicy(self.game, ask, self.name, traits, self.options.outputs)


def fault(name: str, what: str, game: Game, text: str) -> str:
    drawn = "\n".join(f"  {row}" for row in grid_rows(game, text))
    return f"{name} {what} on the board {text}, {side_to_move(text)} to move:\n{drawn}"
