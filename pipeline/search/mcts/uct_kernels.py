"""The compiled UCT search (Kocsis and Szepesvari, 2006) on bitboards and flat node arrays.

Values lie in [-1, 1], and a node's are those of the side that moved into it. A node's children
are contiguous and shuffled, which decides both the order of first visits and ties.
"""

from typing import Any

import numpy as np

from pipeline.search.kernels import Array, inlined, is_set, kernel

# Unsigned throughout: numba turns a mix of signed and unsigned 64-bit integers into floats.
_u = np.uint64
_f = np.float32
_ONE = _u(1)
_OPEN, _LINE, _FULL = 0, 1, 2


@inlined
def _mix(state: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> _u(30))) * _u(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> _u(27))) * _u(0x94D049BB133111EB)
    return state ^ (state >> _u(31))


@inlined
def _step(state: Any) -> Any:
    """Knuth's MMIX linear congruential generator. Only its upper half is used."""
    return state * _u(6364136223846793005) + _u(1442695040888963407)


@inlined
def _below(state: Any, bound: Any) -> Any:
    return ((state >> _u(32)) * bound) >> _u(32)


@inlined
def _has_line(marks: Any, cell: Any, seat: Any, line_table: Array, lines_at: Array) -> Any:
    """By table where the board is small enough for one, else by the lines through `cell`."""
    if len(line_table):
        return line_table[marks] & (_ONE + seat) != 0
    found = False
    for i in range(lines_at.shape[2]):
        found |= marks & lines_at[seat, cell, i] == lines_at[seat, cell, i]
    return found


@inlined
def _is_playable(occupied: Any, cell: Any, support: Any) -> Any:
    """`support` is the bit of the cell that must be filled first, or 0."""
    return occupied & (support | (_ONE << _u(cell))) == support


@kernel
def fill_line_table(line_masks: Array, seat: int, line_table: Array) -> None:
    """Set the seat's bit for every set of marks that holds one of its lines."""
    for line in line_masks:
        for marks in range(len(line_table)):
            line_table[marks] |= (marks & line == line) << seat


@kernel
def search(
    boards: Array,
    seed: Any,
    iterations: int,
    playouts: int,
    exploration: float,
    semi_random: bool,
    start: Array,
    line_table: Array,
    lines_at: Array,
    line_result: int,
    supports: Array,
    above: Array | None,
    root_visits: Array,
    trace: Array,
    cancelled: Array,
) -> None:
    """Fill `root_visits` (n, cells), and `trace` (iterations, cells) if it has rows.

    `start` (cells,) holds starting values, NaN for none. Each board's random stream comes from
    the seed and the board alone, so no batching, sharding or threading changes a result.
    Without gravity `above` is None, and numba compiles the branches for it away.
    It returns early once another thread sets `cancelled[0]`.
    This is one function because numba counts references to each array that crosses a call.
    """
    cells = boards.shape[1]
    moves = np.count_nonzero(supports == 0)
    capacity = 1 + (iterations + 1) * moves
    move = np.empty(capacity, np.uint8)
    status = np.empty(capacity, np.uint8)
    first_child = np.empty(capacity, np.uint32)
    children = np.empty(capacity, np.uint8)
    visits = np.empty(capacity, np.uint32)
    total = np.empty(capacity, np.float32)
    mean = np.empty(capacity, np.float32)
    uncertainty = np.empty(capacity, np.float32)
    path = np.empty(cells + 1, np.uint32)
    free = np.empty(cells + 1, np.uint8)
    free_at_leaf = np.empty(cells + 1, np.uint8)
    bonus = np.empty(iterations + cells + 2, np.float32)
    inverse = np.empty(len(bonus), np.float32)
    inverse_root = np.empty(len(bonus), np.float32)
    for n in range(len(bonus)):
        bonus[n] = exploration * np.sqrt(np.log(max(n, 1)))
        inverse[n] = 1 / max(n, 1)
        inverse_root[n] = np.sqrt(inverse[n])
    per_playout = _f(1 / playouts)
    for b in range(len(boards)):
        root_mine, root_theirs, root_empty = _u(0), _u(0), _u(0)
        for cell in range(cells):
            root_mine |= _u(boards[b, cell] > 0) << _u(cell)
            root_theirs |= _u(boards[b, cell] < 0) << _u(cell)
            root_empty += _u(boards[b, cell] == 0)
        state = _mix(_mix(_mix(seed) + root_mine) + root_theirs)
        used = _ONE
        first_child[0], visits[0], total[0], status[0] = 0, 0, 0, _OPEN
        for iteration in range(iterations):
            if is_set(cancelled):
                return
            node, depth = _u(0), _u(0)
            mine, theirs, empty = root_mine, root_theirs, root_empty
            while True:  # descend to a new or a finished node
                first = _u(first_child[node])
                if first == 0:
                    first = used
                    first_child[node] = first
                    for cell in range(cells):
                        if not _is_playable(mine | theirs, cell, supports[cell]):
                            continue
                        state = _step(state)
                        other = first + _below(state, used - first + _ONE)
                        move[used] = move[other]
                        move[other] = cell
                        used += _ONE
                    children[node] = used - first
                    for i in range(used - first):
                        child = first + _u(i)
                        marks = mine | (_ONE << _u(move[child]))
                        seat = (_u(cells) - empty) & _ONE
                        ends = _has_line(marks, move[child], seat, line_table, lines_at)
                        status[child] = _LINE if ends else _FULL if empty == 1 else _OPEN
                        first_child[child], visits[child] = 0, 0
                        total[child], mean[child], uncertainty[child] = 0, np.inf, 0
                        if node == 0 and not np.isnan(start[move[child]]):
                            total[child] = mean[child] = start[move[child]]
                            visits[child], uncertainty[child] = 1, 1
                            visits[0] += 1
                weight, best = bonus[visits[node]], _f(-np.inf)
                for i in range(_u(children[node])):
                    child = first + _u(i)
                    bound = mean[child] + weight * uncertainty[child]
                    node = child if bound > best else node
                    best = max(best, bound)
                mine, theirs = theirs, mine | (_ONE << _u(move[node]))
                empty -= _ONE
                path[depth] = node
                depth += _ONE
                if status[node] != _OPEN or visits[node] == 0:
                    break

            value = _f(line_result if status[node] == _LINE else 0)
            if status[node] == _OPEN:
                count = _u(0)
                for cell in range(cells):
                    free[count] = cell
                    if above is not None:
                        free_at_leaf[count] = cell
                        count += _u(_is_playable(mine | theirs, cell, supports[cell]))
                    else:
                        count += ~((mine | theirs) >> _u(cell)) & _ONE
                outcome = 0
                for playout in range(playouts):
                    # A partial shuffle of `free`, which needs a reset only where stones fall.
                    mover, enemy, sign, left = mine, theirs, -line_result, count
                    seat = (_u(cells) - empty) & _ONE
                    if above is not None:
                        for i in range(count):
                            free[i] = free_at_leaf[i]
                    if playout & 255 == 255 and is_set(cancelled):  # each time would slow it
                        return
                    while left:
                        state = _step(state)
                        pick = _below(state, left)
                        if semi_random and line_result < 0:
                            safe = _u(0)
                            for i in range(left):  # a fair draw among the moves that lose nothing
                                bit = _ONE << _u(free[i])
                                if not _has_line(mover | bit, free[i], seat, line_table, lines_at):
                                    safe, state = safe + _ONE, _step(state)
                                    pick = _u(i) if _below(state, safe) == 0 else pick
                        elif semi_random:
                            for i in range(left):
                                bit = _ONE << _u(free[i])
                                if _has_line(mover | bit, free[i], seat, line_table, lines_at):
                                    pick = _u(i)
                                    break
                                if _has_line(
                                    enemy | bit, free[i], seat ^ _ONE, line_table, lines_at
                                ):
                                    pick = _u(i)
                        chosen = free[pick]
                        if above is not None:
                            opened = above[chosen]
                            last = free[left - _ONE]
                            free[pick] = last if opened < 0 else np.uint8(opened)
                            left -= _u(opened < 0)
                        else:
                            left -= _ONE
                            free[pick] = free[left]
                            free[left] = chosen
                        mover, enemy = enemy, mover | (_ONE << _u(chosen))
                        if _has_line(enemy, chosen, seat, line_table, lines_at):
                            outcome += sign
                            break
                        sign, seat = -sign, seat ^ _ONE
                value = _f(outcome) * per_playout

            visits[0] += 1
            while depth:
                depth -= _ONE
                node = _u(path[depth])
                seen = _u(visits[node]) + _ONE
                visits[node] = seen
                total[node] += value
                mean[node] = total[node] * inverse[seen]
                uncertainty[node] = inverse_root[seen]
                value = -value
            if len(trace):
                for slot in range(1, 1 + np.int64(children[0])):
                    trace[iteration, move[slot]] = mean[slot] if visits[slot] else np.nan
        for slot in range(1, 1 + np.int64(children[0])):
            root_visits[b, move[slot]] = visits[slot]
