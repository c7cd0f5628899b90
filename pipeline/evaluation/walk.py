"""Follow a player through every game that any opponent can lead it into."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import (
    Boards,
    board_keys,
    class_keys,
    empty_board,
    play,
    winning_moves,
)
from pipeline.game.policy import PolicyPlayer
from pipeline.progress import bar

_CHUNK = 1 << 14


@dataclass(frozen=True)
class Walk:
    line: list[int] | None  # a shortest game that ends below the target, in cells from 1
    asked: int  # positions in which the player was asked to move


@dataclass(frozen=True)
class _Layer:
    """The distinct open positions of one game length, and one way of reaching each."""

    boards: Boards
    parents: NDArray[np.int32]
    moves: NDArray[np.int8]


def walk_seat(player: PolicyPlayer, seat: int, target: int, longest: int) -> Walk:
    """Search, breadth first, for a game of at most `longest` moves that gives less than `target`.

    `seat` is 0 for the first mover. `target` is 1 if the player must win and 0 if it may draw.
    """
    game = player.policy.game
    boards, asked = empty_board(game), 0
    trail: list[tuple[NDArray[np.int32], NDArray[np.int8]]] = []
    for length in range(longest):
        players_turn = length % 2 == seat
        pieces = []
        with bar(len(boards), f"certify, length {length}", "position") as progress:
            for start in range(0, len(boards), _CHUNK):
                part = boards[start : start + _CHUNK]
                moves = player.possible_moves(part) if players_turn else part == 0
                asked += len(part) * players_turn
                wins = winning_moves(game, part)
                failures = np.zeros_like(wins) if players_turn else wins
                if target == 1 and length == game.cells - 1:
                    failures = failures | (moves & ~wins)
                if failures.any():
                    row, cell = np.argwhere(failures)[0].tolist()
                    return Walk(_line(trail, start + row, cell), asked)
                rows, cells = np.nonzero(moves & ~wins)
                parents, played = (start + rows).astype(np.int32), cells.astype(np.int8)
                pieces.append(_distinct(player, [_Layer(play(part[rows], cells), parents, played)]))
                progress.update(len(part))
        if not pieces:
            break
        layer = _distinct(player, pieces)
        boards = layer.boards
        trail.append((layer.parents, layer.moves))
    return Walk(None, asked)


def _distinct(player: PolicyPlayer, pieces: list[_Layer]) -> _Layer:
    boards = np.concatenate([piece.boards for piece in pieces])
    symmetric = player.policy.traits.symmetric
    keys = class_keys(player.policy.game, boards) if symmetric else board_keys(boards)
    first = np.unique(keys, return_index=True)[1]
    parents = np.concatenate([piece.parents for piece in pieces])
    moves = np.concatenate([piece.moves for piece in pieces])
    return _Layer(boards[first], parents[first], moves[first])


def _line(
    trail: list[tuple[NDArray[np.int32], NDArray[np.int8]]], row: int, cell: int
) -> list[int]:
    backwards = [cell + 1]
    for parents, moves in reversed(trail):
        backwards.append(int(moves[row]) + 1)
        row = parents[row]
    return backwards[::-1]
