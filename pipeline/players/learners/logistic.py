"""One sigmoid unit per cell that imitates winners, as in Karthik Nadig's write-up."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards
from pipeline.game.policy import Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.learners.games import MAX_GAMES, Episode, LearnerOptions, board_of
from pipeline.runtime.validation import Count, Fraction, between


@dataclass(frozen=True)
class LogisticOptions(LearnerOptions):
    games: Annotated[int, between(0, MAX_GAMES)] = 1000
    alpha: Fraction = 1.0
    epsilon: Fraction = 0.3
    steps: Annotated[int, between(1, 100_000)] = 20  # of gradient descent after each won game
    memory: Count = 500  # the size of the replay buffer of winners' moves


@dataclass(frozen=True)
class LinearPolicy:
    game: Game
    weights: NDArray[np.float64]  # (cells + 1, cells): the last row holds the biases

    @property
    def traits(self) -> Traits:
        return Traits(parameters=self.weights.size, scale="sigmoid")

    def scores(self, boards: Boards) -> Scores:
        scores: Scores = (boards @ self.weights[:-1] + self.weights[-1]).astype(np.float32)
        return scores


class LogisticLearner:
    def __init__(self, game: Game, options: LogisticOptions, rng: Random) -> None:
        self.game, self.options, self.rng = game, options, rng
        self.weights = np.zeros((game.cells + 1, game.cells))
        self.memory: deque[tuple[Boards, int]] = deque(maxlen=options.memory)

    @property
    def has_learned(self) -> bool:
        """Until a game has been won, it predicts nothing."""
        return bool(self.weights.any())

    def choose(self, episode: Episode) -> int:
        if not self.has_learned or self.rng.random() < self.options.epsilon:
            return self.rng.choice(episode.free)
        scores = self.policy().scores(board_of(self.game, episode.states[-1])[None])[0]
        return max(episode.free, key=scores.__getitem__)

    def learn(self, episode: Episode, seats: Sequence[int] = (), done: float = 0) -> None:
        """Batch gradient descent on the cross-entropy of the winner's moves, whoever won."""
        if episode.winner is None:
            return
        for turn in range(episode.winner, len(episode.moves), 2):
            self.memory.append((board_of(self.game, episode.states[turn]), episode.moves[turn]))
        boards, moves = zip(*self.memory, strict=True)
        inputs = np.column_stack([np.array(boards), np.ones(len(boards))])
        targets = np.eye(self.game.cells)[list(moves)]
        for _ in range(self.options.steps):
            outputs = (1 + np.tanh(inputs @ self.weights / 2)) / 2
            self.weights -= self.options.alpha / len(inputs) * (inputs.T @ (outputs - targets))

    def policy(self) -> LinearPolicy:
        return LinearPolicy(self.game, self.weights.copy())

    def knowledge(self) -> dict[str, list[float]]:
        return {str(cell + 1): unit for cell, unit in enumerate(self.weights.T.tolist())}

    def restore(self, knowledge: dict[str, list[float]]) -> None:
        units = [knowledge[str(cell + 1)] for cell in range(self.game.cells)]
        self.weights = np.array(units, dtype=np.float64).T.reshape(self.weights.shape)
