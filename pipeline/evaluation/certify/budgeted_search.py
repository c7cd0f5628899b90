"""A beam search for a game that beats a player, where the full walk is out of reach."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.game.boards import (
    Boards,
    completing_moves,
    expand,
    has_line,
    is_finished,
    lengths,
    play,
    play_out,
)
from pipeline.game.player import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks
from pipeline.search.oracle import oracle
from pipeline.search.walk import Trail, Walk, line_along

_RNG_STREAM = 5  # keeps these draws apart from others that use the same seed
_MAX_ATTEMPTS = 10
_CHUNK = 64  # a slow player's first failure should not wait for a whole layer


def search_seat(
    player: PolicyPlayer, seat: int, target: int, budget: int, seed: int, start: Boards
) -> Walk:
    """Like `walk_seat`, through at most `budget` positions that are spread over the lengths.

    The oracle knows a move that gives less than `target` at once. The game is then played out, so
    a line that it gives is real, but need not be the shortest.
    """
    game, rng = player.policy.game, np.random.default_rng([seed, _RNG_STREAM, seat])
    boards, queries = start, 0
    trail: Trail = []
    with bar(budget, "search for a winning game", "position") as progress:
        for length in range(int(lengths(boards)[0]), game.cells):
            moves = game.legal_moves(boards)
            for chunk in chunks(len(boards) if length % 2 == seat else 0, _CHUNK):
                part = boards[chunk]
                moves[chunk] = possible = player.possible_moves(part)
                queries += len(part)
                progress.update(len(part))
                rows, cells = np.nonzero(possible)
                results = _results(game, play(part[rows], cells))
                if (results < target).any():
                    row, cell = rows[results.argmin()], cells[results.argmin()]
                    line = line_along(trail, chunk.start + int(row), int(cell))
                    rest = _play_on(player, play(part[[row]], cell[None]), 1, [])[0]
                    return Walk(seat, line + rest, queries)
            rows, cells = np.nonzero(moves & ~completing_moves(game, boards))
            ply = expand(game, boards, rows, cells, player.policy.traits.symmetric)
            turns_left = max((game.cells - length) // 2, 1)
            kept = _select_beam(game, ply.boards, -(-(budget - queries) // turns_left), rng)
            if not len(kept):
                break
            boards, kept = ply.boards[kept], ply.first[kept]
            trail.append((rows[kept].astype(np.int32), cells[kept].astype(np.int8)))
    return Walk(seat, None, queries)


def _results(game: Game, after: Boards) -> NDArray[np.int64]:
    """(n,): each board's value for the side that has just moved."""
    results, is_open = has_line(game, after, -1) * game.line_result, ~is_finished(game, after)
    results[is_open] = -oracle(game).values(after[is_open])
    return results


def _select_beam(
    game: Game, boards: Boards, width: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Up to `width` random unfinished boards, preferring those where no move completes a line."""
    rows = rng.permutation(np.flatnonzero(~boards.all(axis=1)))
    is_easy = completing_moves(game, boards[rows]).any(axis=1)
    return rows.take(np.argsort(is_easy, kind="stable")[:width])


def play_until_loss(
    player: PolicyPlayer, line: list[int], seat: int, target: int, start: Boards
) -> list[int] | None:
    """Play whole games against a stochastic player that does not repeat `line`, and return one that
    ends below `target`. The opponent follows the line for as long as the player does."""
    game, seat = player.policy.game, (seat - int(lengths(start)[0])) % 2
    for _ in range(_MAX_ATTEMPTS):
        cells, board = _play_on(player, start, seat, line)
        if _results(game, board)[0] * (1 if len(cells) % 2 != seat else -1) < target:
            return cells
    return None


def _play_on(
    player: PolicyPlayer, start: Boards, seat: int, line: list[int]
) -> tuple[list[int], Boards]:
    """A game against a perfect opponent, which keeps to `line` while both can. `seat` is 0 if the
    player is to move."""
    game = player.policy.game

    def choose(board: Boards, cells: list[int]) -> Any:
        planned = line[len(cells) : len(cells) + 1] if cells == line[: len(cells)] else []
        if len(cells) % 2 != seat:
            return planned[0] if planned else oracle(game).moves(board).fastest.argmax()
        (possible,) = player.possible_moves(board)
        return planned[0] if planned and possible[planned[0]] else possible.argmax()

    return play_out(game, start, choose)
