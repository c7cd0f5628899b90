"""Someone's function from a batch of boards to scores, as a policy that is not taken on trust."""

import random
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.errors import InputError
from pipeline.game.boards import Boards, as_array
from pipeline.game.policy import Scores, Traits
from pipeline.game.rules import Game
from pipeline.usercode import calling

_BATCH = 1024
_ROUNDING = 1e-3  # how far a score may move with the batch's size, relative to the largest


class WrongShapeError(InputError):
    def __init__(self, message: str, shape: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.shape = shape


class BatchPolicy:
    """Watches the global generators, and asks about some boards again on their own. A function
    that draws numbers, or whose scores depend on the batch, counts as using chance."""

    def __init__(
        self, game: Game, function: Callable[[Boards], Any], name: str, traits: Traits = Traits()
    ) -> None:
        self.game, self.function, self.name, self.traits = game, function, name, traits

    def scores(self, boards: Boards) -> Scores:
        scores = np.empty(boards.shape, dtype=np.float32)
        before, torch_before = generator_states(), _torch_generator_state()
        for start in range(0, len(boards), _BATCH):
            scores[start : start + _BATCH] = self._ask(boards[start : start + _BATCH])
        if len(boards) and not self.traits.uses_chance:
            drew = generator_states() != before or torch_before not in (
                None,
                _torch_generator_state(),
            )
            varies = drew or not self._repeats(boards, scores)
            self.traits = replace(self.traits, uses_chance=varies)
        return scores

    def _repeats(self, boards: Boards, scores: Scores) -> bool:
        rows = sorted({0, len(boards) // 2, len(boards) - 1})
        again = np.concatenate([self._ask(boards[row : row + 1]) for row in rows])
        return nearly_equal(again[boards[rows] == 0], scores[rows][boards[rows] == 0])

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


def generator_states() -> tuple[Any, ...]:
    """Of Python's and numpy's global generators; a draw from either changes it."""
    legacy: Any = np.random.get_state()
    return random.getstate(), legacy[1].tobytes(), legacy[2]


def _torch_generator_state() -> bytes | None:
    torch = sys.modules.get("torch")
    return torch.get_rng_state().numpy().tobytes() if torch else None
