"""A user's function from boards to scores and values as a policy, with its answers checked."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from pipeline.errors import InputError, require
from pipeline.game.board_layout import BoardLayout
from pipeline.game.boards import Boards, as_array, example_positions, lengths, per_cell
from pipeline.game.policy import (
    Policy,
    PolicyWrapper,
    Prediction,
    Predictor,
    Scores,
    Traits,
    Values,
    predict,
)
from pipeline.game.rules import Game
from pipeline.runtime.device import full_precision
from pipeline.runtime.progress import chunks
from pipeline.runtime.rng import rng_state, torch_rng_state
from pipeline.runtime.usercode import calling
from pipeline.runtime.validation import between, one_of

_BATCH = 1024
_ROUNDING = 1e-3  # how far a score may move with the batch's size, relative to the largest


class WrongShapeError(InputError):
    """A function took a batch, and gave a batch of another shape."""


@dataclass(frozen=True)
class BatchOptions(BoardLayout):
    # What a batch's scores are; by default, what they look like.
    outputs: Annotated[str, one_of("scores", "probabilities")] | None = None


class BatchPolicy(Predictor):
    """Calls a function in batches. If that changes a global RNG's state, it counts as stochastic.

    Probabilities become their logarithms, which a softmax turns back into them.
    """

    def __init__(
        self,
        game: Game,
        function: Callable[..., Any],
        name: str,
        traits: Traits,
        options: BatchOptions,
    ) -> None:
        self.game, self.function, self.name, self.outputs = game, function, name, options.outputs
        self.traits, self.layout = replace(traits, is_external=True), options

    def settle_outputs(self) -> None:
        """Infer from example boards whether the outputs are probabilities, unless the user said."""
        if self.outputs is None:
            self.outputs = "scores"
            if are_probabilities(self.ask(example_positions(self.game))[0]):
                self.outputs = "probabilities"
                sentence = "Its outputs look like probabilities, and are used as such."
                self.traits = replace(self.traits, assumptions=(*self.traits.assumptions, sentence))
        if self.outputs == "probabilities":
            self.traits = replace(self.traits, scale="softmax")

    def predict(self, boards: Boards) -> Prediction:
        before, torch_before = rng_state(), torch_rng_state()
        self.settle_outputs()
        scores, values = np.empty(boards.shape, np.float32), np.empty(len(boards), np.float32)
        has_values = True
        for part in chunks(len(boards), _BATCH):
            own_scores, own_values = self.ask(boards[part])
            scores[part], values[part] = per_cell(self.game, own_scores), own_values
            has_values &= own_values is not None
        if rng_state() != before or torch_before not in (None, torch_rng_state()):
            self.traits = replace(self.traits, uses_chance=True)
        scores = self._log(boards, scores) if self.outputs == "probabilities" else scores
        return scores, values if has_values else None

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
        values, is_pair = None, isinstance(answer, tuple | list) and len(answer) == 2
        if is_pair and getattr(answer[0], "ndim", 0) >= 2:
            answer, second = answer
            if second is not None:  # it may also be a hidden state
                with suppress(TypeError, ValueError, RuntimeError):
                    values = as_array(second).astype(np.float32).reshape(len(boards))
        try:
            scores = as_array(answer).astype(np.float32)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{self.name} returned {type(answer).__name__}. {contract}") from None
        if len(boards) == 1 and scores.ndim == 1:  # squeezed
            scores = scores[None]
        scores = scores[..., :-1] if self.layout.passing else scores
        if scores.shape not in (boards.shape, (len(boards), len(self.game.stacks))):
            raise (WrongShapeError if scores.ndim > 1 else InputError)(
                f"{self.name} returned the shape {scores.shape} for boards of shape "
                f"{boards.shape}. {contract} Values may follow, as in (scores, values). For a "
                "last output that passes, add pass=last."
            )
        return self.layout.decode(self.game, scores), values


def are_probabilities(scores: Scores) -> bool:
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3))


def nearly_equal(scores: Scores, others: Scores) -> bool:
    """Whether two runs of one net could differ this much by rounding alone."""
    scale = np.abs(others[np.isfinite(others)]).max(initial=1)
    return bool(np.allclose(scores, others, rtol=0, atol=_ROUNDING * scale, equal_nan=True))


@dataclass(frozen=True)
class ValueConvention:
    """Whose side an external player's values are for, and their range."""

    value_for: Annotated[str, one_of("mover", "x")] = "mover"
    value_of_loss: Annotated[int, between(-1, 0)] = -1  # a win is 1

    def read(self, boards: Boards, values: Values) -> Values:
        signed = values if self.value_of_loss else 2 * values - 1
        is_negated = (lengths(boards) % 2 == 1) & (self.value_for == "x")
        return np.where(is_negated, -signed, signed)


class RescaledValues(PolicyWrapper, Predictor):
    """Wraps a policy, and converts its values to -1 to 1 for the side to move."""

    def __init__(self, policy: Policy, convention: ValueConvention) -> None:
        super().__init__(policy)
        self.convention = convention

    def predict(self, boards: Boards) -> Prediction:
        scores, values = predict(self.policy, boards)
        return scores, None if values is None else self.convention.read(boards, values)
