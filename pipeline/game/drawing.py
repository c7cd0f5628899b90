"""Where a game's cells are drawn: on pages, in plots and in text."""

from collections.abc import Sequence
from itertools import combinations
from math import dist
from typing import NamedTuple

from pipeline.game.rules import Game

_LONGEST_ROW, _WRAPPED_ROW = 10, 8
_HEX_HEIGHT = 4 / 3 * 0.75**0.5  # of a hexagon of width 1
_HEX_MARGIN = 0.95  # in cells, from an outer cell's centre to the coloured edge
_WIDEST = 12  # cells' widths; cells that are nearer to each other than this allows overlap

Point = tuple[float, float]


class Drawing(NamedTuple):
    """In units of a cell's width, with y downwards."""

    shape: str  # of a cell: square, hexagon or circle
    width: float
    height: float
    cell_height: float
    centres: list[Point]
    edges: list[tuple[str, list[Point]]]  # polygons behind the cells, each in a side's colour


def drawing(game: Game) -> Drawing | None:
    """None for a plain grid, which pages lay out themselves."""
    return None if game.has_grid and not game.places else placed_cells(game)


def placed_cells(game: Game) -> Drawing:
    shape, places, outline = "square", _text_places(game), list[Point]()
    if game.family == "hex" and game.places:
        shape, places = "hexagon", list(game.places)
        near, far = -_HEX_MARGIN, game.rows - 1 + _HEX_MARGIN
        corners = [(near, near), (far, near), (far, far), (near, far)]
        outline = [(x + y / 2, y * 0.75**0.5) for x, y in corners]
    elif game.family == "own" and game.places:
        gaps = [dist(*pair) for pair in combinations(game.places, 2)] or [1]
        scale = min(1.1 / min(gaps), _WIDEST / max(gaps))
        shape, places = "circle", [(x * scale, y * scale) for x, y in game.places]
    xs, ys = zip(*outline or [(x + d, y + d) for x, y in places for d in (-0.5, 0.5)], strict=True)
    width, height = round(max(xs) - min(xs), 3), round(max(ys) - min(ys), 3)

    def moved(points: Sequence[Point]) -> list[Point]:
        return [(round(x - min(xs), 3), round(y - min(ys), 3)) for x, y in points]

    middle, sides = (width / 2, height / 2), zip(outline, outline[1:] + outline[:1], strict=True)
    edges = [("XO"[index % 2], [*moved(side), middle]) for index, side in enumerate(sides)]
    return Drawing(shape, width, height, _HEX_HEIGHT if edges else 1, moved(places), edges)


def text_rows(game: Game, labels: Sequence[str], gap: str = " ") -> list[str]:
    """A label for each cell, laid out like the board. Further labels make further rows."""
    width, rows = max(map(len, labels)), dict[float, str]()
    pitch = width + len(gap)
    pitch += pitch % 2 * (game.family == "hex")  # so that half a cell is whole characters
    for label, (x, y) in zip(labels, _text_places(game, len(labels)), strict=True):
        rows[y] = rows.get(y, "").ljust(int(x * pitch)) + label.rjust(width)
    return list(rows.values())


def _text_places(game: Game, count: int | None = None) -> list[Point]:
    if game.places and game.family != "own":
        return list(game.places)
    is_long = not game.has_grid and game.cells > _LONGEST_ROW
    across = _WRAPPED_ROW if is_long else game.columns
    return [(cell % across, cell // across) for cell in range(count or game.cells)]
