"""The permutations of cells that keep a game's lines, and hashes that no such permutation changes.

Both rest on colour refinement, the Weisfeiler-Leman test, on the graph of cells and lines.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_SYMMETRIES = 1024  # past this a subgroup serves, since every key costs time for each
_MAX_SEARCHED = 5000  # colourings, after which the subgroup found so far serves

Permutations = NDArray[np.int64]  # (n, cells), with the identity first
Colours = NDArray[np.float64]  # 40-bit integers, so that products sum them exactly and fast


def mixed(values: NDArray[Any], salt: int = 0) -> Colours:
    """A hash of each number."""
    bits = (values.astype(np.int64) + salt).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(bits >> np.uint64(25), dtype=np.float64)


def refined(
    colours: NDArray[Any], incidence: NDArray[Any], kinds: NDArray[Any], rounds: int
) -> Colours:
    """Cells' colours (n, cells) after each has heard from its lines, `rounds` times. `incidence`
    is (lines, cells) and the lines' `kinds` are (lines,), or both are given for each of the n."""

    def summed(values: Colours, edges: NDArray[Any]) -> Colours:
        total: Colours = values @ edges if edges.ndim == 2 else (values[:, None] @ edges)[:, 0]
        return total

    cells, edges, own = mixed(colours), incidence.astype(np.float64), mixed(kinds, 1)
    for _ in range(rounds):
        lines = mixed(summed(cells, edges.swapaxes(-1, -2)) + own, 2)
        cells = mixed(summed(lines, edges) + 3 * cells)
    return cells


def isomorphism_key(incidence: NDArray[Any], owners: NDArray[Any]) -> int:
    """Equal for games that differ only in their cells' numbers and in cells on no line."""
    used = incidence[:, incidence.any(axis=0)]
    each_singled_out = refined(np.eye(used.shape[1]), used, owners, 3)
    return int(mixed(each_singled_out.sum(axis=1)).sum())


def grid_symmetries(rows: int, columns: int, gravity: bool) -> Permutations:
    """A board's rotations and reflections. Under gravity there is only the mirror image."""
    grid = np.arange(rows * columns, dtype=np.int64).reshape(rows, columns)
    images = [grid, grid[:, ::-1]]
    if not gravity:
        images += [image[::-1] for image in images]
        images += [image.T for image in images if rows == columns]
    return np.unique([image.ravel() for image in images], axis=0)


def automorphisms(incidence: NDArray[Any], owners: NDArray[Any]) -> tuple[Permutations, bool]:
    """A group of permutations that map lines to lines of the same owner, and whether that is all.

    By individualisation and refinement (McKay, 1981): cells are singled out until each has its
    own colour, and the group is built up from the stabiliser of the last of them.
    """
    cells, searched = incidence.shape[1], count()

    def table(order: Any) -> set[bytes]:
        return set(map(bytes, np.c_[incidence[:, order], owners].astype(np.int8)))

    def singled_out(colours: Colours, cell: Any) -> Colours:
        marked: Colours = colours + (np.arange(cells) == cell)
        before = 0
        while (now := len(set(marked.tolist()))) > before:
            marked, before = refined(marked[None], incidence, owners, 1)[0], now
        return marked

    def matches(colours: Colours, level: int) -> Iterator[Permutations]:
        """The automorphisms that take `path[level]` to these colours."""
        if next(searched) > _MAX_SEARCHED or (np.sort(colours) != np.sort(path[level])).any():
            return
        if level < len(base):
            for cell in np.flatnonzero(colours == path[level][base[level]]):
                yield from matches(singled_out(colours, cell), level + 1)
        elif table(order := colours.argsort()[path[level].argsort().argsort()]) == lines:
            yield order

    group = np.arange(cells, dtype=np.int64)[None]
    lines, path, base = table(group[0]), [singled_out(np.zeros(cells), None)], list[int]()
    while len(shared := np.flatnonzero((path[-1] == path[-1][:, None]).sum(axis=1) > 1)):
        base.append(shared[0])
        path.append(singled_out(path[-1], base[-1]))
    for level in reversed(range(len(base))):
        alike = np.flatnonzero(path[level] == path[level][base[level]])
        found = (next(matches(singled_out(path[level], c), level + 1), None) for c in alike)
        cosets = [order[group] for order in found if order is not None]
        if len(cosets) * len(group) > MAX_SYMMETRIES or next(searched) > _MAX_SEARCHED:
            return group, False
        group = np.unique(np.concatenate(cosets), axis=0)
    return group, True
