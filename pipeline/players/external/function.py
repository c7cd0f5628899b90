"""A user's Python function as a policy, called in this process."""

import re
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.batch_policy import BatchPolicy, WrongShapeError
from pipeline.game.board_layout import Options
from pipeline.game.boards import Boards, example_positions, random_positions
from pipeline.game.drawing import text_rows
from pipeline.game.notation import board_texts, side_to_move
from pipeline.game.policy import Prediction, Predictor, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.external.conventions import (
    BATCHES,
    Call,
    FunctionOptions,
    mark_parameter,
    parameters,
    pettingzoo_call,
    with_mark,
)
from pipeline.players.external.kaggle import KaggleAgent
from pipeline.runtime.device import full_precision
from pipeline.runtime.rng import rng_state
from pipeline.runtime.usercode import describe, install_hint, local_imports, source_line

_BOARDS_TRIED = 16  # under each other convention
_NUMBERS = " For X and O as 1 and -1 set marks=signed, and for 1 and 2, marks=digits."
_ADAPTER = """The options board=, empty=, marks= and base= set how it is called.{batch} \
Or write an adapter, and name that:
  def adapter(board):  # such as {board!r}
      answer = {name}(...)  # built from board
      return answer  # as a {move} from 1, or a (row, column) pair"""


class BotError(InputError):
    """A function failed on one board."""

    remedy = ""  # if that is known without trying anything
    is_type_error = False  # it may have been handed the wrong kind of object


class FunctionPolicy(Predictor):
    """A function of one board or of a batch. Without `board`, the first call decides which."""

    def __init__(
        self,
        game: Game,
        function: Callable[..., Any],
        options: FunctionOptions = FunctionOptions(),
        name: str | None = None,
        announce: Callable[[Any], None] = lambda message: None,
        path: str = "",
    ) -> None:
        """`announce` gets the board before each call, and an error before advice on it is sought.
        `path` is the function's file."""
        self.game, self.function, self.options, self.path = game, function, options, path
        self.has_answered, self.last_board, self.announce = False, "", announce
        self.function_name = str(getattr(function, "__name__", "The function"))
        self.name = name or self.function_name
        self.call: Call = with_mark(function, 1, options.movers)
        if options.style == "kaggle":
            self.call = KaggleAgent(function, game, path, lambda: announce(self.last_board))
        elif options.style == "pettingzoo":
            self.call = pettingzoo_call(function, game)
        self.batches = self._in_batches(options.board) if options.board in BATCHES else None
        traits = Traits(uses_chance=options.chance, scale="move", is_external=True)
        self.own_traits = replace(traits, is_sequential=True, warnings=self._unfilled_mark())
        if not self.batches:
            self.own_traits = replace(self.own_traits, assumptions=(self._assumption(),))

    def with_options(self, changes: Options) -> "FunctionPolicy":
        arguments = (replace(self.options, **changes), self.name, self.announce, self.path)
        return FunctionPolicy(self.game, self.function, *arguments)

    def _unfilled_mark(self) -> tuple[str, ...]:
        marks = self.options.movers
        if self.options.style or mark_parameter(self.function, 1, marks):
            return ()
        return tuple(
            f"Its `{each.name}` stays {each.default} for both sides. If that is the mover, remove "
            "its default."
            for each in parameters(self.function)[1:2]
            if type(each.default) is int and each.default in marks and "depth" not in each.name
        )

    def _assumption(self) -> str:
        game, options = self.game, self.options
        example = options.argument(game, board_texts(example_positions(game))[:3][-1])
        board = f"a board such as {np.asarray(example, dtype=object).tolist()!r}"
        form = options.describe(game) if options.planes else board
        text = f"It reads {form}, where X began, and counts from {options.first_move}."
        if game.gravity:
            text += f" Rows run from the {options.first_row or 'top'}, and a move is a column."
        is_plain = options.style not in ("kaggle", "pettingzoo")
        if is_plain and (second := mark_parameter(self.function, 1, options.movers)):
            require(
                bool(options.mover) or not re.match(r"is_?[mx]|maxim", second.name, re.IGNORECASE),
                f"{self.name} takes {second.name}. If that is true for X, add mover=is_x.",
            )
            x, o = options.movers
            text += f" Its `{second.name}` is the mover, {x!r} or {o!r}; mover= changes that."
        return text

    @property
    def traits(self) -> Traits:
        return self.batches.traits if self.batches else self.own_traits

    def predict(self, boards: Boards, with_advice: bool = True) -> Prediction:
        if not self.batches:
            try:
                return self._board_by_board(board_texts(boards)), None
            except BotError as error:
                if not (self.options.board or self.has_answered):
                    self.batches = self._as_batch_function()
                if not (self.batches or with_advice):
                    raise
                if not self.batches:
                    self.announce(error)
                    raise InputError(f"{error}\n{error.remedy or self._advice(error)}") from None
        self.last_board = "".join(board_texts(boards[:1]))
        return self.batches.predict(boards)

    def _advice(self, error: BotError) -> str:
        """The options under which it plays legal moves, found by trying them."""
        if self.options.style == "kaggle":
            return (
                "It must return an open column as an int, counted from 0. If it does so in a game, "
                "the cause may be a record of its own moves, which need not lead to this board."
            )
        # The fullest boards, where a wrong base is illegal, and which a slow bot answers soonest.
        texts = board_texts(random_positions(self.game, _BOARDS_TRIED))
        texts = sorted(texts, key=lambda text: text.count("."))[: 3 * _BOARDS_TRIED : 3]
        for spec, options in [("", self.options), *self.options.other_forms(self.game)]:
            if bases := [n for n in (0, 1) if self._plays(options, n, [*texts, self.last_board])]:
                return _options_advice(spec, options, bases)
            if not spec and self._plays(options, options.base, texts):
                return "It plays other boards, so mend it for this one."
        if self.has_answered or not error.is_type_error:
            return "Mend it for this board."
        batch = " If it takes a batch, board=array shows why it fails." * (not self.options.board)
        name, move = self.function_name, self.game.move_word
        return _ADAPTER.format(batch=batch, board=texts[-1], move=move, name=name)

    def _plays(self, options: FunctionOptions, base: int | None, texts: list[str]) -> bool:
        with suppress(InputError):
            self.with_options(asdict(options) | {"base": base})._board_by_board(texts)
            return True
        return False

    def _board_by_board(self, texts: list[str]) -> Scores:
        scores, before = np.zeros((len(texts), self.game.cells), dtype=np.float32), rng_state()
        with redirect_stdout(sys.stderr), local_imports(), full_precision():
            for row, text in enumerate(texts):
                scores[row, self._ask(text)], self.has_answered = 1, True
        if rng_state() != before:
            self.own_traits = replace(self.own_traits, uses_chance=True)
        if isinstance(self.call, KaggleAgent):
            self.own_traits = replace(self.own_traits, warnings=self.call.warnings)
        return scores

    def _ask(self, text: str) -> int:
        self.last_board, options = text, self.options
        if not isinstance(self.call, KaggleAgent):  # which announces each of its own calls
            self.announce(text)
        try:
            mover = options.movers[side_to_move(text) == "O"]
            answer = self.call(mover, options.argument(self.game, text))
        except (Exception, SystemExit) as cause:
            shown = fault(self.name, f"raised {describe(cause)}", self.game, text)
            error = BotError("\n".join([shown, *source_line(cause)]))
            error.is_type_error = isinstance(cause, TypeError | AttributeError)
            error.remedy = install_hint(cause)
            raise error from None
        if (cell := options.cell(self.game, text, answer)) is None:
            move = f"{repr(answer)[:80]}, counted from {options.first_move},"
            raise BotError(fault(self.name, f"played the illegal move {move}", self.game, text))
        return cell

    def _as_batch_function(self) -> BatchPolicy | None:
        for form in BATCHES if "torch" in sys.modules else BATCHES[:1]:
            try:
                self._in_batches(form).scores(example_positions(self.game))
                return self._in_batches(form)
            except WrongShapeError as error:
                raise error from None
            except InputError:
                continue
        return None

    def _in_batches(self, form: str | None) -> BatchPolicy:
        def ask(boards: Boards) -> Any:
            self.announce(self.last_board)
            if form != "tensor":
                return self.call("X", boards)
            import torch

            with torch.no_grad():
                return self.call("X", torch.tensor(boards, dtype=torch.float32))

        traits = Traits(uses_chance=self.options.chance)
        return BatchPolicy(self.game, ask, self.name, traits, self.options)


def _options_advice(spec: str, options: FunctionOptions, bases: list[int]) -> str:
    if not spec and options.first_move in bases:
        return "It played that board when it was asked again, so it uses chance or a memory."
    if options.style and spec:
        return f"It plays legal moves with the option {spec}. Use that."
    if (spec, bases) == ("board=grid,empty=none", [0]):
        return "It plays legal moves with the option style=cs50. Use that."
    either = " or with ".join(f"{spec},base={base}".lstrip(",") for base in bases)
    choice = "Use the base from which it counts." if bases[1:] else "Use those."
    # A bot that looks only for zeros plays legal moves whatever the marks are.
    numbers = _NUMBERS if "empty=zero" in spec and not options.marks else ""
    return f"It plays legal moves with the options {either}. {choice}{numbers}"


def fault(name: str, what: str, game: Game, text: str) -> str:
    drawn = "\n".join(f"  {row}" for row in text_rows(game, text))
    return f"{name} {what} on the board {text}, {side_to_move(text)} to move:\n{drawn}"
