"""Positions from games of mixed skill. Unlike a uniform sample, few of them are trivial."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, Mask, class_keys, first_of_each, is_finished, play
from pipeline.game.policy import draw_moves, uniform_over
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks
from pipeline.search.lookahead import look_ahead
from pipeline.search.mcts.uct import UctConfig, root_visits
from pipeline.search.oracle import oracle

_STREAM = 4  # keeps these draws apart from others that use the same seed
_EPSILON_RANGE = (0.15, 1.0)  # each game draws its probability of a random move from this
_LOOKAHEAD = 2  # plies; a random move avoids ending the game this soon
_SHORT_SEARCH = UctConfig(iterations=100, playouts=1)
_CHUNK = 1 << 15


class _Games:
    """A batch of epsilon-greedy self-play games, which advance together."""

    def __init__(self, game: Game, count: int, seed: int, stream: int = _STREAM) -> None:
        oracle(game).require_book("Playing games of mixed skill")
        self.game, self.seed, self.length = game, seed, 0
        self.rng = np.random.default_rng([seed, stream])
        self.boards = np.zeros((count, game.cells), dtype=np.int8)
        self.epsilon = self.rng.uniform(*_EPSILON_RANGE, count)

    def keep(self, rows: NDArray[np.intp] | Mask) -> None:
        self.boards, self.epsilon = self.boards[rows], self.epsilon[rows]

    def advance(self) -> None:
        """Play one move in each game, and drop the games that end."""
        is_random = self.rng.random(len(self.boards)) < self.epsilon
        for part in chunks(len(self.boards), _CHUNK):
            boards, is_skilled = self.boards[part], ~is_random[part]
            near = look_ahead(self.game, boards, _LOOKAHEAD)
            lasting = near.distances > _LOOKAHEAD
            choices = np.where(lasting.any(axis=1, keepdims=True), lasting, near.legal)
            choices[is_skilled] = self._skilled(boards[is_skilled], near.optimal[is_skilled])
            self.boards[part] = play(boards, draw_moves(uniform_over(choices), self.rng))
        self.keep(~is_finished(self.game, self.boards))
        self.length += 1

    def _skilled(self, boards: Boards, plausible: Mask) -> Mask:
        """The optimal moves where those are quick to find, and else a short search's choice."""
        if oracle(self.game).is_fast_at(self.length):
            return oracle(self.game).moves(boards, distances=False).optimal
        visits = np.where(plausible, root_visits(self.game, boards, _SHORT_SEARCH, self.seed), -1)
        best: Mask = visits == visits.max(axis=1, keepdims=True)
        return best


def played_positions(game: Game, games: int, seed: int) -> Boards:
    """Play `games` games, and keep one position of each class seen, shortest first."""
    batch, seen = _Games(game, games, seed), []
    with bar(game.cells, "play games", "move") as progress:
        while len(batch.boards):
            seen.append(batch.boards[first_of_each(class_keys(game, batch.boards))])
            batch.advance()
            progress.update()
    return np.concatenate(seen)


def sample_from_games(
    game: Game, per_length: Sequence[int], seed: int, stream: int = _STREAM
) -> tuple[Boards, NDArray[np.float64]]:
    """Draw `per_length` positions at each length. Gives one per class, and its count of draws.

    Finished games are replaced by copies of unfinished ones, so late lengths get enough draws.
    """
    batch, boards, weights = _Games(game, max(per_length), seed, stream), [], []
    with bar(game.cells, "play games", "move") as progress:
        while len(batch.boards) and (needed := max(per_length[batch.length :], default=0)):
            batch.keep(np.resize(np.arange(len(batch.boards)), needed))
            drawn = batch.boards[: per_length[batch.length]]
            _, first, counts = np.unique(class_keys(game, drawn), True, return_counts=True)
            boards.append(drawn[np.sort(first)])
            weights.append(counts[np.argsort(first)])
            batch.advance()
            progress.update()
    require(
        any(map(len, boards)),
        "No game lasted to a length that positions.per_length asks for. Ask for shorter ones.",
    )
    return np.concatenate(boards), np.concatenate(weights).astype(np.float64)
