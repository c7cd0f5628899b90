"""The exact value of every move on users' boards, for `ttt analyze`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pipeline.evaluation.mistakes import kinds_of
from pipeline.game.boards import Boards
from pipeline.game.notation import Board
from pipeline.game.policy import PolicyPlayer, display_scores
from pipeline.game.rules import Game
from pipeline.reading.legality import positions_of
from pipeline.search.oracle import oracle
from pipeline.search.tables.solver import ExactMoves


@dataclass(frozen=True, slots=True)
class MoveValue:
    cell: int  # from 1; under gravity, the column
    value: int  # for the side that makes the move: 1, 0 or -1
    distance: int  # moves to the end with best play, this one included


@dataclass(frozen=True, slots=True)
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
        probabilities = self.probabilities and list(self.probabilities)
        choice = {"move": self.move, "probabilities": probabilities, "mistake": self.mistake}
        return {
            "board": self.board,
            "to_move": self.to_move,
            "result": self.result,
            "value": self.value,
            "optimal": list(self.optimal),
            "fastest": list(self.fastest),
            "moves": [
                {"cell": m.cell, "value": m.value, "distance": m.distance} for m in self.moves
            ],
        } | (choice if with_move else {})


def analyze_boards(
    game: Game, boards: Sequence[Board], player: PolicyPlayer | None = None, seed: int = 0
) -> list[Analysis]:
    """A greedy `player`'s ties go to the lowest move, so that the output is reproducible."""
    found = {board: Analysis(board.text, None, board.result) for board in boards if board.result}
    unfinished = list(dict.fromkeys(board for board in boards if not board.result))
    if unfinished:
        positions = positions_of(game, unfinished)
        exact = oracle(game).moves(positions)
        rows = (exact.values.tolist(), exact.distances.tolist(), exact.fastest.tolist())
        names, by_name = game.move_names, game.stacks.ravel().tolist()
        for board, values, distances, fastest in zip(unfinished, *rows, strict=True):
            best, legal = max(values), [cell for cell in by_name if distances[cell]]
            found[board] = Analysis(
                board.text,
                board.to_move,
                None,
                best,
                tuple(names[cell] for cell in legal if values[cell] == best),
                tuple(names[cell] for cell in legal if fastest[cell]),
                tuple(MoveValue(names[cell], values[cell], distances[cell]) for cell in legal),
            )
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
