"""Positions from games of mixed skill. Unlike a uniform sample, few of them are trivial."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import require
from pipeline.game.boards import Boards, Mask, class_keys, first_of_each, is_finished, play
from pipeline.game.policy import draw_moves, uniform_over
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar
from pipeline.search.lookahead import look_ahead
from pipeline.search.mcts.uct import Search, root_visits
from pipeline.search.oracle import oracle

_STREAM = 4  # keeps these draws apart from others that use the same seed
_CARELESSNESS = (0.15, 1.0)  # the range of a game's share of random moves
_SOON = 2  # moves; a random move avoids an end that comes this soon
_SHORT_SEARCH = Search(iterations=100, playouts=1)
_CHUNK = 1 << 15


class _Games:
    """Games that advance together. Each move is a skilled one or a random one."""

    def __init__(self, game: Game, count: int, seed: int, stream: int = _STREAM) -> None:
        oracle(game).require_book("Playing games of mixed skill")
        self.game, self.seed, self.length = game, seed, 0
        self.rng = np.random.default_rng([seed, stream])
        self.boards = np.zeros((count, game.cells), dtype=np.int8)
        self.carelessness = self.rng.uniform(*_CARELESSNESS, count)

    def keep(self, rows: NDArray[np.intp] | Mask) -> None:
        self.boards, self.carelessness = self.boards[rows], self.carelessness[rows]

    def advance(self) -> None:
        """One move in each game. Those that it ends are dropped."""
        is_random = self.rng.random(len(self.boards)) < self.carelessness
        for start in range(0, len(self.boards), _CHUNK):
            part = slice(start, start + _CHUNK)
            boards, is_skilled = self.boards[part], ~is_random[part]
            near = look_ahead(self.game, boards, _SOON)
            choices = _else(near.distances > _SOON, near.legal)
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


def _else(wanted: Mask, otherwise: Mask) -> Mask:
    return np.where(wanted.any(axis=1, keepdims=True), wanted, otherwise)


def played_positions(game: Game, games: int, seed: int) -> Boards:
    """One position of each class that so many games meet, shortest games first."""
    going, met = _Games(game, games, seed), []
    with bar(game.cells, "play games", "move") as progress:
        while len(going.boards):
            met.append(going.boards[first_of_each(class_keys(game, going.boards))])
            going.advance()
            progress.update()
    return np.concatenate(met)


def sample_from_games(
    game: Game, per_length: Sequence[int], seed: int, stream: int = _STREAM
) -> tuple[Boards, NDArray[np.float64]]:
    """One position of each class among `per_length` draws at each length, and how often it came.

    Games that go on are forked in place of those that end, so late lengths get their share.
    """
    going, boards, weights = _Games(game, max(per_length), seed, stream), [], []
    with bar(game.cells, "play games", "move") as progress:
        while len(going.boards) and (needed := max(per_length[going.length :], default=0)):
            going.keep(np.resize(np.arange(len(going.boards)), needed))
            drawn = going.boards[: per_length[going.length]]
            _, first, counts = np.unique(class_keys(game, drawn), True, return_counts=True)
            boards.append(drawn[np.sort(first)])
            weights.append(counts[np.argsort(first)])
            going.advance()
            progress.update()
    require(
        any(map(len, boards)),
        "No game lasted to a length that positions.per_length asks for. Ask for shorter ones.",
    )
    return np.concatenate(boards), np.concatenate(weights).astype(np.float64)
