"""The exact probability of each result between two fixed policies, by a forward pass."""

from fractions import Fraction
from typing import Any

import numpy as np

from pipeline.game.boards import Boards, completing_moves, expand
from pipeline.game.player import PolicyPlayer
from pipeline.search.oracle import oracle

MAX_BRANCHES = 3_000_000  # moves to follow at one game length
# Under gravity a walk widens slowly, so on a large board it would run long before it gave up.
_MAX_BRANCHES_UNSOLVED_GRAVITY = 100_000
_MAX_BRANCHES_OF_A_BOT = 2000  # on such a board, since it is asked one board at a time

_MAX_CELLS_IN_FRACTIONS = 12

Probability = Fraction | float
Odds = tuple[Probability, Probability, Probability]  # of the first, of the second, and of a draw


def exact_odds(first: PolicyPlayer, second: PolicyPlayer, start: Boards) -> Odds | None:
    """None if a policy uses chance, or if the players can reach too many positions.

    Greedy players on small boards give fractions; anything else gives floats.
    """
    game, players = first.policy.game, (first, second)
    is_greedy = not (first.temperature or second.temperature)
    in_fractions = is_greedy and game.cells <= _MAX_CELLS_IN_FRACTIONS
    symmetric = all(player.policy.traits.symmetric for player in players)
    is_unsolved_gravity = game.gravity and not oracle(game).has_table
    max_branches = _MAX_BRANCHES_UNSOLVED_GRAVITY if is_unsolved_gravity else MAX_BRANCHES
    if is_unsolved_gravity and any(player.policy.traits.is_sequential for player in players):
        max_branches = _MAX_BRANCHES_OF_A_BOT
    one: Any = Fraction(1) if in_fractions else 1.0
    boards, mass, won = start, np.array([one]), [0 * one, 0 * one]
    for turn in range(int((start == 0).sum())):
        if not len(boards) or any(player.policy.traits.uses_chance for player in players):
            break
        mover = players[turn % 2]
        probabilities = mover.chances(boards)
        rows, cells = np.nonzero(probabilities)
        if len(rows) > max_branches:
            return None
        if in_fractions:
            mass = (mass / np.count_nonzero(probabilities, axis=1).astype(object))[rows]
        else:
            mass = mass[rows] * probabilities[rows, cells]
        ends = completing_moves(game, boards)[rows, cells]
        won[game.winner(turn % 2)] += mass[ends].sum()
        boards, _, children = expand(game, boards, rows[~ends], cells[~ends], symmetric)
        per_move, mass = mass[~ends], np.zeros(len(boards), dtype=mass.dtype)
        np.add.at(mass, children, per_move)
    if any(player.policy.traits.uses_chance for player in players):
        return None
    return won[0], won[1], 0 * one + mass.sum()
