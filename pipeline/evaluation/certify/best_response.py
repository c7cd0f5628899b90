"""The best response to a known, possibly stochastic policy, by expectimax.

A forward pass lists every position that the player's moves and any replies can reach. A backward
pass then averages over the player's moves, and takes the opponent's best.
"""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import Boards, Ply, empty_board, expand, play, play_out
from pipeline.game.player import PolicyPlayer
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle
from pipeline.search.walk import Trail, line_along

Floats = NDArray[np.float64]

_CHUNK = 1 << 14
_COST_PER_MOVE = 1e-9  # of games that are equally likely, the shortest is shown


class BestResponse(NamedTuple):
    failure_probability: float  # the highest probability of a result below the game's value
    gain: float  # the most that the opponent can expect above the game's value
    line: list[int] | None  # the cells of a likely game that ends below it
    line_probability: float  # that the player makes all its moves of that game


class _Moves(NamedTuple):
    """The moves from the positions of one game length."""

    parents: NDArray[np.int32]
    cells: NDArray[np.int8]
    probabilities: Floats  # 1 for the opponent's
    results: NDArray[np.int8]  # for the player, with best play
    remaining: NDArray[np.int8]  # moves to the end with best play, this one included

    @property
    def is_expanded(self) -> NDArray[np.bool_]:
        """Once the player is lost, its later moves change nothing."""
        return (self.remaining > 1) & (self.results > -1)


class _Layer(NamedTuple):
    positions: int
    moves: _Moves
    children: NDArray[np.int32]  # of the moves that go on


def best_response(
    player: PolicyPlayer, seat: int, target: int, max_moves: int
) -> BestResponse | None:
    """`target` is the game's value for `seat`. None if that takes more than `max_moves` moves."""
    boards, costs = empty_board(player.policy.game), np.zeros(1)  # negative log probabilities
    layers: list[_Layer] = []
    trail: Trail = []
    likeliest: tuple[float, list[int]] = (np.inf, [])
    while len(boards):
        moves = _moves(player, boards, len(layers) % 2 == seat, max_moves)
        if moves is None:
            return None
        max_moves -= len(moves.cells)
        is_expanded, costs = moves.is_expanded, costs[moves.parents] - np.log(moves.probabilities)
        failing = np.flatnonzero(~is_expanded & (moves.results < target))
        if len(failing):
            ranks = costs[failing] + _COST_PER_MOVE * (len(layers) + moves.remaining[failing])
            best = failing[ranks.argmin()]
            line = line_along(trail, int(moves.parents[best]), int(moves.cells[best]))
            likeliest = min(likeliest, (float(ranks.min()), line))
        parents, cells = moves.parents[is_expanded], moves.cells[is_expanded]
        costs = costs[is_expanded]
        ply = expand(player.policy.game, boards, parents, cells, player.policy.traits.symmetric)
        cheapest = _cheapest_moves(ply, costs)
        layers.append(_Layer(len(boards), moves, ply.inverse.astype(np.int32)))
        trail.append((parents[cheapest], cells[cheapest]))
        boards, costs = play(boards[parents[cheapest]], cells[cheapest]), costs[cheapest]
    failure = _back_up(layers, seat, lambda results: results < target)
    gain = _back_up(layers, seat, lambda results: target - results)
    shown = _play_out(player, seat, likeliest[1]) if likeliest[1] else (None, 0.0)
    return BestResponse(min(failure, 1.0), gain, *shown)


def _moves(player: PolicyPlayer, boards: Boards, players_turn: bool, limit: int) -> _Moves | None:
    pieces: list[tuple[NDArray[Any], ...]] = []
    for chunk in chunks(len(boards), _CHUNK, "best response", "position"):
        exact = oracle(player.policy.game).moves(boards[chunk])
        # Even a reply that loses by force may be the best one against a player that errs.
        probabilities = player.chances(exact.boards) if players_turn else 1.0 * exact.legal
        rows, cells = places = np.nonzero(probabilities)
        if (limit := limit - len(rows)) < 0:
            return None
        results = exact.values[places] * np.int8(1 if players_turn else -1)
        moves = ((chunk.start + rows).astype(np.int32), cells.astype(np.int8))
        remaining = exact.distances[places].astype(np.int8)
        pieces.append((*moves, probabilities[places], results, remaining))
    return _Moves(*map(np.concatenate, zip(*pieces, strict=True)))


def _cheapest_moves(ply: Ply, costs: Floats) -> NDArray[np.intp]:
    """Per position of the ply, the move of least cost that leads to it."""
    least, cheapest = np.full(len(ply.first), np.inf), np.empty_like(ply.first)
    np.minimum.at(least, ply.inverse, costs)
    best = np.flatnonzero(costs == least[ply.inverse])
    cheapest[ply.inverse[best]] = best
    return cheapest


def _back_up(
    layers: list[_Layer], seat: int, payoff: Callable[[NDArray[Any]], NDArray[Any]]
) -> float:
    """The backward pass: the opponent's highest expected `payoff` of the player's result."""
    later: NDArray[Any] = np.empty(0)
    for length, layer in reversed(list(enumerate(layers))):
        moves = layer.moves
        payoffs = payoff(moves.results).astype(np.float64)
        payoffs[moves.is_expanded] = later[layer.children]
        if length % 2 == seat:
            later = np.bincount(moves.parents, payoffs * moves.probabilities, layer.positions)
        else:
            starts = np.searchsorted(moves.parents, np.arange(layer.positions))
            later = np.maximum.reduceat(payoffs, starts)
    return max(float(later[0]), 0.0)


def _play_out(player: PolicyPlayer, seat: int, start: list[int]) -> tuple[list[int], float]:
    """Finish a line with the likeliest moves and the fastest replies; give its probability too."""
    game, chances = player.policy.game, []

    def choose(board: Boards, line: list[int]) -> Any:
        its_turn = len(line) % 2 == seat
        (weights,) = player.chances(board) if its_turn else oracle(game).moves(board).fastest
        cell = start[len(line)] if len(line) < len(start) else weights.argmax()
        chances.append(float(weights[cell]) if its_turn else 1.0)
        return cell

    return play_out(game, empty_board(game), choose)[0], prod(chances)
