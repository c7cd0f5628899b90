"""Batches of boards: `int8` arrays (n, cells), +1 the side to move, -1 the opponent, 0 empty."""

from collections.abc import Callable, Iterator
from functools import cache
from math import comb
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.errors import InputError, require
from pipeline.game.rules import Game
from pipeline.game.symmetries import refined
from pipeline.runtime.progress import chunks

Boards = NDArray[np.int8]
Mask = NDArray[np.bool_]

_CHUNK = 1 << 16
_SUMS_AT_ONCE = 1 << 20
_EXACT_IN_FLOATS = 33  # cells: 3 to this power is below 2 to the 53rd


def empty_board(game: Game) -> Boards:
    """A batch of one empty board."""
    return np.zeros((1, game.cells), dtype=np.int8)


def checked_positions(game: Game, given: Any) -> Boards:
    """Convert an array, tensor or nested list to boards, refusing rows that are not positions."""
    form = (
        f"Give numbers of shape (n, {game.cells}): +1 for the side to move, -1 for its opponent "
        "and 0 for empty."
    )
    try:
        numbers = as_array(given)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"These boards do not form an array. {form}") from None
    require(numbers.dtype.kind not in "SU", f"These boards are text, which `analyze` reads. {form}")
    require(
        numbers.dtype.kind in "iuf" or all(isinstance(n, Real) for n in numbers.flat),
        f"These boards are not numbers. {form}",
    )
    require(numbers.shape[1:] == (game.cells,), f"These boards have shape {numbers.shape}. {form}")

    def refuse(rows: Any, problem: str) -> None:
        if rows.any():
            row = int(rows.argmax())
            raise InputError(f"Board {row}, {numbers[row].tolist()}, {problem}")

    refuse(~np.isin(numbers, (-1, 0, 1)).all(axis=1), f"has another number in a cell. {form}")
    boards = numbers.astype(np.int8)
    refuse(
        ~np.isin(boards.sum(axis=1), (-1, 0)),
        "is impossible: the side to move, +1, has as many marks as its opponent or one fewer. "
        "Check the signs.",
    )
    refuse(
        ((boards != 0) & ~game.supported(boards)).any(axis=1),
        "has a floating stone. Give the rows from the top down.",
    )
    refuse(is_finished(game, boards), "is finished. Give boards with a move to make.")
    return boards


def as_array(values: Any) -> NDArray[Any]:
    """`np.asarray` that also takes a tensor on any device, with or without a gradient."""
    return np.asarray(values.detach().cpu().float() if hasattr(values, "detach") else values)


def example_boards(game: Game) -> Boards:
    """A few boards of every length, for dry runs of a net. Net files depend on their staying fixed.

    There are more of them than cells, so that a transposed answer has another shape.
    """
    boards = np.zeros((game.cells + 2, game.cells), dtype=np.int8)
    in_turn = game.stacks.T  # (depth, moves), so that every mark has one beneath it
    for row, board in enumerate(boards):
        cells = np.roll(in_turn, -row, axis=1).ravel()[: row % game.cells]
        board[cells[::-1] if game.gravity else cells] = np.resize([-1, 1], len(cells))
    return boards


def example_positions(game: Game) -> Boards:
    """The example boards that are not finished."""
    boards = example_boards(game)
    return boards[~is_finished(game, boards)]


def random_positions(game: Game, games: int) -> Boards:
    """The distinct positions of some random games, shuffled, and always the same ones.

    Nobody completes a line while there is another move, so that late positions are among them.
    """
    rng, boards, seen = np.random.default_rng(0), empty_board(game).repeat(games, axis=0), []
    while len(boards):
        seen.append(boards[first_of_each(board_keys(boards))])
        preference = 2 + rng.random(boards.shape) - completing_moves(game, boards)
        boards = play(boards, (preference * game.legal_moves(boards)).argmax(axis=1))
        boards = boards[~is_finished(game, boards)]
    return rng.permutation(np.concatenate(seen))


def lengths(boards: Boards) -> NDArray[np.int64]:
    """(n,): the game length of each board, which is its number of marks."""
    return np.asarray(np.count_nonzero(boards, axis=1), dtype=np.int64)


def play(boards: Boards, moves: NDArray[np.integer[Any]]) -> Boards:
    """The boards after one move each, seen by the side that moves next."""
    after = -boards
    after[np.arange(len(boards)), moves] = -1
    return after


def has_line(game: Game, boards: Boards, side: int) -> Mask:
    """(n,): whether `side`, +1 or -1, holds a whole line."""
    return np.concatenate([part.any(axis=0) for part in _lines_lacking(game, boards, side, 0)])


def is_finished(game: Game, boards: Boards) -> Mask:
    finished: Mask = has_line(game, boards, 1) | has_line(game, boards, -1) | boards.all(axis=1)
    return finished


def completing_moves(game: Game, boards: Boards, side: int = 1) -> Mask:
    """(n, cells): the playable cells that would complete a line for `side`."""
    parts = (part.T.astype(np.float32) for part in _lines_lacking(game, boards, side, 1))
    return np.concatenate([part @ game.incidence > 0 for part in parts]) & game.legal_moves(boards)


def has_threat(game: Game, boards: Boards) -> Mask:
    """(n,): whether either side is one mark short of a line that it can still complete."""
    parts = zip(*(_lines_lacking(game, boards, side, 1) for side in (1, -1)), strict=True)
    return np.concatenate([(mine | theirs).any(axis=0) for mine, theirs in parts])


def _lines_lacking(game: Game, boards: Boards, side: int, marks: int) -> Iterator[Mask]:
    """(lines, some of the n): the lines that count for `side` and lack that many marks, 0 or 1."""
    wanted = side * (game.incidence.sum(axis=1, keepdims=True) - marks)
    step = _SUMS_AT_ONCE // len(wanted)
    for start in range(0, max(len(boards), 1), step):
        part = boards[start : start + step].astype(np.float32).T
        found = game.incidence @ part == wanted
        if game.has_sides:
            is_x = (np.ones(game.cells, np.float32) @ part == 0) == (side > 0)
            found &= (is_x & (game.owners >= 0)[:, None]) | (~is_x & (game.owners <= 0)[:, None])
        yield found


def board_keys(boards: Boards) -> NDArray[np.int64]:
    """(n,): one number per board."""
    return _least_keys(boards, np.arange(boards.shape[1])[None])


def class_keys(game: Game, boards: Boards) -> NDArray[np.int64]:
    """(n,): one number per board, the same for all boards of a symmetry class."""
    return _least_keys(boards, game.symmetries)


def position_keys(game: Game, boards: Boards, symmetric: bool) -> NDArray[np.int64]:
    """(n,): one number per board or per class. Unlike the keys above, they are no hashes on any
    game that can be solved or searched, so a proof may rest on them."""
    if not fits_a_bitboard(game):
        return class_keys(game, boards) if symmetric else board_keys(boards)
    powers = cell_bits(game)[game.symmetries[: None if symmetric else 1]]
    keys = np.empty(len(boards), dtype=np.int64)
    for part in chunks(len(boards), _CHUNK):  # the mover's stones, plus all stones
        keys[part] = (powers @ np.array([0, 2, 1])[boards[part]].T).min(axis=0)
    return keys


def fits_a_bitboard(game: Game) -> bool:
    """Whether it has gravity, and its columns take under 64 bits with a spare one each."""
    return game.gravity and (game.rows + 1) * game.columns < 64


def cell_bits(game: Game) -> NDArray[np.int64]:
    """(cells,): each cell's bit in a bitboard, column by column and from the bottom up."""
    row, column = np.divmod(np.arange(game.cells, dtype=np.int64), game.columns)
    return np.asarray(1 << column * (game.rows + 1) + game.rows - 1 - row)


def line_class_keys(game: Game, boards: Boards) -> NDArray[np.int64]:
    """(n,): one number per board, shared by its images under `Game.line_group` alone."""
    return _least_keys(boards, game.line_group[0])


def split_keys(game: Game, boards: Boards) -> NDArray[np.int64]:
    """(n,): shared by a board's images under every symmetry of the lines, listed or not."""
    if game.line_group[1]:
        return line_class_keys(game, boards)
    keys = np.empty(len(boards), dtype=np.int64)
    for part in chunks(len(boards), _SUMS_AT_ONCE // (len(game.lines) + game.cells)):
        keys[part] = refined(boards[part], game.incidence, game.owners, 4).sum(axis=1)
    return keys


def live_keys(game: Game, boards: Boards) -> NDArray[np.int64]:
    """(n,): equal only for boards with the same empty cells and the same sides in each line.
    Their game trees are the same. If the key would exceed 63 bits, each board gets its own."""
    if game.cells + 2 * len(game.lines) > 63:
        return np.arange(len(boards))
    held = [(boards == side).astype(np.float32) @ game.incidence.T > 0 for side in (1, -1)]
    bits = np.concatenate([boards == 0, *held], axis=1)
    return np.asarray(bits @ (1 << np.arange(bits.shape[1])))


def _least_keys(boards: Boards, orders: NDArray[np.int64]) -> NDArray[np.int64]:
    # Base 3 is exact up to 40 cells. Beyond, it wraps around and serves as a 64-bit hash.
    powers: NDArray[Any] = np.int64(3) ** np.argsort(orders, axis=1).T
    if boards.shape[1] <= _EXACT_IN_FLOATS:  # float matrix products are many times faster
        powers = powers.astype(np.float64)
    keys = np.empty(len(boards), dtype=np.int64)
    for part in chunks(len(boards), 8 * _CHUNK // max(len(orders), 8)):
        keys[part] = (powers.T @ boards[part].astype(powers.dtype).T).min(axis=0)
    return keys


def first_of_each(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """The index of each key's first appearance, in order of appearance."""
    return np.sort(np.unique(keys, return_index=True)[1])


class Ply(NamedTuple):
    """The distinct positions after some moves, as `np.unique` would give them."""

    boards: Boards
    first: NDArray[np.intp]  # per position, the first move that leads to it
    inverse: NDArray[np.intp]  # per move, the position that it leads to


def expand(
    game: Game, boards: Boards, rows: NDArray[Any], cells: NDArray[Any], symmetric: bool
) -> Ply:
    """Play each of `cells` on its row's board, and merge the transpositions. With `symmetric`, a
    board also stands for its rotations and reflections."""
    boards = play(boards[rows], cells)
    keys = position_keys(game, boards, symmetric)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return Ply(boards[first], first, inverse)


def per_cell(game: Game, scores: NDArray[Any]) -> NDArray[Any]:
    """(n, cells), also from a score per column, which then goes to each of its cells."""
    return scores if scores.shape[1] == game.cells else scores[:, np.array(game.move_names) - 1]


def symmetric_copies(game: Game, rows: NDArray[Any]) -> NDArray[Any]:
    """(n * symmetries, cells): each row under every symmetry, repeats included."""
    return rows[:, game.symmetries].reshape(-1, game.cells)


def expand_classes(game: Game, classes: Boards) -> tuple[Boards, NDArray[np.intp]]:
    """Every position of these classes once, and which row of `symmetric_copies` each one is."""
    boards = symmetric_copies(game, classes)
    rows = first_of_each(board_keys(boards))
    return boards[rows], rows


@cache
def fillings(stacks: int, depth: int, marks: int) -> int:
    """The ways to distribute `marks` among `stacks` stacks that hold at most `depth` each."""
    if stacks == 0:
        return int(marks == 0)
    return sum(fillings(stacks - 1, depth, marks - n) for n in range(min(depth, marks) + 1))


def board_count(game: Game, length: int) -> int:
    """Boards with the right number of marks for each side, whether play can reach them or not."""
    return fillings(*game.stacks.shape, length) * comb(length, length // 2)


def play_out(
    game: Game, board: Boards, choose: Callable[[Boards, list[int]], Any]
) -> tuple[list[int], Boards]:
    """The cells and the last board of one game. `choose` is given the board and the cells so far,
    and gives a cell, or None to stop."""
    cells: list[int] = []
    while not is_finished(game, board)[0] and (cell := choose(board, cells)) is not None:
        cells.append(int(cell))
        board = play(board, np.array(cells[-1:]))
    return cells, board
