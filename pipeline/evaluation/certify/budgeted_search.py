"""A beam search for a game that beats a player, where the full walk is out of reach."""

import numpy as np
from numpy.typing import NDArray

from pipeline.evaluation.certify.walk import Trail, Walk, line_along
from pipeline.game.boards import (
    Boards,
    completing_moves,
    expand,
    has_line,
    is_finished,
    lengths,
    play,
)
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks
from pipeline.search.oracle import oracle

_RNG_STREAM = 5  # keeps these draws apart from others that use the same seed
_MAX_ATTEMPTS = 10
_CHUNK = 64  # a slow player's first failure should not wait for a whole layer


def search_seat(
    player: PolicyPlayer,
    seat: int,
    target: int,
    budget: int,
    seed: int,
    start: Boards,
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
            for chunk in chunks(len(boards), _CHUNK) if length % 2 == seat else ():
                part = boards[chunk]
                moves[chunk] = possible = player.possible_moves(part)
                queries += len(part)
                progress.update(len(part))
                rows, cells = np.nonzero(possible)
                results = _results(game, play(part[rows], cells))
                if (results < target).any():
                    row, cell = rows[results.argmin()], cells[results.argmin()]
                    line = line_along(trail, chunk.start + int(row), int(cell))
                    rest = _play_out(player, play(part[[row]], cell[None]))[0]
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
    kept: NDArray[np.intp] = rows[np.argsort(is_easy, kind="stable")][:width]
    return kept


def play_until_loss(
    player: PolicyPlayer, line: list[int], seat: int, target: int, start: Boards
) -> list[int] | None:
    """Play whole games against a stochastic player that does not repeat `line`, and return one that
    ends below `target`. The opponent follows the line for as long as the player does."""
    game, seat = player.policy.game, (seat - int(lengths(start)[0])) % 2
    for _ in range(_MAX_ATTEMPTS):
        board, cells = start, list[int]()
        while cells == line[: len(cells)] and not is_finished(game, board)[0]:
            players_turn, cell = len(cells) % 2 == seat, line[len(cells)]
            if players_turn and not (possible := player.possible_moves(board))[0, cell]:
                cell = int(possible.argmax())
            board, cells = play(board, np.array([cell])), [*cells, cell]
        rest, board = _play_out(player, board)
        cells += rest
        result = _results(game, board)[0] * (1 if len(cells) % 2 != seat else -1)
        if result < target:
            return cells
    return None


def _play_out(player: PolicyPlayer, board: Boards) -> tuple[list[int], Boards]:
    """The rest of a game in which a perfect opponent is to move, and its last board."""
    game, cells = player.policy.game, list[int]()
    while not is_finished(game, board)[0]:
        players_turn = len(cells) % 2 == 1
        moves = player.possible_moves(board) if players_turn else oracle(game).moves(board).fastest
        cells.append(int(moves.argmax()))
        board = play(board, np.array(cells[-1:]))
    return cells, board
