"""The exact verdict on people's boards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.game.boards import Boards
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.reading.legality import Board
from pipeline.search.solver import solve


@dataclass(frozen=True, slots=True)
class MoveValue:
    cell: int  # from 1
    value: int  # for the side that makes the move: 1, 0 or -1
    distance: int  # moves to the end with best play, this one included


@dataclass(frozen=True, slots=True)
class Analysis:
    board: str
    to_move: str | None
    result: str | None
    value: int | None = None
    optimal: tuple[int, ...] = ()
    fastest: tuple[int, ...] = ()
    moves: tuple[MoveValue, ...] = ()
    move: int | None = None  # the player's choice, if one was asked

    def as_json(self, with_move: bool = False) -> dict[str, Any]:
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
        } | ({"move": self.move} if with_move else {})


def positions_of(game: Game, boards: Sequence[Board]) -> Boards:
    """Unfinished boards as one batch, each from its mover's side."""
    codes = np.frombuffer("".join(board.text for board in boards).encode(), dtype=np.uint8)
    movers = np.frombuffer("".join(board.to_move or "" for board in boards).encode(), np.uint8)
    cells = codes.reshape(-1, game.cells)
    return np.where(cells == ord("."), 0, np.where(cells == movers[:, None], 1, -1)).astype(np.int8)


def analyze_boards(
    game: Game, boards: Sequence[Board], player: PolicyPlayer | None = None, seed: int = 0
) -> list[Analysis]:
    """Of a greedy player's tied moves the lowest cell is given, so that answers repeat."""
    found = {board: Analysis(board.text, None, board.result) for board in boards if board.result}
    unfinished = list(dict.fromkeys(board for board in boards if not board.result))
    if unfinished:
        positions = positions_of(game, unfinished)
        exact = solve(game).moves(positions)
        chosen: list[int | None] = [None] * len(unfinished)
        if player and player.temperature:
            chosen = (player.moves(positions, np.random.default_rng(seed)) + 1).tolist()
        elif player:
            chosen = (player.possible_moves(positions).argmax(axis=1) + 1).tolist()
        rows = (exact.values.tolist(), exact.distances.tolist(), exact.fastest.tolist(), chosen)
        for board, values, distances, fastest, move in zip(unfinished, *rows, strict=True):
            best, empty = max(values), [c for c, mark in enumerate(board.text) if mark == "."]
            found[board] = Analysis(
                board.text,
                board.to_move,
                None,
                best,
                tuple(cell + 1 for cell in empty if values[cell] == best),
                tuple(cell + 1 for cell in empty if fastest[cell]),
                tuple(MoveValue(cell + 1, values[cell], distances[cell]) for cell in empty),
                move,
            )
    return [found[board] for board in boards]


def analysis_text(game: Game, analysis: Analysis) -> str:
    """The board with W, D or L and the distance in each empty cell, and the verdict beside it."""
    cells = list(analysis.board)
    for move in analysis.moves:
        cells[move.cell - 1] = f"{'LDW'[move.value + 1]}{move.distance}"
    width = max(map(len, cells)) + 1
    starts = range(0, game.cells, game.columns)
    grid = ["".join(c.rjust(width) for c in cells[s : s + game.columns]) for s in starts]
    if analysis.value is None:
        ending = "a draw" if analysis.result == "draw" else f"{analysis.result} has won"
        return "\n".join([f"{analysis.board}  finished; {ending}", *grid])
    outlook = ("loses", "draws", "wins")[analysis.value + 1]
    lines = [f"{analysis.board}  {analysis.to_move} to move, and {outlook} with best play", *grid]
    lines += [f"{n}: {' '.join(map(str, getattr(analysis, n)))}" for n in ("optimal", "fastest")]
    if analysis.move:
        remark = "optimal" if analysis.move in analysis.optimal else "a mistake"
        lines.append(f"player: {analysis.move}, {remark}")
    return "\n".join(lines)
