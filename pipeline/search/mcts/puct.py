"""AlphaZero's PUCT search (Silver and others, 2018), batched and without Dirichlet noise.

Each position has a tree of its own. A simulation descends every tree to a leaf, and then the net
evaluates all the leaves in one batch. A value is that of the side to move.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pipeline.game.boards import Boards, board_keys, has_line, play
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.kernels import Array, kernel

# From positions (n, cells): the prior of each cell (n, cells), and the values (n,).
Evaluator = Callable[[Boards], tuple[Array, Array]]

_EDGES_AT_ONCE = 1 << 22
_TIE = 1e-5  # bounds this close go to the lowest move, so that a net's rounding decides nothing
_NO_NODE, _ILLEGAL = 0, -1.0


class _Trees(NamedTuple):
    """Node 0 is the root, and node s is the leaf of simulation s."""

    priors: Array  # (trees, nodes, moves); all _ILLEGAL once the game is over
    visits: Array  # (trees, nodes, moves)
    totals: Array  # (trees, nodes, moves): the sum of the values, for the side that moves
    children: Array  # (trees, nodes, moves)
    parents: Array  # (trees, nodes, 2): the node and the move that lead here


def search(
    game: Game, boards: Boards, net: Evaluator, simulations: int, exploration: float
) -> tuple[Array, Array]:
    """Each move's visits and mean value, both (n, cells)."""
    visits, means = np.zeros(boards.shape, np.float32), np.zeros(boards.shape, np.float32)
    step = max(_EDGES_AT_ONCE // ((simulations + 1) * len(game.stacks)), 1)
    names = np.array(game.move_names) - 1
    for part in chunks(len(boards), step):
        trees = _grow(game, boards[part], net, simulations, exploration)
        visits[part] = trees.visits[:, 0, names] * game.legal_moves(boards[part])
        means[part] = trees.totals[:, 0, names] / np.maximum(visits[part], 1) * (visits[part] > 0)
    return visits, means


def _grow(
    game: Game, roots: Boards, net: Evaluator, simulations: int, exploration: float
) -> _Trees:
    shape, every = (len(roots), simulations + 1, len(game.stacks)), np.arange(len(roots))
    trees = _Trees(
        np.empty(shape, np.float32),
        np.zeros(shape, np.int32),
        np.zeros(shape, np.float64),
        np.zeros(shape, np.int32),
        np.zeros((*shape[:2], 2), np.int32),
    )
    boards = np.empty((*shape[:2], game.cells), np.int8)
    leaves = _LeafCache(game, net, shape[0] * shape[1])
    boards[:, 0], trees.priors[:, 0] = roots, leaves.expand(roots)[0]
    for leaf in range(1, simulations + 1):
        _descend(trees, leaf, exploration)
        nodes, moves = trees.parents[:, leaf].T
        before, stacks = boards[every, nodes], game.stacks[moves]
        heights = np.count_nonzero(np.take_along_axis(before, stacks, axis=1), axis=1)
        boards[:, leaf] = play(before, stacks[every, heights])
        trees.priors[:, leaf], values = leaves.expand(boards[:, leaf])
        _back_up(trees, leaf, values)
    return trees


class _LeafCache:
    """Evaluates each board once, however many trees and transpositions lead to it."""

    def __init__(self, game: Game, net: Evaluator, most: int) -> None:
        self.game, self.net, self.slots = game, net, dict[int, int]()
        self.priors, self.values = np.empty((most, len(game.stacks))), np.empty(most)

    def expand(self, boards: Boards) -> tuple[Array, Array]:
        known, keys = len(self.slots), board_keys(boards).tolist()
        slots = np.array([self.slots.setdefault(key, len(self.slots)) for key in keys])
        distinct, first = np.unique(slots, return_index=True)
        new = slice(known, len(self.slots))
        unseen = boards[first[distinct >= known]]
        self.priors[new], self.values[new] = _expand(self.game, unseen, self.net)
        return self.priors[slots], self.values[slots]


def _expand(game: Game, boards: Boards, net: Evaluator) -> tuple[Array, Array]:
    """Each move's prior (n, moves) and the value (n,)."""
    has_ended, legal = has_line(game, boards, -1), game.legal_moves(boards)
    is_open = ~has_ended & legal.any(axis=1)
    priors, values = np.full(boards.shape, _ILLEGAL), -1.0 * game.line_result * has_ended
    if is_open.any():
        probabilities, values[is_open] = net(boards[is_open])
        priors[is_open] = np.where(legal[is_open], probabilities, _ILLEGAL)
    return priors[:, game.stacks].max(axis=2), values


@kernel
def _descend(trees: _Trees, leaf: int, exploration: float) -> None:
    """Choose each tree's move to `leaf`. A move that ends the game gets a new leaf every time."""
    priors, visits, totals, children, parents = trees
    for tree in range(len(priors)):
        node = 0
        while True:
            scale = exploration * np.sqrt(1 + visits[tree, node].sum())
            best, chosen = -np.inf, 0
            for move in range(priors.shape[2]):
                if priors[tree, node, move] != _ILLEGAL:
                    seen = visits[tree, node, move]
                    mean = totals[tree, node, move] / max(seen, 1)
                    bound = mean + scale * priors[tree, node, move] / (1 + seen)
                    if bound > best + _TIE:
                        best, chosen = bound, move
            child = children[tree, node, chosen]
            if child == _NO_NODE or priors[tree, child].max() == _ILLEGAL:
                break
            node = child
        children[tree, node, chosen] = leaf
        parents[tree, leaf, 0], parents[tree, leaf, 1] = node, chosen


@kernel
def _back_up(trees: _Trees, leaf: int, values: Array) -> None:
    _, visits, totals, _, parents = trees
    for tree in range(len(values)):
        node, value = leaf, values[tree]
        while node:
            node, move, value = parents[tree, node, 0], parents[tree, node, 1], -value
            visits[tree, node, move] += 1
            totals[tree, node, move] += value
