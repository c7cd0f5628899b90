"""The text, the CSV files, the plot and the page of `ttt grade`."""

from collections.abc import Sequence
from itertools import groupby
from math import inf
from pathlib import Path
from typing import Any

from pipeline.evaluation.grades import GRADED, Grade
from pipeline.evaluation.ranking import RULE, Standing, ranks
from pipeline.game.rules import Game
from pipeline.reporting.glossary import terms, title
from pipeline.reporting.pages import render_page
from pipeline.reporting.plots import COLOURS, Chart, Series, charts_figure, save_figure
from pipeline.reporting.scope import DISTRIBUTIONS
from pipeline.reporting.text import (
    Table,
    abridged,
    chance,
    counted,
    format_metric,
    percent,
    table,
    verdict,
)
from pipeline.runtime.files import remove, write_csv, write_text
from pipeline.runtime.outputs import PNG, SVG
from pipeline.runtime.validation import flatten
from pipeline.search.oracle import oracle

PAGE, CURVES = "report.html", {"curve.png": PNG, "curve.svg": SVG}
FILES = {  # each with the pattern that it is known by
    PAGE: rb"<title>Grades of \d",
    "grades.csv": rb"\Aplayer,positions,mistakes,optimal,",
    "by_length.csv": rb"\Aplayer,length,positions,optimal,|\A\n\Z",
    **CURVES,
}


class GradeReport:
    def __init__(
        self, grades: list[Grade], game: Game | None, file: str | None, left_out: Sequence[str]
    ) -> None:
        """On a `file` of positions, nobody gets a certificate. `left_out` has a line for each file
        that is no player."""
        self.grades, self.game, self.file, self.left_out = grades, game, file, left_out
        self.graded = graded = [each for each in grades if not each.error]
        standings = [Standing.of(each.certificate, each.metrics) for each in graded]
        self.ranks = dict(zip((each.entrant for each in graded), ranks(standings), strict=True))
        runs = [(name, [*run]) for name, run in groupby(grades, lambda each: each.entrant.series)]
        self.series = {folder: run for folder, run in runs if folder and run[1:]}
        # The best first, and those that failed last. Checkpoints stay in their order.
        by_rank = sorted(grades, key=lambda each: self.ranks.get(each.entrant, inf))
        self.ranked = grades if self.series else by_rank
        found = [each.metrics for each in graded]
        self.metrics = [name for name in GRADED if any(name in each for each in found)]
        if found and all(abs(m["expected_mistakes"] - m["mistakes"]) < 0.5 for m in found):
            self.metrics.remove("expected_mistakes")
        self.length_names = [n for n in ("optimal", "value_accuracy") if n in self.metrics]

    def headline(self) -> str:
        """Who is best, and which positions the metrics are over."""
        best = [each for each in self.graded if self.ranks[each.entrant] == 1]
        if not (best and self.game):
            return "No player could be graded."
        who, metrics = abridged([each.entrant.name for each in best]), best[0].metrics
        who = f"The best {'are' if best[1:] else 'is'} {who}" if self.grades[1:] else who
        proof = f"{verdict(best[0].certificate)}, " if best[0].certificate else ""
        text = f"{who}: {proof}{percent(metrics['optimal'])} optimal moves."
        if failed := len(self.grades) - len(self.graded):
            text += f" Of the {len(self.grades)} players, {failed} failed and got no grade."
        scope = f"{counted(metrics['positions'], 'position')} of {self.game}"
        if "optimal_interval" in metrics:
            drawn = DISTRIBUTIONS["sample" if oracle(self.game).has_table else "games"]
            return f"{text} Metrics are over a sample of {scope}, {drawn}."
        return f"{text} Metrics are over all {scope}{f' in {self.file}' * bool(self.file)}."

    def terms(self) -> list[tuple[str, str]]:
        return terms(self.metrics + ["failure_chance", "exploitability"] * (not self.file))

    def summary(self) -> Table:
        response = [] if self.file else ["fails first", "fails second", "exploitability"]
        header = ["player", "rank", *map(title, self.metrics), *response]
        return [*header, "" if self.file else "certificate"], [
            [
                each.entrant.name,
                str(self.ranks.get(each.entrant, "-")),
                *(format_metric(each.metrics, name) for name in self.metrics),
                *_best_response_cells(each)[: len(response)],
                "failed" if each.error else verdict(each.certificate) if each.certificate else "",
            ]
            for each in self.ranked
        ]

    def by_length(self, name: str) -> Table:
        """A row per player, and a column per game length."""
        rows = [(g.entrant.name, _by_length(g, name)) for g in self.ranked if not g.error]
        lengths = sorted({length for _, row in rows for length in row})
        cells = [[player, *(percent(row.get(n)) for n in lengths)] for player, row in rows if row]
        return ["player", *map(str, lengths)], cells

    def length_charts(self) -> list[Chart]:
        """Of as many players as there are colours, spread evenly."""
        count = min(len(self.graded), len(COLOURS))
        shown = [self.graded[(len(self.graded) - 1) * i // max(count - 1, 1)] for i in range(count)]
        charts = []
        for name in self.length_names:
            rows = [(_short(each), _by_length(each, name)) for each in shown]
            lines = [Series(player, row) for player, row in rows if row]
            charts += [Chart(title(name).capitalize(), "game length", lines, percent=True)]
        return [chart for chart in charts if chart.series]

    def curve_charts(self) -> list[Chart]:
        charts = []
        for name in ("mistakes", "exploitability", "value_accuracy"):
            lines = []
            for folder, grades in self.series.items():
                found = enumerate((each.as_json()[name] for each in grades), 1)
                if points := {place: value for place, value in found if value is not None}:
                    lines.append(Series(folder, points))
            axis = {"log_y": name == "mistakes", "percent": name == "value_accuracy"}
            charts += [Chart(title(name).capitalize(), "checkpoint", lines, **axis)] * bool(lines)
        return charts

    def histories(self) -> list[str]:
        certified = {each.entrant.series for each in self.grades if each.certificate}
        return [_history(name, grades) for name, grades in self.series.items() if name in certified]

    def text(self) -> str:
        parts = [table(*self.summary()), self.headline()]
        parts += [
            f"{title(name).capitalize()}, by game length:\n{table(*self.by_length(name))}"
            for name in self.length_names
        ]
        parts += self.histories()
        parts += [f"{each.entrant.name} failed: {each.error}" for each in self.grades if each.error]
        for remark in dict.fromkeys(remark for each in self.graded for remark in each.remarks):
            names = [each.entrant.name for each in self.graded if remark in each.remarks]
            parts.append(f"{abridged(names)}: {remark}")
        return "\n\n".join(parts)

    def write(self, folder: Path) -> list[str]:
        """The names of the files that were written."""
        page = render_page("grades.html", report=self, rule="mistakes" if self.file else RULE)
        by_length = [
            {"player": each.entrant.name}
            | {k: v for k, v in row.items() if not k.endswith("_interval")}
            for each in self.graded
            for row in each.metrics["by_length"]
        ]
        remove(*(folder / name for name in CURVES))  # an older one would contradict the rest
        write_csv(folder / "grades.csv", list(map(_csv_row, self.grades)))
        write_csv(folder / "by_length.csv", by_length)
        if charts := self.curve_charts():
            save_figure(charts_figure(charts), *(folder / name for name in CURVES))
        write_text(folder / PAGE, page)
        return [PAGE, "grades.csv", "by_length.csv", *(CURVES if charts else ())]


def _best_response_cells(graded: Grade) -> list[str]:
    certificate = graded.certificate
    if certificate is None or certificate.failure_chance is None:
        return ["-"] * 3
    if certificate.losing_line and not any(certificate.failure_chance.values()):
        return ["< 1e-300"] * 3
    return [*map(chance, certificate.failure_chance.values()), f"{certificate.exploitability:.3g}"]


def _by_length(graded: Grade, name: str) -> dict[int, float]:
    return {row["length"]: row[name] for row in graded.metrics["by_length"] if name in row}


def _short(graded: Grade) -> str:
    name = graded.entrant.name
    return (name.partition(f"{graded.entrant.series}/")[2] or name)[-38:]


def _history(folder: str, run: list[Grade]) -> str:
    """When a run's checkpoints first became unbeatable, and whether they stayed so."""
    grades = [each for each in run if each.certificate]  # one that failed shows nothing
    proved = [bool(each.certificate and each.certificate.unbeatable) for each in grades]
    if not any(proved):
        return f"In {folder}, none of the {len(run)} checkpoints is proved unbeatable."
    first = proved.index(True)
    relapses = [_short(grades[index]) for index in range(first, len(grades)) if not proved[index]]
    since = f"but lost that at {abridged(relapses)}" if relapses else "and stayed so"
    if relapses and proved[-1]:
        since += f". It stayed unbeatable from {_short(grades[-proved[::-1].index(False)])} on"
    elif relapses:
        since += ". The last one is not"
    since += f". Left out, since they failed: {len(run) - len(grades)}" if grades != run else ""
    return (
        f"In {folder}, the net first became unbeatable at {_short(grades[first])}, checkpoint "
        f"{run.index(grades[first]) + 1} of {len(run)}, {since}."
    )


def _csv_row(graded: Grade) -> dict[str, Any]:
    row = graded.as_json()
    row |= {
        "failure_chance": row["failure_chance"] or {"first": None, "second": None},
        "certificate": graded.certificate and verdict(graded.certificate),
        "remarks": " ".join(graded.remarks),
        "error": graded.error and " ".join(graded.error.split()),
    }
    return flatten({key: value for key, value in row.items() if key != "by_length"})
