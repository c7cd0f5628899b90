"""The walk: a breadth-first search of every game that any opponent can lead a player into."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import RunError
from pipeline.game.boards import completing_moves, deduplicate, empty_board, expand
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.runtime.resources import memory_limit
from pipeline.search.oracle import oracle

Trail = list[tuple[NDArray[np.int32], NDArray[np.int8]]]  # per length: each position's parent, move

_CHUNK = 1 << 14
_SURE_TO_FIT = 1 << 20  # positions of one length


@dataclass(frozen=True)
class Walk:
    line: list[int] | None  # a game that ends below the target, as cells from 0
    queries: int  # positions in which the player was asked to move
    is_complete: bool = True  # else it stopped at its limit


def value_by_seat(game: Game) -> list[tuple[int, int]]:
    """Each seat with the game's value for it. A lost seat is left out: no result is below that."""
    value = oracle(game).game_value
    return [(seat, target) for seat, target in enumerate((value, -value)) if target >= 0]


def walk_seat(
    player: PolicyPlayer, seat: int, target: int, longest: int, max_queries: int | None = None
) -> Walk:
    """Search, breadth first, for a game of at most `longest` moves that gives less than `target`.

    `seat` is 0 for the first mover. `target` is 1 if the player must win and 0 if it may draw.
    """
    game, symmetric = player.policy.game, player.policy.traits.symmetric
    boards, queries = empty_board(game), 0
    trail: Trail = []
    for length in range(longest):
        players_turn = length % 2 == seat
        if players_turn and max_queries is not None and queries + len(boards) > max_queries:
            return Walk(None, queries, is_complete=False)
        pieces, held = [], 0  # per chunk: its distinct children, with a parent and a move for each
        for chunk in chunks(len(boards), _CHUNK, f"certify, length {length}", "position"):
            part = boards[chunk]
            moves = player.possible_moves(part) if players_turn else game.legal_moves(part)
            queries += len(part) * players_turn
            ends = completing_moves(game, part)
            failures = moves & ends & (game.winner(length % 2) != seat)
            if target == 1 and length == game.cells - 1:
                failures = failures | (moves & ~ends)
            if failures.any():
                row, cell = np.argwhere(failures)[0].tolist()
                return Walk(line_along(trail, chunk.start + row, cell), queries)
            rows, cells = np.nonzero(moves & ~ends)
            children, first, _ = expand(game, part, rows, cells, symmetric)
            parents = (chunk.start + rows[first]).astype(np.int32)
            pieces.append((children, parents, cells[first].astype(np.int8)))
            if (held := held + len(children)) > _SURE_TO_FIT:
                _require_room(game, held, length)
        if not pieces:
            break
        children, parents, played = map(np.concatenate, zip(*pieces, strict=True))
        boards, first, _ = deduplicate(game, children, symmetric)
        trail.append((parents[first], played[first]))
    return Walk(None, queries)


def _require_room(game: Game, positions: int, length: int) -> None:
    if positions * game.cells > memory_limit():  # merging them takes over twice that
        raise RunError(
            f"The walk outgrew the memory here after {length + 1} moves, with over {positions:,} "
            "positions. Use a smaller board or, where it applies, a smaller --budget."
        )


def line_along(trail: Trail, row: int, cell: int) -> list[int]:
    """Follow parent pointers back from a move, and return the whole line from the empty board."""
    backwards = [cell]
    for parents, moves in reversed(trail):
        backwards.append(int(moves[row]))
        row = parents[row]
    return backwards[::-1]
