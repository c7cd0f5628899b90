"""The HTML report of an evaluation."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any
from urllib.parse import quote

import numpy as np

from pipeline.evaluation.mistakes import Example
from pipeline.evaluation.ranking import RULE
from pipeline.evaluation.results import LOGGED, Evaluation, Results
from pipeline.game.notation import describe_rules, mover_view
from pipeline.game.policy import move_probabilities
from pipeline.reporting import summary
from pipeline.reporting.glossary import title
from pipeline.reporting.pages import render_page
from pipeline.reporting.plots import Chart, Series
from pipeline.reporting.scope import part_title, scope

Curves = Sequence[Mapping[str, float]]

_CURVE_TITLES = {
    "train_loss": "Training loss",
    "train_accuracy": "Training accuracy",
    "validation_accuracy": "Validation accuracy",
    "mistakes": "Mistakes in all positions",
    "exploitability": "Exploitability",
}


def render_report(results: Results, curves: Mapping[str, Curves]) -> str:
    return render_page(
        "report.html",
        results=results,
        game=results.dataset.game,
        summary=summary,
        scope=scope(results),
        rule=RULE,
        length_charts=_length_charts(results),
        learning_charts=_learning_charts(curves),
        examples={name: _examples(net) for name, net in results.nets.items()},
        names_of=_metric_names,
        rules=describe_rules(results.dataset.game),
    )


def with_sweep_link(page: str, job: str, sweep: str) -> str:
    """A job's report, with a line under its heading for each sweep that it is part of."""
    link = f'<a href="../../sweeps/{quote(sweep)}/summary.html">{escape(sweep)}</a>'
    line = f'<p class="note">This is the job <b>{escape(job)}</b>, run for the sweep {link}.</p>'
    others = "\n".join(each for each in page.split("\n") if link not in each)
    return page if line in page else others.replace("</h1>", f"</h1>\n{line}", 1)


def _metric_names(metrics: Mapping[str, Any]) -> list[str]:
    return [name for name in metrics if name != "by_length" and not name.endswith("_interval")]


def _length_charts(results: Results) -> list[Chart]:
    """For each metric: the test, and then all positions."""
    names = [results.headline_metric, results.main_metric] if results.is_sample else []
    rows = dict.fromkeys(names or results.shown_metrics, results.players)
    if results.value_nets:
        rows["value_accuracy"] = results.value_nets
    return [
        Chart(
            f"{title(name).capitalize()},\n{part_title(results, part)}",
            "game length",
            [_series(results, player, part, name) for player in players],
            percent=True,
        )
        for name, players in rows.items()
        for part in dict.fromkeys([results.headline_part, "all"])
    ]


def _series(results: Results, player: str, part: str, name: str) -> Series:
    rows = [row for row in results.players[player].by_length(part) if row[name] is not None]
    interval = [row[f"{name}_interval"] for row in rows if f"{name}_interval" in row]
    is_baseline = player in results.baselines and player != LOGGED
    return Series(player, {row["length"]: row[name] for row in rows}, interval, is_baseline)


def _learning_charts(curves: Mapping[str, Curves]) -> list[Chart]:
    charts = []
    for name, heading in _CURVE_TITLES.items():
        series = [
            Series(net, {row["epoch"]: row[name] for row in rows})
            for net, rows in curves.items()
            if all(name in row for row in rows)
        ]
        if series:
            is_accuracy, is_count = name.endswith("accuracy"), name == "mistakes"
            charts.append(Chart(heading, "epoch", series, percent=is_accuracy, log_y=is_count))
    return charts


def _examples(net: Evaluation) -> dict[str, list[tuple[Example, list[float]]]]:
    """Per kind of mistake, each kept example with the net's output on its board."""
    examples, by_kind = net.accuracy.examples, dict[str, list[tuple[Example, list[float]]]]()
    if examples:
        boards = np.concatenate([mover_view(example.board) for example in examples])
        outputs = move_probabilities(net.policy, boards, net.policy.scores(boards))
        for example, output in zip(examples, outputs.tolist(), strict=True):
            by_kind.setdefault(example.kind, []).append((example, output))
    return by_kind
