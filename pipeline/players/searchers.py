"""Minimax and MCTS as policies."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require, require_range
from pipeline.game.boards import Boards
from pipeline.game.lines import MAX_CELLS
from pipeline.game.notation import move_range
from pipeline.game.policy import Policy, Scores, Traits
from pipeline.game.rules import Game
from pipeline.players.arguments import PlayerArguments
from pipeline.players.baselines import WinOrBlock
from pipeline.runtime.validation import between, build, one_of
from pipeline.search.lookahead import look_ahead
from pipeline.search.mcts.uct import UctConfig, root_visits, traced_search
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves

_COST_PER_MOVE = 0.01  # small enough that no distance outweighs a difference in value


@dataclass(frozen=True)
class MinimaxOptions:
    moves: Annotated[str, one_of("fastest", "optimal")] = "fastest"
    depth: Annotated[int, between(1, MAX_CELLS)] | None = None  # in plies


class MinimaxPolicy:
    traits = Traits(symmetric=True)

    def __init__(self, game: Game, options: MinimaxOptions = MinimaxOptions()) -> None:
        self.game, self.options = game, options
        if not options.depth:
            oracle(game).require_answers()
        self.evaluate: Callable[[Boards], ExactMoves] = (
            partial(look_ahead, game, depth=options.depth)
            if options.depth
            else partial(oracle(game).moves, distances=options.moves == "fastest")
        )

    def scores(self, boards: Boards) -> Scores:
        exact = self.evaluate(boards)
        discount = _COST_PER_MOVE * (exact.distances - 1) if self.options.moves == "fastest" else 0
        scores: Scores = (exact.values * (1 - discount)).astype(np.float32)
        return scores


@dataclass(frozen=True)
class MctsOptions:
    iterations: int = UctConfig.iterations
    playouts: int = UctConfig.playouts
    exploration: float = UctConfig.exploration
    playout: Annotated[str, one_of("random", "semi-random")] = "random"
    greedy: bool = False  # take a win or a block without searching


class MctsPolicy:
    """Scores are root visits. Each call searches anew, from the next seed of its own stream."""

    traits = Traits(uses_chance=True, scale="visits")

    def __init__(
        self,
        game: Game,
        options: MctsOptions = MctsOptions(),
        start: dict[int, float] | None = None,
        seed: int | None = 0,
    ) -> None:
        """`start` maps moves, from 1, to starting scores: 1 for a win, 0.5 a draw, 0 a loss."""
        for move, score in (start or {}).items():
            require(1 <= move <= len(game.stacks), f"start{move}: {move_range(game).lower()}")
            require_range(f"start{move}", score, -1000, 1000)
        values = tuple((move, 2 * score - 1) for move, score in (start or {}).items())
        semi_random = options.playout == "semi-random"
        self.search = UctConfig(
            options.iterations, options.playouts, options.exploration, semi_random, values
        )
        self.game, self.greedy, self.rng = game, options.greedy, np.random.default_rng(seed)

    def scores(self, boards: Boards) -> Scores:
        scores = self._forced(boards)
        free = ~scores.any(axis=1)
        scores[free] = root_visits(self.game, boards[free], self.search, _next_seed(self.rng))
        return scores

    def trace(self, board: Boards, rng: np.random.Generator) -> tuple[Scores, NDArray[np.float32]]:
        """One board's scores, and each move's estimate (iterations, cells) from 0 to 1.

        An estimate is NaN until its move is tried. A greedy win or block has no estimates.
        """
        forced = self._forced(board[None])[0]
        if forced.any():
            return forced, np.empty((0, self.game.cells), dtype=np.float32)
        visits, values = traced_search(self.game, board, self.search, _next_seed(rng))
        return visits.astype(np.float32), (values + np.float32(1)) / np.float32(2)

    def _forced(self, boards: Boards) -> Scores:
        if not self.greedy:
            return np.zeros(boards.shape, dtype=np.float32)
        urgency = WinOrBlock(self.game).scores(boards)
        most_urgent = (urgency > 0) & (urgency == urgency.max(axis=1, keepdims=True))
        forced: Scores = most_urgent.astype(np.float32)
        return forced


def _next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def load_minimax(given: PlayerArguments) -> Policy:
    return MinimaxPolicy(given.game, build(MinimaxOptions, given.options))


def load_mcts(given: PlayerArguments) -> Policy:
    options, start = dict(given.options), {}
    for key in [key for key in options if re.fullmatch(r"start\d{1,3}", key)]:
        score = options.pop(key)
        require(type(score) in (int, float), f"{key} must be a number, not {score!r}.")
        start[int(key.removeprefix("start"))] = score
    return MctsPolicy(given.game, build(MctsOptions, options), start, given.seed)
