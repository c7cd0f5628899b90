"""The exact value of every move on users' boards, for `ttt analyze` and `api.solve`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.mistakes import kinds_of
from pipeline.game.boards import Boards, Mask
from pipeline.game.notation import Board
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import display_scores
from pipeline.game.rules import Game
from pipeline.reading.legality import positions_of
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves

_OF_A_PLAYER = ("move", "probabilities", "mistake")


@dataclass(frozen=True, slots=True)
class MoveValue:
    cell: int  # from 1; under gravity, the column
    value: int  # for the side that makes the move: 1, 0 or -1
    distance: int  # moves to the end with best play, this one included


@dataclass(frozen=True)
class Analysis:
    """One board's exact values, as `api.analyze` gives them. Moves count from 1.

    Attributes:
        board: A string of X, O and dots.
        to_move, result: `X` or `O`, and None; on a finished board None, and `X`, `O` or `draw`.
        value: 1, 0 or -1 for the side to move, with best play.
        optimal, fastest: The moves that keep the value, and those that also win soonest or lose
            latest.
        moves: Each legal move's `cell`, `value` and `distance` to the end.
        move, probabilities, mistake: If a player was given: its move, its probability per cell or
            column, and the kind of mistake that the move is, if any.
    """

    board: str
    to_move: str | None
    result: str | None
    value: int | None = None
    optimal: tuple[int, ...] = ()
    fastest: tuple[int, ...] = ()
    moves: tuple[MoveValue, ...] = ()
    move: int | None = None
    probabilities: tuple[float, ...] | None = None
    mistake: str | None = None

    def as_json(self, with_move: bool = False) -> dict[str, Any]:
        moves = [{"cell": m.cell, "value": m.value, "distance": m.distance} for m in self.moves]
        keys = {k: list(v) if type(v) is tuple else v for k, v in vars(self).items()}
        keys["moves"] = moves
        return {key: v for key, v in keys.items() if with_move or key not in _OF_A_PLAYER}


def analyze_boards(
    game: Game, boards: Sequence[Board], player: PolicyPlayer | None = None, seed: int = 0
) -> list[Analysis]:
    """A greedy `player`'s ties go to the lowest move, so that the output is reproducible."""
    found = {board: Analysis(*board) for board in boards if board.result}
    unfinished = list(dict.fromkeys(board for board in boards if not board.result))
    if unfinished:
        positions = positions_of(game, unfinished)
        exact = oracle(game).moves(positions)
        rows = (exact.values.tolist(), exact.distances.tolist(), exact.fastest.tolist())
        names, by_name = game.move_names, game.stacks.ravel().tolist()
        for board, values, distances, fastest in zip(unfinished, *rows, strict=True):
            best, legal = max(values), [cell for cell in by_name if distances[cell]]
            optimal = tuple(names[cell] for cell in legal if values[cell] == best)
            quickest = tuple(names[cell] for cell in legal if fastest[cell])
            moves = tuple(MoveValue(names[cell], values[cell], distances[cell]) for cell in legal)
            found[board] = Analysis(*board, best, optimal, quickest, moves)
        choices = _player_choices(player, positions, exact, seed) if player else ()
        for board, choice in zip(unfinished, choices, strict=False):
            found[board] = replace(found[board], **choice)
    return [found[board] for board in boards]


def _player_choices(
    player: PolicyPlayer, boards: Boards, exact: ExactMoves, seed: int
) -> Iterator[dict[str, Any]]:
    """Each board's `move`, `probabilities` and `mistake`. A greedy net or search shows its own
    output; any other player, the probability with which it plays each move."""
    policy, game, scores = player.policy, player.policy.game, player.policy.scores(boards)
    probabilities = player.chances(boards, scores)
    if player.temperature:
        moves = player.moves(boards, np.random.default_rng(seed), scores)
    else:
        moves = np.where(probabilities > 0, game.move_names, game.cells + 1).argmin(axis=1)
        if not policy.traits.shows_values:
            probabilities = display_scores(policy, boards, scores)
    wrong = (np.arange(boards.shape[1]) == moves[:, None]) & ~exact.optimal
    kinds = np.where(wrong.any(axis=1), kinds_of(game, exact, wrong), "").tolist()
    per_move = probabilities[:, game.stacks].sum(axis=2).round(6).tolist()
    for cell, row, kind in zip(moves.tolist(), per_move, kinds, strict=True):
        yield {"move": game.move_names[cell], "probabilities": tuple(row), "mistake": kind or None}


@dataclass(frozen=True)
class Solution:
    """The result of best play by both sides, for the side to move: 1 wins, 0 draws and -1 loses.

    Attributes:
        values: int8 (n,), of each board.
        move_values: int8 (n, cells), after each move; -2 if it is illegal.
        optimal: bool (n, cells), the moves that keep the board's value.
        move_distances: int8 (n, cells), the moves to the end with best play, this one included;
            0 if it is illegal. None unless they were asked for.
    """

    values: NDArray[np.int8]
    move_values: NDArray[np.int8]
    optimal: Mask
    move_distances: NDArray[np.int8] | None = None


def solve_boards(game: Game, boards: Boards, distances: bool) -> Solution:
    oracle(game).require_answers()
    exact = oracle(game).moves(boards, distances)
    move_distances = exact.distances.astype(np.int8) if distances else None
    return Solution(exact.value, exact.values, exact.optimal, move_distances)
