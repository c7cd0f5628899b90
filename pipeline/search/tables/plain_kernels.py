"""The solver's compiled loops for plain games. `plain_layout.py` explains the layout."""

from typing import Any

import numpy as np

from pipeline.search.kernels import Array, count_ones, inlined, kernel

# Unsigned indices spare numba its check for negative ones in the inner loops.
_u = np.uint32


@kernel
def index_masks(images: Array) -> tuple[Array, Array, Array, Array]:
    """For every mask: its class's row, the symmetry into that row, its rank and its size."""
    symmetries, cells = images.shape
    low_bits = cells // 2
    low = np.zeros((symmetries, 1 << low_bits), np.int32)
    high = np.zeros((symmetries, 1 << (cells - low_bits)), np.int32)
    for s in range(symmetries):
        _spread(images[s], low_bits, cells, 0, low[s], high[s])
    row_of = np.empty(1 << cells, np.int32)
    symmetry_of = np.zeros(1 << cells, np.int16)
    rank = np.empty(1 << cells, np.int32)
    size = np.zeros(1 << cells, np.int8)
    masks_seen = np.zeros(cells + 1, np.int32)
    rows_seen = np.zeros(cells + 1, np.int32)
    for mask in range(1 << cells):
        n = size[mask >> 1] + (mask & 1)
        size[mask] = n
        rank[mask] = masks_seen[n]
        masks_seen[n] += 1
        least, symmetry = mask, 0
        for s in range(1, symmetries):
            image = low[s, mask & ((1 << low_bits) - 1)] | high[s, mask >> low_bits]
            if image < least:
                least, symmetry = image, s
        symmetry_of[mask] = symmetry
        row_of[mask] = row_of[least] if symmetry else rows_seen[n]
        rows_seen[n] += symmetry == 0
    return row_of, symmetry_of, rank, size


@kernel
def _spread(places: Array, low_bits: int, bits: int, flip: int, low: Array, high: Array) -> None:
    """Fill two tables so that `low[a] ^ high[b]` moves bit i of `b:a` to `places[i]`, ^ flip."""
    low[0] = flip
    high[0] = 0
    for i in range(bits):
        table, half = (low, 1 << i) if i < low_bits else (high, 1 << (i - low_bits))
        bit = 1 << places[i]
        for j in range(half):
            table[_u(half + j)] = table[_u(j)] ^ bit


@kernel
def _places(mask: int, image: Array, target: int, places: Array) -> None:
    """Where each cell of `mask` stands among the cells of `target` after the symmetry."""
    n = 0
    for cell in range(len(image)):
        places[n] = count_ones(target & ((1 << image[cell]) - 1))
        n += (mask >> cell) & 1


@inlined
def _image(mask: Any, image: Array) -> Any:
    moved = 0
    for cell in range(len(image)):
        moved |= ((mask >> cell) & 1) << image[cell]
    return moved


@inlined
def _packed(line: Any, mask: Any) -> Any:
    """A line within `mask`, as the bits of a pattern."""
    packed = 0
    while line:
        packed |= 1 << count_ones(mask & ((line & -line) - 1))
        line &= line - 1
    return np.int32(packed)


@inlined
def _holders(wanted: Any, owner: Any) -> Any:
    """What a pattern has of a line that its opponent holds, and of one that the mover holds; -1,
    which no pattern has, if the line does not count for that side."""
    return np.int32(0 if owner <= 0 else -1), np.int32(wanted if owner >= 0 else -1)


@kernel
def _mark_finished(mask: int, patterns: Array, lines: Array, score: int, row: Array) -> None:
    """Overwrite the boards that hold a line: `score` for the mover's, else its negative."""
    for i in range(len(lines)):
        if lines[i, 0] & mask != lines[i, 0]:
            continue
        wanted, won, lost = _packed(lines[i, 0], mask), np.int8(score), np.int8(-score)
        theirs, mine = _holders(wanted, lines[i, 1])
        for column in range(len(patterns)):
            held = np.int32(patterns[column] & wanted)
            row[column] = lost if held == theirs else won if held == mine else row[column]


@kernel
def _find_last_moves(mask: int, patterns: Array, lines: Array, last: Array) -> None:
    """Per pattern, the marks that can have ended the game, as bits; -1 if it has no line."""
    last[:] = -1
    for i in range(len(lines)):
        if lines[i, 0] & mask != lines[i, 0]:
            continue
        wanted, none, all_ = _packed(lines[i, 0], mask), np.int32(0), np.int32(-1)
        theirs, mine = _holders(wanted, lines[i, 1])
        for column in range(len(patterns)):
            held = np.int32(patterns[column] & wanted)
            last[column] &= wanted if held == theirs else none if held == mine else all_


@kernel
def solve_rows(
    length: int,
    masks: Array,
    patterns: Array,
    images: Array,
    lines: Array,
    row_of: Array,
    symmetry_of: Array,
    rank: Array,
    line_score: int,
    children: Array,
    scores: Array,
) -> None:
    """Fill `scores` (rows, columns) from `children`, the whole next layer.

    `lines` has a mask in each row, and 1 if it is the mover's alone or -1 if its opponent's.
    `line_score` is the score, for its holder, of a line that was completed at this length.
    """
    cells, width = images.shape[1], len(patterns)
    low_bits = length // 2
    low_mask = (1 << low_bits) - 1
    low = np.empty(1 << low_bits, np.int32)
    high = np.empty(1 << (length - low_bits), np.int32)
    places = np.empty(cells + 1, np.int64)
    # A child that is already canonical is found through a map that depends on its place alone.
    inserted = np.empty((length + 1 if length < cells else 0, width), np.uint32)
    for place in range(len(inserted)):
        for column in range(width):
            theirs = patterns[column] ^ ((1 << length) - 1)
            below = theirs & ((1 << place) - 1)
            inserted[place, column] = rank[_u(below | ((theirs ^ below) << 1))]
    found = np.empty(width, np.int8)
    for r in range(len(masks)):
        mask, row = np.int64(masks[r]), scores[r]
        row[:] = -127 if length < cells else 0
        for cell in range(cells):
            if (mask >> cell) & 1:
                continue
            after = mask | (1 << cell)
            child, symmetry = children[row_of[after]], symmetry_of[after]
            if symmetry == 0:
                columns = inserted[count_ones(mask & ((1 << cell) - 1))]
                for column in range(width):
                    found[column] = child[columns[column]]
            else:
                target = _image(after, images[symmetry])
                _places(mask, images[symmetry], target, places)
                new_mark = 1 << count_ones(target & ((1 << images[symmetry, cell]) - 1))
                _spread(places, low_bits, length, ((2 << length) - 1) ^ new_mark, low, high)
                for column in range(width):
                    pattern = patterns[column]
                    moved = low[_u(pattern & low_mask)] ^ high[_u(pattern >> low_bits)]
                    found[column] = child[_u(rank[_u(moved)])]
            for column in range(width):
                row[column] = max(row[column], np.int8(-found[column]))
        _mark_finished(mask, patterns, lines, line_score, row)


@kernel
def class_sizes(
    length: int, masks: Array, patterns: Array, images: Array, lines: Array, sizes: Array
) -> int:
    """Fill `sizes` (rows, columns): a class's size at its representative, else 0.

    Gives the number of boards with a line that play can reach, in these rows and their images.
    """
    symmetries, cells = images.shape
    low_bits = length // 2
    low = np.empty(1 << low_bits, np.int32)
    high = np.empty(1 << (length - low_bits), np.int32)
    places = np.empty(cells + 1, np.int64)
    fixed_by = np.empty(len(patterns), np.int16)
    last, finished = np.empty(len(patterns), np.int32), 0
    for r in range(len(masks)):
        mask, row, ended, fixing_mask = np.int64(masks[r]), sizes[r], np.int32(0), 1
        _find_last_moves(mask, patterns, lines, last)
        for column in range(len(patterns)):
            row[column] = symmetries if last[column] < 0 else 0
            ended = np.int32(ended + (last[column] > 0))
        fixed_by[:] = 1
        for s in range(1, symmetries):
            if _image(mask, images[s]) != mask:
                continue
            fixing_mask += 1
            _places(mask, images[s], mask, places)
            _spread(places, low_bits, length, 0, low, high)
            for column in range(len(patterns)):
                pattern = patterns[column]
                image = low[pattern & ((1 << low_bits) - 1)] ^ high[pattern >> low_bits]
                fixed_by[column] += image == pattern
                if image < pattern or row[column] == 0:
                    row[column] = 0
                else:
                    row[column] = symmetries // fixed_by[column]
        finished += ended * (symmetries // fixing_mask)
    return finished


@kernel
def unpack(masks: Array, patterns: Array, boards: Array) -> None:
    """Fill the zeroed `boards` from one mask and one pattern each."""
    for i in range(len(boards)):
        pattern = patterns[i]
        for cell in range(boards.shape[1]):
            if (masks[i] >> cell) & 1:
                boards[i, cell] = 2 * (pattern & 1) - 1
                pattern >>= 1


@kernel
def locate_moves(
    boards: Array,
    symmetries: Array,
    row_of: Array,
    symmetry_of: Array,
    rank: Array,
    offsets: Array,
    widths: Array,
    places: Array,
) -> bool:
    """Write where each legal move leads into `places`. False if a board's counts are wrong."""
    cells = boards.shape[1]
    for i in range(len(boards)):
        mask, theirs = np.int64(0), np.int64(0)
        for cell in range(cells):
            mask |= np.int64(boards[i, cell] != 0) << cell
            theirs |= np.int64(boards[i, cell] < 0) << cell
        length = count_ones(mask) + 1
        if count_ones(theirs) != length // 2:
            return False
        for cell in range(cells):
            if (mask >> cell) & 1:
                continue
            after = mask | (1 << cell)
            symmetry, pattern, place = symmetry_of[after], 0, 0
            for target in range(cells):
                source = symmetries[_u(symmetry), target]
                pattern |= ((theirs >> source) & 1) << place
                place += (after >> source) & 1
            start = offsets[length] + row_of[after] * widths[length]
            places[i, cell] = start + rank[pattern]
    return True
