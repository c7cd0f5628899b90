"""The solver's compiled loops under gravity. `gravity_layout.py` explains rows and patterns.

A row lists its patterns in rising order. Those that agree in all but their `LOW` lowest bits form a
*block*. A new stone inserts a bit, which takes each block into one stretch of the child's row. So
the loops go block by block, and need no table as large as a row.
"""

from typing import Any, NamedTuple

import numpy as np

from pipeline.search.kernels import Array, count_ones, inlined, kernel

LOW = 12
_LOW_MASK = (1 << LOW) - 1

# Unsigned indices spare numba its check for negative ones in the inner loops.
_u = np.uint64


class Index(NamedTuple):
    """A *code* is a list of column heights as one number, with `steps[c]` per stone in column c."""

    stacks: Array  # (columns, rows): each column's cells from the bottom
    lines: Array  # (lines, k)
    steps: Array  # (columns,)
    heights: Array  # (codes, columns)
    mirror: Array  # (codes,): the code of the mirror image; the lower of the two has a row
    row_start: Array  # (codes,): where that row starts in its layer
    widths: Array  # (layers,): a row's length
    block_starts: Array  # per layer: where each block starts in a row, and where the last ends
    first_block: Array  # (layers + 1,): where each layer's part of `block_starts` begins
    lows: Array  # (2 ** LOW,): all low parts, ordered by their count of ones and then by value
    first_low: Array  # (LOW + 2,): where each count begins in `lows`
    low_rank: Array  # (2 ** LOW,): a low part's place within its block
    inserted: Array  # (2, LOW, 2 ** LOW): per bit, place and entry of `lows`, the child's place


@inlined
def _insert(pattern: Any, place: Any, bit: Any) -> Any:
    below = pattern & ((1 << place) - 1)
    return below | (bit << place) | ((pattern ^ below) << 1)


@inlined
def _blocks_of(index: Index, length: int) -> Any:
    return index.block_starts[index.first_block[length] : index.first_block[length + 1]]


@inlined
def _first_low(first_low: Array, length: int, high: int) -> Any:
    """Where the low parts of a block that is not empty begin in `lows`."""
    return first_low[(length + 1) // 2 - count_ones(high)]


@kernel
def _mirror_bits(heights: Array, blocks: int) -> tuple[Array, Array]:
    """Two tables, so that `low[a] | high[b]` is the pattern `b:a` in the mirror image."""
    low, high = np.empty(1 << LOW, np.int64), np.empty(blocks, np.int64)
    length, bit = np.int64(heights.sum()), 0
    low[0] = high[0] = 0
    for height in heights:
        length -= height
        for level in range(height):
            table, half = (low, 1 << bit) if bit < LOW else (high, 1 << (bit - LOW))
            for j in range(half):
                table[_u(half + j)] = table[_u(j)] | (1 << (length + level))
            bit += 1
    return low, high


@kernel
def _row(index: Index, code: int, length: int, layer: Array, scratch: Array) -> Any:
    """The entries for these heights: a row of `layer`, or its mirror image in `scratch`."""
    stored = layer[index.row_start[code] :]
    if code <= index.mirror[code]:
        return stored
    blocks, lows, low_rank = _blocks_of(index, length), index.lows, index.low_rank
    low_image, high_image = _mirror_bits(index.heights[code], len(blocks))
    for high in range(len(blocks) - 1):
        start, size = blocks[high], blocks[high + 1] - blocks[high]
        first = _first_low(index.first_low, length, high) if size else 0
        for i in range(size):
            mirrored = low_image[lows[_u(first + i)]] | high_image[high]
            place = blocks[_u(mirrored >> LOW)] + low_rank[_u(mirrored & _LOW_MASK)]
            scratch[_u(start + i)] = stored[_u(place)]
    return scratch


@kernel
def _mark_finished(index: Index, code: int, length: int, value: int, row: Array) -> None:
    """Set the entries in which the side that has just moved holds a line to `value`.

    Play never reaches a board on which the other side holds one, so those need no care.
    """
    bit_of, bit = np.zeros(index.stacks.size, np.int64), 0
    for column in range(len(index.stacks)):
        for level in range(index.heights[code, column]):
            bit_of[index.stacks[column, level]] = 1 << bit
            bit += 1
    masks, count = np.empty(len(index.lines), np.int64), 0
    for line in range(len(index.lines)):
        masks[count] = 0
        for i in range(index.lines.shape[1]):
            masks[count] |= bit_of[index.lines[line, i]]
        count += count_ones(masks[count]) == index.lines.shape[1]
    held, ended = -(length & 1), np.int8(value)  # all ones if the first player has just moved
    blocks, lows = _blocks_of(index, length), index.lows
    for high in range(len(blocks) - 1):
        start, size = blocks[high], blocks[high + 1] - blocks[high]
        first = _first_low(index.first_low, length, high) if size else 0
        for line in range(count if size else 0):
            if (high ^ held) & (masks[line] >> LOW):
                continue
            mask = np.uint16(masks[line] & _LOW_MASK)
            wanted = np.uint16(mask & held)
            for i in range(size):
                is_held = np.uint16(lows[_u(first + i)] & mask) == wanted
                row[_u(start + i)] = ended if is_held else row[_u(start + i)]


@kernel
def _pull_scores(index: Index, length: int, place: int, child: Array, row: Array) -> None:
    """Raise each entry of `row` to the score of the move that inserts a bit at `place`."""
    blocks, child_blocks = _blocks_of(index, length), _blocks_of(index, length + 1)
    bit, found = 1 - (length & 1), np.empty(1 << LOW, np.int8)
    places = index.inserted[bit, min(place, LOW - 1)]
    for high in range(len(blocks) - 1):
        start, size = blocks[high], blocks[high + 1] - blocks[high]
        if size and place < LOW:
            first, at = _first_low(index.first_low, length, high), child_blocks[2 * high]
            for i in range(size):
                found[_u(i)] = child[_u(at + places[_u(first + i)])]
            for i in range(size):
                row[_u(start + i)] = max(row[_u(start + i)], np.int8(-found[_u(i)]))
        elif size:
            at = child_blocks[_insert(high, place - LOW, bit)]
            for i in range(size):
                row[_u(start + i)] = max(row[_u(start + i)], np.int8(-child[_u(at + i)]))


@kernel
def solve_rows(
    index: Index, length: int, codes: Array, line_score: int, children: Array, layer: Array
) -> None:
    """Fill these rows of `layer` from `children`, the whole next layer.

    `line_score` is the score, for its holder, of a line that was completed at this length.
    """
    is_full = length == index.stacks.size
    scratch = np.empty(0 if is_full else index.widths[length + 1], np.int8)
    for code in codes:
        row, place = layer[index.row_start[code] :][: index.widths[length]], 0
        row[:] = 0 if is_full else -127
        for column in range(len(index.stacks)):
            place += index.heights[code, column]
            if index.heights[code, column] < index.stacks.shape[1]:
                child = _row(index, code + index.steps[column], length + 1, children, scratch)
                _pull_scores(index, length, place, child, row)
        _mark_finished(index, code, length, -line_score, row)


@kernel
def _push_reach(index: Index, length: int, place: int, row: Array, child: Array) -> None:
    """Flag each entry of `child` that the move at `place` makes from a flagged entry of `row`."""
    blocks, child_blocks = _blocks_of(index, length), _blocks_of(index, length + 1)
    bit = 1 - (length & 1)
    places = index.inserted[bit, min(place, LOW - 1)]
    for high in range(len(blocks) - 1):
        start, size = blocks[high], blocks[high + 1] - blocks[high]
        if size and place < LOW:
            first, at = _first_low(index.first_low, length, high), child_blocks[2 * high]
            for i in range(size):
                child[_u(at + places[_u(first + i)])] |= row[_u(start + i)]
        elif size:
            at = child_blocks[_insert(high, place - LOW, bit)]
            for i in range(size):
                child[_u(at + i)] |= row[_u(start + i)]


@inlined
def _sum(row: Array) -> Any:
    total = np.int64(0)
    for i in range(len(row)):
        total += row[_u(i)]
    return total


@kernel
def reach_rows(
    index: Index, length: int, codes: Array, parents: Array, layer: Array, counts: Array
) -> None:
    """Flag, in these rows of `layer`, the boards without a line that play can reach.

    `counts` (codes, 2) gets how many boards each row reaches, and how many have no line.
    """
    scratch = np.empty(index.widths[length - 1] if length else 0, np.int8)
    for r, code in enumerate(codes):
        row, place = layer[index.row_start[code] :][: index.widths[length]], 0
        row[:] = length == 0
        for column in range(len(index.stacks)):
            place += index.heights[code, column]
            if index.heights[code, column]:
                parent = _row(index, code - index.steps[column], length - 1, parents, scratch)
                _push_reach(index, length - 1, place - 1, parent, row)
        counts[r, 0] = _sum(row)
        _mark_finished(index, code, length, 0, row)
        counts[r, 1] = _sum(row)


@kernel
def class_sizes(index: Index, code: int, length: int, row: Array) -> Any:
    """From a row's flags: each class's size at its representative, and 0 elsewhere."""
    sizes = np.empty(len(row), np.int8)
    if code != index.mirror[code]:
        for i in range(len(row)):
            sizes[i] = 2 * row[i]
        return sizes
    blocks, lows = _blocks_of(index, length), index.lows
    low_image, high_image = _mirror_bits(index.heights[code], len(blocks))
    for high in range(len(blocks) - 1):
        start, size = blocks[high], blocks[high + 1] - blocks[high]
        first = _first_low(index.first_low, length, high) if size else 0
        for i in range(size):
            low = lows[_u(first + i)]
            pattern, image = (high << LOW) | low, low_image[low] | high_image[high]
            sizes[_u(start + i)] = row[_u(start + i)] * ((pattern <= image) + (pattern < image))
    return sizes


@kernel
def unpack(index: Index, code: int, length: int, places: Array, boards: Array) -> None:
    """Fill the zeroed `boards` with the entries at these rising `places` of one row."""
    blocks, lows = _blocks_of(index, length), index.lows
    heights, stacks = index.heights, index.stacks
    high = 0
    for i, place in enumerate(places):
        while blocks[high + 1] <= place:
            high += 1
        low = lows[_first_low(index.first_low, length, high) + place - blocks[high]]
        pattern = (high << LOW) | low
        for column in range(len(stacks)):
            for level in range(heights[code, column]):
                boards[i, stacks[column, level]] = 2 * ((pattern ^ length) & 1) - 1
                pattern >>= 1


@kernel
def locate_moves(index: Index, offsets: Array, boards: Array, places: Array) -> bool:
    """Write where each legal move leads. False if a stone floats or a board's counts are wrong."""
    stacks, steps, mirror, row_start = index.stacks, index.steps, index.mirror, index.row_start
    block_starts, first_block, low_rank = index.block_starts, index.first_block, index.low_rank
    columns, rows = stacks.shape
    heights, stones = np.empty(columns, np.int64), np.empty(columns, np.int64)
    for i in range(len(boards)):
        length = 0
        for cell in range(boards.shape[1]):
            length += boards[i, cell] != 0
        first_player, code, pattern, mirrored, place = 1 - 2 * (length & 1), 0, 0, 0, 0
        for column in range(columns):
            heights[column] = stones[column] = 0
            while heights[column] < rows and boards[i, stacks[column, heights[column]]]:
                is_first = boards[i, stacks[column, heights[column]]] == first_player
                stones[column] |= np.int64(is_first) << heights[column]
                heights[column] += 1
            code += heights[column] * steps[column]
            pattern |= stones[column] << place
            mirrored = (mirrored << heights[column]) | stones[column]
            place += heights[column]
        if place != length or count_ones(pattern) != (length + 1) // 2:
            return False
        bit, place = 1 - (length & 1), 0
        for column in range(columns):
            height, after = heights[column], code + steps[column]
            if height < rows:
                if after <= mirror[after]:
                    child = _insert(pattern, place + height, bit)
                else:
                    child = _insert(mirrored, length - place, bit)
                block = block_starts[first_block[length + 1] + (child >> LOW)]
                entry = row_start[after] + block + low_rank[child & _LOW_MASK]
                places[i, stacks[column, height]] = offsets[length + 1] + entry
            place += height
    return True
