"""The HTML report: one file that needs no script and no network."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np

from pipeline.evaluation.plots import Chart, Series, charts_figure, inline_svg
from pipeline.evaluation.results import Evaluation, Results
from pipeline.evaluation.text import explain, figure
from pipeline.game.notation import mover_view, replay
from pipeline.game.policy import readable

Curves = Sequence[Mapping[str, float]]


def render_report(results: Results, curves: Mapping[str, Curves]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("pipeline.evaluation", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("report.html").render(
        results=results,
        game=results.dataset.positions.game,
        by_length_chart=inline_svg(charts_figure(_length_charts(results))),
        learning=inline_svg(charts_figure(_learning_charts(curves))) if curves else "",
        drawn={name: _drawn_mistakes(result) for name, result in results.nets.items()},
        names_of=_figure_names,
        figure=figure,
        explain=explain,
        replay=replay,
    )


def _figure_names(figures: Mapping[str, Any]) -> list[str]:
    return [name for name in figures if name != "by_length" and not name.endswith("_interval")]


def _length_charts(results: Results) -> list[Chart]:
    main = results.main_figure
    views = [("all", main, results.players), ("all", main, results.nets)]
    if results.split["test"]["positions"]:
        views.append(("test", main, results.players))
    charts = []
    for part, name, players in views:
        title = f"{name.replace('_', ' ').capitalize()}, {part} positions"
        alone = players is results.nets
        chart = Chart(title + ", nets alone" * alone, "game length", percent=True)
        for player, result in players.items():
            rows = result.accuracy.parts[part]["by_length"]
            x, y = [row["length"] for row in rows], [row[name] for row in rows]
            interval = [row[f"{name}_interval"] for row in rows if f"{name}_interval" in row]
            chart.series.append(Series(player, x, y, interval, player in results.baselines))
        charts.append(chart)
    return charts


def _learning_charts(curves: Mapping[str, Curves]) -> list[Chart]:
    charts = []
    for name in ("train_loss", "train_accuracy", "validation_accuracy"):
        series = [
            Series(net, [row["epoch"] for row in rows], [row[name] for row in rows])
            for net, rows in curves.items()
            if all(name in row for row in rows)
        ]
        if series:
            title = name.replace("_", " ").capitalize()
            charts.append(Chart(title, "epoch", series, percent=name.endswith("accuracy")))
    return charts


def _drawn_mistakes(result: Evaluation) -> list[tuple[Any, list[float]]]:
    """Each kept mistake with the net's output on its board."""
    mistakes = result.accuracy.mistakes
    if not mistakes:
        return []
    boards = np.concatenate([mover_view(mistake.board) for mistake in mistakes])
    outputs = readable(result.policy.traits, boards, result.policy.scores(boards))
    return list(zip(mistakes, outputs.tolist(), strict=True))
