"""Positions from games of mixed skill. Unlike a uniform sample, few of them are trivial."""

import numpy as np

from pipeline.game.boards import (
    Boards,
    class_keys,
    empty_board,
    first_of_each,
    is_finished,
    play,
)
from pipeline.game.policy import draw_moves, uniform_over
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search.solver import solve

_STREAM = 4  # keeps these draws apart from others that use the same seed
_CARELESSNESS = (0.15, 1.0)  # the range of a game's share of random moves
_SOON = 2  # moves; a random move avoids an end that comes this soon


def played_positions(game: Game, games: int, seed: int) -> Boards:
    """One position of each class that the games meet, shortest games first.

    Each move is an optimal one or a random one. Random moves keep the game going where they can.
    """
    rng = np.random.default_rng([seed, _STREAM])
    boards, carelessness = empty_board(game).repeat(games, 0), rng.uniform(*_CARELESSNESS, games)
    met = []
    with bar(game.cells, "play games", "move") as progress:
        while len(boards):
            met.append(boards[first_of_each(class_keys(game, boards))])
            exact = solve(game).moves(boards)
            lasting = exact.distances > _SOON
            any_move = np.where(lasting.any(axis=1, keepdims=True), lasting, exact.legal)
            is_random = rng.random(len(boards)) < carelessness
            choices = np.where(is_random[:, None], any_move, exact.optimal)
            boards = play(boards, draw_moves(uniform_over(choices), rng))
            goes_on = ~is_finished(game, boards)
            boards, carelessness = boards[goes_on], carelessness[goes_on]
            progress.update()
    return np.concatenate(met)
