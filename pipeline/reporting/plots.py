"""Line charts and pictures of boards, as files or as inline SVG. Equal input gives equal bytes."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import RegularPolygon
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation

from pipeline.game.drawing import placed_cells
from pipeline.game.rules import Game
from pipeline.runtime.files import write_bytes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_LETTERS_ACROSS = 40  # that fit under a chart without slanting
_GREYS = ("#a0a0a0", "#555555")


class Series(NamedTuple):
    name: str
    points: Mapping[Any, float]  # by x, which is a number or a category
    interval: Sequence[tuple[float, float]] | None = None
    is_baseline: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    series: list[Series] = field(default_factory=list)
    percent: bool = False
    log_x: bool = False
    log_y: bool = False


def charts_figure(charts: Sequence[Chart], across: int = 3) -> Figure:
    across = min(across, len(charts))
    down = ceil(len(charts) / across)
    height = (3.3 + max(map(_legend_inches, charts))) * down
    figure = Figure(figsize=(4.3 * across, height), layout="constrained")
    for index, chart in enumerate(charts):
        _draw(figure.add_subplot(down, across, index + 1), chart)
    return figure


def _draw(axes: Axes, chart: Chart) -> None:
    ticks = list(dict.fromkeys(x for series in chart.series for x in series.points))
    categorical = any(isinstance(x, str) for x in ticks)
    players = [series for series in chart.series if not series.is_baseline]
    baselines = [series for series in chart.series if series.is_baseline]
    for index, series in enumerate(players + baselines):
        # Categories are unordered, so their points stand side by side and are not joined.
        shift = 0 if series.is_baseline else (index - (len(players) - 1) / 2) * 0.12
        x = [ticks.index(x) + shift if categorical else float(x) for x in series.points]
        y, label = list(series.points.values()), _escaped(series.name)
        colour = COLOURS[index % len(COLOURS)]
        style = "o" if categorical else "o-" if len(x) <= 20 else "-"
        if series.is_baseline:
            colour, label = _GREYS[(index - len(players)) % 2], f"{label} (baseline)"
            style = "--" if x[1:] else "_--"
        elif series.interval and categorical:
            axes.vlines(x, *zip(*series.interval, strict=True), color=colour)
        elif series.interval:
            low, high = zip(*series.interval, strict=True)
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(x, y, style, color=colour, label=label, markersize=4, clip_on=False)
    if categorical:
        axes.set_xticks(range(len(ticks)), [_escaped(str(tick)) for tick in ticks])
        axes.set_xlim(-0.5, len(ticks) - 0.5)
        if sum(len(str(tick)) + 2 for tick in ticks) > _LETTERS_ACROSS:
            axes.tick_params("x", labelsize=8, labelrotation=20)
    elif chart.log_x:
        axes.set_xscale("log")
        if len(ticks) <= 6:
            axes.set_xticks([float(x) for x in ticks], [f"{x:g}" for x in ticks])
            axes.xaxis.set_minor_locator(NullLocator())
    elif all(float(x).is_integer() for x in ticks):
        axes.xaxis.set_major_locator(MaxNLocator(nbins="auto", integer=True, min_n_ticks=1))
    if chart.log_y:
        axes.set_yscale("symlog", linthresh=1)
        axes.set_ylim(-0.15, 1.5 * max(axes.get_ylim()[1], 1))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda count, _: f"{count:,.0f}"))
    if chart.percent:
        axes.set_ylim(max(min(axes.get_ylim()[0], 0.99), 0), 1)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:.6g}%"))
    axes.set_title(_escaped(chart.title), fontsize=11, loc="left", pad=9)
    axes.set_xlabel(_escaped(chart.x_label))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if len(chart.series) > 1:
        # Beneath the chart, where it hides no line.
        below = axes.transAxes + ScaledTranslation(0, -0.5, axes.figure.dpi_scale_trans)
        looks: dict[str, Any] = {"ncols": _legend_columns(chart), "columnspacing": 1, "fontsize": 9}
        looks |= {"bbox_to_anchor": (0.45, 0), "bbox_transform": below}
        axes.legend(loc="upper center", frameon=False, **looks)


def _legend_columns(chart: Chart) -> int:
    longest = max(len(series.name) + 11 * series.is_baseline for series in chart.series)
    return max(min(60 // (longest + 6), 4), 1)


def _legend_inches(chart: Chart) -> float:
    return 0.2 * ceil(len(chart.series) / _legend_columns(chart)) + 0.1 if chart.series[1:] else 0


def _escaped(text: str) -> str:
    """Keep matplotlib from reading a name as mathematics."""
    return text.replace("$", r"\$")


# Of a cell of width 1: its corners, their distance from the centre, and the angle of the first.
_SHAPES = {"square": (4, 0.5**0.5, np.pi / 4), "hexagon": (6, 3**-0.5, 0), "circle": (36, 0.5, 0)}


def boards_figure(game: Game, boards: Sequence[str], marked: Sequence[Sequence[int]]) -> Figure:
    """The boards in a grid, with the `marked` cells (from 0) shaded."""
    across = min(len(boards), 8)
    drawn = placed_cells(game)
    pitch_x, pitch_y = drawn.width + 1, drawn.height + 1
    width, height = across * pitch_x, ceil(len(boards) / across) * pitch_y
    figure = Figure(figsize=(0.28 * width, 0.28 * height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    axes.axis("off")
    for index, (board, shaded) in enumerate(zip(boards, marked, strict=True)):
        corner = np.array([index % across * pitch_x, index // across * pitch_y])
        for side, points in drawn.edges:
            axes.fill(*(corner + points).T, color=COLOURS[side == "O"], alpha=0.6, linewidth=0)
        for cell, (mark, (x, y)) in enumerate(zip(board, corner + drawn.centres, strict=True)):
            sides, radius, turn = _SHAPES[drawn.shape]
            style = {"fc": "#bfe6d2" if cell in shaded else "white", "ec": "#999999", "lw": 0.6}
            axes.add_patch(RegularPolygon((x, y), sides, radius=radius, orientation=turn, **style))
            if mark != ".":
                colour = COLOURS[mark == "O"]
                axes.text(x, y + 0.06, mark, color=colour, ha="center", va="center", weight="bold")
    return figure


def save_figure(figure: Figure, *paths: Path) -> None:
    """As PNG or SVG, by each path's suffix."""
    for path in paths:
        write_bytes(path, _rendered(figure, path.suffix[1:]))


def _rendered(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    dated = ("Creator", "Date", "Format", "Type") if kind == "svg" else ("Software",)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pipeline"}):
        figure.savefig(content, format=kind, dpi=100, metadata=dict.fromkeys(dated))
    return content.getvalue()


def chart_svg(chart: Chart) -> str:
    """One chart on its own, so that a page can lay its charts out for any width."""
    # Placed by hand, in inches, since matplotlib's own layout takes longer than the drawing.
    under = 0.55 + _legend_inches(chart)
    height = under + 2.55 + 0.18 * chart.title.count("\n")
    figure = Figure(figsize=(4.1, height))
    _draw(figure.add_axes((0.15, under / height, 0.82, 2.2 / height)), chart)
    text = _rendered(figure, "svg").decode()
    return text[text.index("<svg") :]
