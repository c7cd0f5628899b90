"""Someone's function from a batch of boards to scores, as a policy that is not taken on trust."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.errors import InputError
from pipeline.game.boards import Boards, as_array
from pipeline.game.policy import Scores, Traits
from pipeline.game.rules import Game
from pipeline.generators import generator_states, torch_generator_state
from pipeline.usercode import calling

_BATCH = 1024
_ROUNDING = 1e-3  # how far a score may move with the batch's size, relative to the largest


class WrongShapeError(InputError):
    def __init__(self, message: str, shape: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.shape = shape


class BatchPolicy:
    """Watches the global generators, and asks about every board again, in another order. A function
    that draws numbers, or whose scores depend on the batch, counts as using chance."""

    def __init__(
        self, game: Game, function: Callable[[Boards], Any], name: str, traits: Traits = Traits()
    ) -> None:
        self.game, self.function, self.name, self.traits = game, function, name, traits

    def scores(self, boards: Boards) -> Scores:
        before, torch_before = generator_states(), torch_generator_state()
        scores = self._in_batches(boards, _BATCH)
        if len(boards) and not self.traits.uses_chance:
            drew = generator_states() != before or torch_before not in (
                None,
                torch_generator_state(),
            )
            self.traits = replace(
                self.traits, uses_chance=drew or not self._repeats(boards, scores)
            )
        return scores

    def _repeats(self, boards: Boards, scores: Scores) -> bool:
        backwards, few = np.arange(len(boards))[::-1], np.unique([0, len(boards) // 2])
        for rows, size in ((backwards, _BATCH), (few, 1)):
            legal, again = boards[rows] == 0, self._in_batches(boards[rows], size)
            if not nearly_equal(again[legal], scores[rows][legal]):
                return False
        return True

    def _in_batches(self, boards: Boards, size: int) -> Scores:
        scores = np.empty(boards.shape, dtype=np.float32)
        for start in range(0, len(boards), size):
            scores[start : start + size] = self._ask(boards[start : start + size])
        return scores

    def _ask(self, boards: Boards) -> Scores:
        contract = f"It must map boards of shape (n, {self.game.cells}) to scores of that shape."
        with calling(f"{self.name}, given {len(boards):,} boards of {self.game},", contract):
            answer = self.function(boards.copy())
        if isinstance(answer, tuple | list) and len(answer) == 2 and _is_batch(answer[0]):
            answer = answer[0]  # beside the values
        try:
            scores = as_array(answer).astype(np.float32)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"{self.name} returned {type(answer).__name__}. {contract}") from None
        if len(boards) == 1 and scores.ndim == 1:  # squeezed
            scores = scores[None]
        if scores.shape != boards.shape:
            raise WrongShapeError(
                f"{self.name} returned the shape {scores.shape} for boards of shape "
                f"{boards.shape}. {contract} Values may follow, as in (scores, values).",
                scores.shape,
            )
        return scores


def _is_batch(value: Any) -> bool:
    return getattr(value, "ndim", 0) >= 2


def nearly_equal(scores: Scores, others: Scores) -> bool:
    """Whether two runs of one net could differ this much by rounding alone."""
    scale = np.abs(others[np.isfinite(others)]).max(initial=1)
    return bool(np.allclose(scores, others, rtol=0, atol=_ROUNDING * scale, equal_nan=True))
