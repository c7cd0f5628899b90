"""Follow a player through every game that any opponent can lead it into."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import RunError
from pipeline.game.boards import (
    Boards,
    board_keys,
    class_keys,
    completing_moves,
    empty_board,
    play,
)
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar
from pipeline.runtime.resources import memory_limit
from pipeline.search.oracle import game_value

Trail = list[tuple[NDArray[np.int32], NDArray[np.int8]]]  # per length: each position's parent, move

_CHUNK = 1 << 14
_SURE_TO_FIT = 1 << 20  # positions of one length


@dataclass(frozen=True)
class Walk:
    line: list[int] | None  # a game that ends below the target, as cells from 0
    asked: int  # positions in which the player was asked to move
    is_whole: bool = True  # else it stopped at its limit


@dataclass(frozen=True)
class _Layer:
    """The distinct open positions of one game length, and one way of reaching each."""

    boards: Boards
    parents: NDArray[np.int32]
    moves: NDArray[np.int8]


def value_by_seat(game: Game) -> list[tuple[int, int]]:
    """Each seat with the game's value for it. A lost seat is left out: no result is below that."""
    value = game_value(game)
    return [(seat, owed) for seat, owed in enumerate((value, -value)) if owed >= 0]


def walk_seat(
    player: PolicyPlayer, seat: int, target: int, longest: int, most_asked: int | None = None
) -> Walk:
    """Search, breadth first, for a game of at most `longest` moves that gives less than `target`.

    `seat` is 0 for the first mover. `target` is 1 if the player must win and 0 if it may draw.
    """
    game = player.policy.game
    boards, asked = empty_board(game), 0
    trail: Trail = []
    for length in range(longest):
        players_turn = length % 2 == seat
        if players_turn and most_asked is not None and asked + len(boards) > most_asked:
            return Walk(None, asked, is_whole=False)
        pieces, held = [], 0
        with bar(len(boards), f"certify, length {length}", "position") as progress:
            for start in range(0, len(boards), _CHUNK):
                part = boards[start : start + _CHUNK]
                moves = player.possible_moves(part) if players_turn else game.legal_moves(part)
                asked += len(part) * players_turn
                ends = completing_moves(game, part)
                failures = moves & ends & (game.winner(length % 2) != seat)
                if target == 1 and length == game.cells - 1:
                    failures = failures | (moves & ~ends)
                if failures.any():
                    row, cell = np.argwhere(failures)[0].tolist()
                    return Walk(line_along(trail, start + row, cell), asked)
                rows, cells = np.nonzero(moves & ~ends)
                parents, played = (start + rows).astype(np.int32), cells.astype(np.int8)
                pieces.append(_distinct(player, [_Layer(play(part[rows], cells), parents, played)]))
                progress.update(len(part))
                held += len(pieces[-1].boards)
                if held > _SURE_TO_FIT:
                    _require_room(game, held, length)
        if not pieces:
            break
        layer = _distinct(player, pieces)
        boards = layer.boards
        trail.append((layer.parents, layer.moves))
    return Walk(None, asked)


def _require_room(game: Game, positions: int, length: int) -> None:
    if positions * game.cells > memory_limit():  # merging them takes over twice that
        raise RunError(
            f"The walk outgrew the memory here after {length + 1} moves, with over {positions:,} "
            "positions. Use a smaller board or, where it applies, a smaller --budget."
        )


def keys_for(player: PolicyPlayer, boards: Boards) -> NDArray[np.int64]:
    """(n,): equal for the boards that this player is known to play alike."""
    symmetric = player.policy.traits.symmetric
    return class_keys(player.policy.game, boards) if symmetric else board_keys(boards)


def _distinct(player: PolicyPlayer, pieces: list[_Layer]) -> _Layer:
    boards = np.concatenate([piece.boards for piece in pieces])
    first = np.unique(keys_for(player, boards), return_index=True)[1]
    parents = np.concatenate([piece.parents for piece in pieces])
    moves = np.concatenate([piece.moves for piece in pieces])
    return _Layer(boards[first], parents[first], moves[first])


def line_along(trail: Trail, row: int, cell: int) -> list[int]:
    backwards = [cell]
    for parents, moves in reversed(trail):
        backwards.append(int(moves[row]))
        row = parents[row]
    return backwards[::-1]
