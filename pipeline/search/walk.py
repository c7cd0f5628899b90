"""The walk: a breadth-first search of every game that any opponent can lead a player into."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import RunError, require
from pipeline.game.boards import (
    Boards,
    Mask,
    completing_moves,
    empty_board,
    lengths,
    play,
    position_keys,
)
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Scores, margins
from pipeline.game.rules import Game
from pipeline.runtime.process import memory_limit
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle

Trail = list[tuple[NDArray[np.int32], NDArray[np.int8]]]  # per length: each position's parent, move

MOST_WITHOUT_TABLE = 40_000_000  # positions that a walk holds, which take under 4 GB

_CHUNK = 1 << 14
_SURE_TO_FIT = 1 << 20  # positions of one length


@dataclass
class Walk:
    """A walk's result, or how far it has come."""

    seat: int = 0  # the player's, in `line`
    line: list[int] | None = None  # a game that ends below the target, as cells from 0
    queries: int = 0  # positions in which the player was asked to move
    has_ended: bool = False  # it followed every game to its end, and none failed
    is_search: bool = False  # it followed only some replies
    is_resumed: bool = False
    margin: float = inf  # the least by which a net's move outscored one that gives another game
    trail: Trail = field(default_factory=list)

    @property
    def is_exhaustive(self) -> bool:
        """It tried every reply, up to its end or to its line."""
        return self.has_ended or bool(self.line and not self.is_search)


def value_by_seat(game: Game, start: Boards | None = None) -> list[tuple[int, int]]:
    """Each seat with the game's value for it. A lost seat is left out: no result is below that.

    From a position, the one seat is that of the side to move.
    """
    if start is not None:
        value = int(oracle(game).values(start)[0])
        require(
            value >= 0,
            "The side to move loses from that position whatever it plays, so there is nothing to "
            "prove. Start from one that it wins or draws.",
        )
        return [(int(lengths(start)[0]) % 2, value)]
    value = oracle(game).game_value
    return [(seat, target) for seat, target in enumerate((value, -value)) if target >= 0]


def walk_seat(
    player: PolicyPlayer,
    seat: int,
    target: int,
    longest: int | None = None,
    max_queries: int | None = None,
    start: Boards | None = None,
    so_far: Walk | None = None,
    on_length: Callable[[Walk], None] = lambda walk: None,
) -> Walk:
    """Search, breadth first, for a game of at most `longest` marks that gives less than `target`.

    `seat` is 0 for the first mover. `target` is 1 if the player must win and 0 if it may draw. It
    goes on from `so_far`, which is what `on_length` was given after some length.
    """
    game, walk = player.policy.game, so_far or Walk(seat)
    boards = empty_board(game) if start is None else start
    for step in walk.trail:
        boards = advance(boards, *step)
    for length in range(int(lengths(boards[:1])[0]), game.cells if longest is None else longest):
        players_turn = length % 2 == seat
        if players_turn and max_queries is not None and walk.queries + len(boards) > max_queries:
            return replace(walk, trail=[])
        # Per chunk: its distinct children's keys, parents and moves.
        pieces, held = list[tuple[NDArray[Any], ...]](), 0
        for chunk in chunks(len(boards), _CHUNK, f"certify, length {length}", "position"):
            part = boards[chunk]
            ends = completing_moves(game, part)
            moves = _ask(player, part, ends, walk) if players_turn else game.legal_moves(part)
            failures = moves & ends & (game.winner(length % 2) != seat)
            if target == 1 and length == game.cells - 1:
                failures = failures | (moves & ~ends)
            if failures.any():
                row, cell = np.argwhere(failures)[0].tolist()
                line = line_along(walk.trail, chunk.start + row, cell)
                return replace(walk, line=line, trail=[])
            rows, cells = np.nonzero(moves & ~ends)
            keys = position_keys(game, play(part[rows], cells), player.policy.traits.symmetric)
            keys, first = np.unique(keys, return_index=True)
            parents = (chunk.start + rows[first]).astype(np.int32)
            pieces.append((keys, parents, cells[first].astype(np.int8)))
            if (held := held + len(keys)) > _SURE_TO_FIT:
                _require_room(game, held, length, walk.trail)
        if not held:
            break
        walk.trail.append(_merged(pieces))
        boards = advance(boards, *walk.trail[-1])
        on_length(walk)
    return replace(walk, has_ended=True, trail=[])


def _ask(player: PolicyPlayer, boards: Boards, ends: Mask, walk: Walk) -> Mask:
    """The player's possible moves. The walk's counts follow."""
    walk.queries += len(boards)
    if player.temperature or not player.policy.traits.parameters:
        return player.possible_moves(boards)
    scores = player.policy.scores(boards)
    moves = player.possible_moves(boards, scores)
    smallest = top_margins(player.policy.game, boards, scores, ends).min()
    walk.margin = min(walk.margin, float(smallest))
    return moves


def top_margins(game: Game, boards: Boards, scores: Scores, ends: Mask) -> Scores:
    """(n,): how far the top move's score is above that of any move which gives another game."""
    top = np.where(game.legal_moves(boards), scores, -np.inf).argmax(axis=1)
    return margins(game, boards, scores, equivalent_moves(game, boards, top, ends))


def equivalent_moves(game: Game, boards: Boards, cells: NDArray[Any], ends: Mask) -> Mask:
    """(n, cells): each board's move with its images, where the board is symmetric; or, if it is one
    of the moves that `ends` the game, all of those."""
    chosen = np.arange(game.cells) == cells[:, None]
    same: Mask = ends & (ends & chosen).any(axis=1, keepdims=True)
    for order in game.symmetries:
        same |= chosen[:, order] & (boards[:, order] == boards).all(axis=1, keepdims=True)
    return same


def _merged(pieces: list[tuple[NDArray[Any], ...]]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The parent and the move of each distinct position. It empties `pieces`, to save memory."""
    keys, parents, cells = map(np.concatenate, zip(*pieces, strict=True))
    pieces.clear()
    first = np.unique(keys, return_index=True)[1]
    return parents[first], cells[first]


def advance(boards: Boards, parents: NDArray[np.int32], cells: NDArray[np.int8]) -> Boards:
    children = np.empty((len(parents), boards.shape[1]), dtype=np.int8)
    for rows in chunks(len(parents), _CHUNK):
        children[rows] = play(boards[parents[rows]], cells[rows])
    return children


def _require_room(game: Game, positions: int, length: int, trail: Trail) -> None:
    total = positions + sum(len(parents) for parents, _ in trail)
    if total > MOST_WITHOUT_TABLE and not oracle(game).table_in_memory:
        raise RunError(
            f"The walk stopped at its limit of {MOST_WITHOUT_TABLE:,} positions, after "
            f"{length + 1} moves, with neither a proof nor a lost game. A player that wins slowly "
            "or ties its moves has a huge walk. Certify it from a later position, with --start."
        )
    if positions * game.cells > memory_limit():
        raise RunError(
            f"The walk outgrew the memory here after {length + 1} moves, with over {positions:,} "
            "positions. Use a smaller board or, where it applies, a smaller --budget."
        )


def line_along(trail: Trail, row: int, cell: int) -> list[int]:
    """Follow parent pointers back from a move, and return the whole line from the walk's start."""
    backwards = [cell]
    for parents, moves in reversed(trail):
        backwards.append(int(moves[row]))
        row = parents[row]
    return backwards[::-1]
