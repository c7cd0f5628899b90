"""A player picks a move from a policy's scores: greedily, or by sampling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.errors import InputError, require
from pipeline.game.boards import Boards, Mask, checked_positions
from pipeline.game.policy import (
    Policy,
    Scores,
    draw_moves,
    normalised,
    predict,
    softmax_over_legal,
    top_moves,
    unwrapped,
)


@dataclass(frozen=True)
class PolicyPlayer:
    """A player, as `api.load` gives it.

    Attributes:
        policy: Maps a batch of boards to move scores.
        temperature: At 0 it picks evenly among its top legal moves; above, it samples from their
            softmax at this temperature, or for a search by visits ** (1 / temperature).
    """

    policy: Policy
    temperature: float = 0.0

    def __post_init__(self) -> None:
        require(
            0 <= self.temperature < np.inf,
            f"temperature is {self.temperature}; give 0 (greedy) or a positive number.",
        )

    def scores(self, boards: ArrayLike) -> Scores:
        """Score every move, before the legal-move mask. Higher is better.

        Args:
            boards: An array, tensor or nested list (n, cells), with +1 for the side to move.

        Returns:
            float32 (n, cells); for a player that outputs probabilities, their logarithms.

        Raises:
            InputError: If a board is finished, impossible or of another shape, or the player fails.
        """
        return self.policy.scores(checked_positions(self.policy.game, boards))

    def values(self, boards: ArrayLike) -> NDArray[np.float32]:
        """Give its value head's output.

        Args:
            boards: As for `scores`.

        Returns:
            float32 (n,), from -1 to 1 for the side to move.

        Raises:
            InputError: As `scores` does, or if the player gives no values.
        """
        values = predict(self.policy, checked_positions(self.policy.game, boards))[1]
        if values is None:
            raise InputError("This player gives no values. Train a net with model.value=true.")
        return values

    @property
    def module(self) -> Any:
        """A net's `nn.Module`, and no copy: the player plays with whatever you make of it.

        It maps float boards (n, cells) to scores (n, cells), or to a tuple that begins with the
        scores and the values.

        Raises:
            InputError: If the player is not a torch net.
        """
        expose: Any = getattr(unwrapped(self.policy), "expose_module", None)
        require(expose is not None, "This player is not a torch net, so it has no module.")
        return expose()

    def probabilities(self, boards: ArrayLike, scores: Scores | None = None) -> NDArray[np.float64]:
        """Give the probability with which it plays each move.

        Args:
            boards: As for `scores`, which has the errors too.
            scores: The result of `scores(boards)`, to save asking again.

        Returns:
            float64 (n, cells), with 0 for an illegal move. Each row sums to 1.
        """
        return self.chances(checked_positions(self.policy.game, boards), scores)

    def chances(self, boards: Boards, scores: Scores | None = None) -> NDArray[np.float64]:
        """`probabilities`, for boards that are known to be positions."""
        scores = self.policy.scores(boards) if scores is None else scores
        if self.temperature:
            logits = self._logits(scores)
            return softmax_over_legal(self.policy.game, boards, logits, self.temperature)
        return normalised(top_moves(self.policy.game, boards, scores))

    def possible_moves(self, boards: Boards, scores: Scores | None = None) -> Mask:
        """(n, cells): every move that could be played, however seldom."""
        scores = self.policy.scores(boards) if scores is None else scores
        top = top_moves(self.policy.game, boards, scores)  # which refuses NaN
        if self.temperature:
            return self.policy.game.legal_moves(boards) & (self._logits(scores) > -np.inf)
        return top

    def _logits(self, scores: Scores) -> Scores:
        """A search samples as AlphaZero does, by N^(1/T). Part of a visit only breaks a tie."""
        with np.errstate(divide="ignore"):
            return np.log(np.floor(scores)) if self.policy.traits.scale == "visits" else scores

    def moves(
        self, boards: Boards, rng: np.random.Generator, scores: Scores | None = None
    ) -> NDArray[np.intp]:
        """(n,): one drawn move per board."""
        return draw_moves(self.chances(boards, scores), rng)
