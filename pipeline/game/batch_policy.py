"""Wrap a user's function from boards to scores as a policy, and validate what it returns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.errors import InputError, require, require_choice
from pipeline.game.board_layout import BoardLayout
from pipeline.game.boards import Boards, as_array, example_positions, per_cell
from pipeline.game.policy import Prediction, Scores, Traits, Values
from pipeline.game.rules import Game
from pipeline.runtime.device import full_precision
from pipeline.runtime.progress import chunks
from pipeline.runtime.rng import rng_state, torch_rng_state
from pipeline.runtime.usercode import calling

OUTPUTS = ("scores", "probabilities")

_BATCH = 1024
_ROUNDING = 1e-3  # how far a score may move with the batch's size, relative to the largest


class WrongShapeError(InputError):
    def __init__(self, message: str, shape: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.shape = shape


class BatchPolicy:
    """Calls a function in batches. If that changes a global RNG's state, it counts as stochastic.

    Probabilities become their logarithms, which a softmax turns back into them.
    """

    def __init__(
        self,
        game: Game,
        function: Callable[[Boards], Any],
        name: str,
        traits: Traits = Traits(),
        outputs: str | None = None,
        layout: BoardLayout = BoardLayout(),
    ) -> None:
        require_choice("outputs", outputs or OUTPUTS[0], OUTPUTS)
        self.game, self.function, self.name, self.outputs = game, function, name, outputs
        self.traits, self.layout = replace(traits, is_external=True), layout

    def settle_outputs(self) -> None:
        """Infer from example boards whether the outputs are probabilities, unless the user said."""
        if self.outputs is None:
            boards = example_positions(self.game)
            self.outputs = OUTPUTS[are_probabilities(self.ask(boards)[0])]
            if self.outputs == "probabilities":
                sentence = "Its outputs look like probabilities, and are used as such."
                self.traits = replace(self.traits, assumptions=(*self.traits.assumptions, sentence))
        if self.outputs == "probabilities":
            self.traits = replace(self.traits, scale="softmax")

    def scores(self, boards: Boards) -> Scores:
        return self.predict(boards)[0]

    def predict(self, boards: Boards) -> Prediction:
        before, torch_before = rng_state(), torch_rng_state()
        self.settle_outputs()
        scores = np.empty(boards.shape, dtype=np.float32)
        values: Values | None = np.empty(len(boards), dtype=np.float32)
        for part in chunks(len(boards), _BATCH):
            own_scores, own_values = self.ask(boards[part])
            scores[part] = per_cell(self.game, own_scores)
            if own_values is None or values is None:
                values = None
            else:
                values[part] = own_values
        if rng_state() != before or torch_before not in (None, torch_rng_state()):
            self.traits = replace(self.traits, uses_chance=True)
        return self._log(boards, scores) if self.outputs == "probabilities" else scores, values

    def _log(self, boards: Boards, probabilities: Scores) -> Scores:
        legal = np.where(self.game.legal_moves(boards), probabilities, 0)
        require(
            not (legal < 0).any(), f"{self.name} gave a negative probability. Add outputs=scores."
        )
        with np.errstate(divide="ignore"):  # if every legal move has 0, they are all tied
            return np.where(legal.any(axis=1, keepdims=True), np.log(legal), np.float32(0))

    def ask(self, boards: Boards) -> Prediction:
        """Call the function and check its output. Under gravity its scores may be (n, columns)."""
        contract = f"It must map boards of shape (n, {self.game.cells}) to scores of that shape"
        contract += f" or (n, {self.game.columns})." if self.game.gravity else "."
        encoded = self.layout.encode(self.game, boards)
        with (
            calling(f"{self.name}, given {len(boards):,} boards of {self.game},", contract),
            full_precision(),
        ):
            answer = self.function(encoded)
        values = None
        if isinstance(answer, tuple | list) and len(answer) == 2 and _is_batch(answer[0]):
            answer, values = answer[0], _as_values(answer[1], len(boards))
        try:
            scores = as_array(answer).astype(np.float32)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{self.name} returned {type(answer).__name__}. {contract}") from None
        if len(boards) == 1 and scores.ndim == 1:  # squeezed
            scores = scores[None]
        scores = scores[..., :-1] if self.layout.passing else scores
        if scores.shape not in (boards.shape, (len(boards), len(self.game.stacks))):
            raise WrongShapeError(
                f"{self.name} returned the shape {scores.shape} for boards of shape "
                f"{boards.shape}. {contract} Values may follow, as in (scores, values). For a "
                "last output that passes, add pass=last.",
                scores.shape,
            )
        return self.layout.decode(self.game, scores), values


def _as_values(answer: Any, count: int) -> Values | None:
    """One number per board as (n,), or None for anything else, such as a hidden state."""
    try:
        return as_array(answer).astype(np.float32).reshape(count) if answer is not None else None
    except (TypeError, ValueError, RuntimeError):
        return None


def _is_batch(value: Any) -> bool:
    return getattr(value, "ndim", 0) >= 2


def are_probabilities(scores: Scores) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3))


def nearly_equal(scores: Scores, others: Scores) -> bool:
    """Whether two runs of one net could differ this much by rounding alone."""
    scale = np.abs(others[np.isfinite(others)]).max(initial=1)
    return bool(np.allclose(scores, others, rtol=0, atol=_ROUNDING * scale, equal_nan=True))
