"""The compiled alpha-beta search for games under gravity, after Pascal Pons's tutorial.

A bitboard has a bit per cell, column by column from the bottom, and a spare bit above each column.
Scores follow Pons: 0 for a draw, else plus or minus half of the table solver's score, rounded up.
Nothing is lost, since the side to move gives the parity.
"""

from typing import Any, NamedTuple

import numpy as np

from pipeline.search.kernels import Array, count_ones, is_set, kernel, prefetch

# Unsigned throughout: numba turns a mix of signed and unsigned 64-bit integers into floats.
_u = np.uint64
_NONE, _ONE = _u(0), _u(1)
_HASH_FACTOR = _u(0x9E3779B97F4A7C15)  # odd, so that no two positions share a hash
_BIAS = 64  # a bound is stored in 7 bits
_MIN_EMPTY_FOR_ETC = 12  # with fewer, enhanced transposition cutoffs cost more than they save


class Shape(NamedTuple):
    run: tuple[int, ...]  # of length k; as a type, it lets numba unroll the loops over a line
    stride: Any  # bits per column
    cells: int
    board: Any
    bottom: Any
    even_left: Any  # the bits, spare ones too, from which an even number of cells is left
    columns: Array  # each one's mask, the middle first
    misere: bool


@kernel
def _threats(stones: Any, run: tuple[int, ...], stride: Any) -> Any:
    """The bits that would complete a line of these stones, whether they are free or not."""
    found = ~_NONE
    for i in range(1, len(run)):
        found &= stones << _u(i)
    for step in (stride, stride - _ONE, stride + _ONE):
        for before in range(len(run)):
            line = ~_NONE
            for i in range(1, len(run)):
                line &= stones << _u(i) * step if i <= before else stones >> _u(i - before) * step
            found |= line
    return found


@kernel
def _hash(mine: Any, stones: Any) -> Any:
    return (mine + stones) * _HASH_FACTOR


@kernel
def _bounds(entry: Any, hashed: Any, bits: Any) -> tuple[Any, Any]:
    """Unpack a transposition-table entry: the hash bits not in its index, and two bounds.

    It is one word, so threads can share the table without locks.
    """
    if (entry ^ (hashed << bits)) >> bits or not entry:
        return -_BIAS + 1, _BIAS - 1
    return np.int64(entry >> _u(7) & _u(127)) - _BIAS, np.int64(entry & _u(127)) - _BIAS


@kernel
def _mirrored(key: Any, stride: Any, columns: int) -> Any:
    image = _NONE
    for _ in range(columns):
        image, key = image << stride | key & ((_ONE << stride) - _ONE), key >> stride
    return image


@kernel
def solve_positions(
    shape: Shape,
    positions: Array,
    windows: Array,
    is_exact: bool,
    table: Array,
    book_empty: int,
    book_keys: Array,
    book_scores: Array,
    scores: Array,
    cancelled: Array,
) -> None:
    """Fill `scores` for `positions` (n, 2): the mover's stones, and all stones.

    A score is clipped to its row of `windows` (n, 2), and unless it `is_exact`, only its sign is
    right. The book holds positions with `book_empty` empty cells, by the lesser key of each and its
    mirror image. Every search has a null window: it asks whether the score exceeds `alpha`, and
    gives a bound that says so.
    This is one function, with its own stack, because numba counts references at each call.
    """
    run, stride, cells, board, bottom, even_left, columns, misere = shape
    bits = _u(count_ones(len(table) - 1))
    shift = _u(64) - bits
    moves = np.empty((cells + 1, len(columns)), np.uint64)  # per ply, the best last
    made = np.empty((cells + 1, len(columns)), np.uint64)  # the threats that each move makes
    ranks = np.empty(len(columns), np.int64)
    left, best = np.empty(cells + 1, np.int64), np.empty(cells + 1, np.int64)
    bounds = np.empty((cells + 1, 2), np.int64)
    for index in range(len(positions)):
        mine, stones = positions[index, 0], positions[index, 1]
        root = empty = cells - count_ones(stones)
        least, most = -(empty // 2), (empty + 1) // 2
        if misere:
            least, most = -most, -least
        elif _threats(mine, run, stride) & (stones + bottom) & board:
            least = most
        floor, ceiling = windows[index, 0], windows[index, 1]
        least, most = min(max(least, floor), ceiling), min(max(most, floor), ceiling)
        while least < most and (is_exact or least <= 0 <= most):
            alpha = _next_probe(least, most) if is_exact else (0 if most > 0 else -1)
            probe, danger, is_entering, score = alpha, _threats(mine ^ stones, run, stride), True, 0
            while True:
                ply = _u(empty)
                if is_entering:
                    playable = (stones + bottom) & board
                    forced = playable & danger
                    safe = (forced if forced else playable) & ~((danger & board) >> _ONE)
                    low, high = -((empty - 2) // 2), (empty - 1) // 2
                    if misere:
                        safe = playable & ~_threats(mine, run, stride)
                        low, high = -((empty - 1) // 2), empty // 2
                        if not safe:
                            low = high = -((empty + 1) // 2)
                    elif not safe or forced & (forced - _ONE):
                        low = high = -(empty // 2)
                    elif empty <= 2:
                        low = high = 0
                    elif not (stones + bottom) & ~even_left:
                        # The opponent can answer every move just above it (Allis's claimeven).
                        ours = mine | (even_left & board & ~stones)
                        if not _threats(ours, run, stride) & ours:
                            theirs = board ^ ours
                            high = -1 if _threats(theirs, run, stride) & theirs else 0
                    if empty == book_empty and low <= alpha < high:
                        key = mine + stones + bottom
                        key = min(key, _mirrored(key, stride, len(columns)))
                        place = np.searchsorted(book_keys, key)
                        if place < len(book_keys) and book_keys[place] == key:
                            low = high = book_scores[place]
                    if low <= alpha < high:
                        hashed = _hash(mine, stones)
                        stored = _bounds(table[hashed >> shift], hashed, bits)
                        low, high = max(low, stored[0]), min(high, stored[1])
                    score, count = (low if low > alpha else high), 0
                    for column in range(len(columns) if low <= alpha < high else 0):
                        move = safe & columns[_u(column)]
                        if not move:
                            continue
                        prefetch(table, _hash(mine ^ stones, stones | move) >> shift)
                        threats = _threats(mine | move, run, stride)
                        # Order moves by threats. One just above an opponent's threat is useless.
                        useful = threats & board & ~stones & ~((danger & ~stones) << _ONE)
                        rank, at = count_ones(useful) * (-1 if misere else 1), _u(count)
                        while at and ranks[at - _ONE] >= rank:
                            ranks[at] = ranks[at - _ONE]
                            moves[ply, at] = moves[ply, at - _ONE]
                            made[ply, at] = made[ply, at - _ONE]
                            at -= _ONE
                        ranks[at], moves[ply, at], made[ply, at] = rank, move, threats
                        count += 1
                    for i in range(count if count > 1 and empty >= _MIN_EMPTY_FOR_ETC else 0):
                        hashed = _hash(mine ^ stones, stones | moves[ply, _u(i)])
                        bound = -_bounds(table[hashed >> shift], hashed, bits)[1]
                        if bound > alpha:
                            score, count = bound, 0
                    left[ply], best[ply], bounds[ply, 0], bounds[ply, 1] = count, low, low, high
                    if is_set(cancelled):
                        return
                else:  # back from a child
                    stones ^= moves[ply, _u(left[ply])]
                    mine ^= stones
                    score = best[ply] = max(best[ply], -score)
                    if score > alpha or not left[ply]:
                        left[ply] = 0
                        low = score if score > alpha else bounds[ply, 0]
                        high = bounds[ply, 1] if score > alpha else score
                        hashed = _hash(mine, stones)
                        table[hashed >> shift] = (
                            hashed << bits | _u(low + _BIAS) << _u(7) | _u(high + _BIAS)
                        )
                is_entering = left[ply] > 0
                if is_entering:
                    left[ply] -= 1
                    danger = made[ply, _u(left[ply])]
                    mine, stones = mine ^ stones, stones | moves[ply, _u(left[ply])]
                elif empty == root:
                    break
                empty, alpha = empty + (-1 if is_entering else 1), -alpha - 1
            least, most = (min(score, most), most) if score > probe else (least, max(score, least))
        scores[index] = least if least > 0 else most


@kernel
def _next_probe(least: int, most: int) -> int:
    """Choose the next null window, far from a draw first: quick wins need only a shallow search."""
    middle = least + (most - least) // 2
    if middle <= 0:
        return min(middle, -(-least // 2))
    return max(middle, most // 2)
