"""The text, the CSV files, the plot and the page of `ttt grade`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

from pipeline.evaluation.grades import Grade
from pipeline.evaluation.ranking import RULE, Standing, ranks
from pipeline.players.roster import Entrant
from pipeline.reporting.glossary import terms, title
from pipeline.reporting.pages import render_page
from pipeline.reporting.plots import COLOURS, Chart, Series, charts_figure, save_figure
from pipeline.reporting.text import (
    Table,
    abridged,
    chance,
    format_metric,
    percent,
    table,
    verdict,
)
from pipeline.runtime.files import remove, write_csv, write_text
from pipeline.runtime.outputs import PNG, SVG
from pipeline.runtime.validation import flatten

PAGE, CURVES = "report.html", {"curve.png": PNG, "curve.svg": SVG}
FILES = {  # each with the pattern that it is known by
    PAGE: rb"<title>Grades of \d",
    "grades.csv": rb"\Aplayer,positions,mistakes,optimal,",
    "by_length.csv": rb"\Aplayer,length,positions,optimal,|\A\n\Z",
    **CURVES,
}

_SHOWN = ("optimal", "optimal_decisive", "mistakes", "expected_mistakes", "value_accuracy")
_BAR = 24  # characters


@dataclass(frozen=True)
class GradeReport:
    grades: Sequence[Grade]
    scope: str  # which positions the metrics are over
    left_out: Sequence[str] = ()  # a line for each file that is no player, with the reason

    @cached_property
    def ranks(self) -> dict[Entrant, int]:
        standings = [Standing.of(each.certificate, each.metrics) for each in self.graded]
        return dict(zip((each.entrant for each in self.graded), ranks(standings), strict=True))

    @property
    def ranked(self) -> list[Grade]:
        """The best first, and those that failed last. Checkpoints stay in their order."""
        if self.series:
            return list(self.grades)
        return sorted(self.grades, key=lambda each: self.ranks.get(each.entrant, inf))

    def headline(self) -> str:
        best = [each for each in self.graded if self.ranks[each.entrant] == 1]
        if not best:
            return "No player could be graded."
        who = abridged([each.entrant.name for each in best])
        who = f"The best {'are' if best[1:] else 'is'} {who}" if self.grades[1:] else who
        proof = f"{verdict(best[0].certificate)}, " if best[0].certificate else ""
        failed = len(self.grades) - len(self.graded)
        lacking = f" Of the {len(self.grades)} players, {failed} failed and got no grade." * bool(
            failed
        )
        return f"{who}: {proof}{percent(best[0].metrics['optimal'])} optimal moves.{lacking}"

    @property
    def graded(self) -> list[Grade]:
        return [each for each in self.grades if not each.error]

    @property
    def series(self) -> dict[str, list[Grade]]:
        """For each folder of several checkpoints, their grades in order."""
        folders: dict[str, list[Grade]] = {}
        for each in self.grades:
            if each.entrant.series:
                folders.setdefault(each.entrant.series, []).append(each)
        return {folder: grades for folder, grades in folders.items() if len(grades) > 1}

    @property
    def metrics(self) -> list[str]:
        names = [name for name in _SHOWN if any(name in each.metrics for each in self.grades)]
        if all(
            abs(m["expected_mistakes"] - m["mistakes"]) < 0.5
            for m in (g.metrics for g in self.graded)
        ):
            return [name for name in names if name != "expected_mistakes"]
        return names

    @property
    def has_certificates(self) -> bool:
        return any(each.certificate for each in self.grades)

    def terms(self) -> list[tuple[str, str]]:
        return terms(self.metrics + ["failure_chance", "exploitability"] * self.has_certificates)

    def summary(self) -> Table:
        header = ["player", "rank", *map(title, self.metrics)]
        if self.has_certificates:
            header += ["fails first", "fails second", "exploitability", "certificate"]
        elif len(self.graded) < len(self.grades):
            header.append("")  # the column that says which players failed
        rows = [
            [
                each.entrant.name,
                str(self.ranks.get(each.entrant, "-")),
                *(format_metric(each.metrics, name) for name in self.metrics),
                *(_best_response_cells(each) if self.has_certificates else ()),
                "failed" if each.error else verdict(each.certificate) if each.certificate else "-",
            ]
            for each in self.ranked
        ]
        return header, [row[: len(header)] for row in rows]

    def by_length(self, name: str) -> Table:
        """A row per player, and a column per game length."""
        rows = [(g.entrant.name, _by_length(g, name)) for g in self.ranked if not g.error]
        lengths = sorted({length for _, row in rows for length in row})
        cells = [[player, *(percent(row.get(n)) for n in lengths)] for player, row in rows if row]
        return ["player", *map(str, lengths)], cells

    def length_names(self) -> list[str]:
        return [name for name in ("optimal", "value_accuracy") if name in self.metrics]

    def length_charts(self) -> list[Chart]:
        """Of as many players as there are colours, spread evenly."""
        count = min(len(self.graded), len(COLOURS))
        shown = [self.graded[(len(self.graded) - 1) * i // max(count - 1, 1)] for i in range(count)]
        charts = []
        for name in self.length_names():
            rows = [(_short(each), _by_length(each, name)) for each in shown]
            lines = [Series(player, list(row), list(row.values())) for player, row in rows if row]
            charts += [Chart(title(name).capitalize(), "game length", lines, percent=True)]
        return [chart for chart in charts if chart.series]

    def curve_charts(self) -> list[Chart]:
        charts = []
        for name in ("mistakes", "exploitability", "value_accuracy"):
            lines = []
            for folder, grades in self.series.items():
                found = enumerate((each.as_json()[name] for each in grades), 1)
                if points := {place: value for place, value in found if value is not None}:
                    lines.append(Series(folder, list(points), list(points.values())))
            axis = {"log_y": name == "mistakes", "percent": name == "value_accuracy"}
            charts += [Chart(title(name).capitalize(), "checkpoint", lines, **axis)] * bool(lines)
        return charts

    def histories(self) -> list[str]:
        certified = {each.entrant.series for each in self.grades if each.certificate}
        return [_history(name, grades) for name, grades in self.series.items() if name in certified]

    def text(self) -> str:
        parts = [table(*self.summary()), f"{self.headline()} {self.scope}"]
        parts += [
            f"{title(name).capitalize()}, by game length:\n{table(*self.by_length(name))}"
            for name in self.length_names()
        ]
        parts += [f"Mistakes in {folder}:\n{_bars(each)}" for folder, each in self.series.items()]
        parts += self.histories()
        parts += [f"{each.entrant.name} failed: {each.error}" for each in self.grades if each.error]
        return "\n\n".join([*parts, *self._remarks()])

    def _remarks(self) -> list[str]:
        """Each distinct warning about the metrics, with the players that it concerns."""
        players: dict[str, list[str]] = {}
        for each in self.graded:
            for remark in each.remarks:
                players.setdefault(remark, []).append(each.entrant.name)
        return [f"{abridged(names)}: {remark}" for remark, names in players.items()]

    def write(self, folder: Path) -> list[str]:
        """The names of the files that were written."""
        page = render_page(
            "grades.html", report=self, rule=RULE if self.has_certificates else "mistakes"
        )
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


def _history(folder: str, grades: list[Grade]) -> str:
    """When a run's checkpoints first became unbeatable, and whether they stayed so."""
    certified, count = [each for each in grades if each.certificate], len(grades)
    proved = [bool(each.certificate and each.certificate.unbeatable) for each in certified]
    failed = count - len(certified)
    caveat = f" Left out, since they failed: {failed}." if failed else ""
    if not any(proved):
        return f"In {folder}, none of the {count} checkpoints is proved unbeatable.{caveat}"
    first = proved.index(True)
    opening = (
        f"In {folder}, the net first became unbeatable at {_short(certified[first])}, checkpoint "
        f"{grades.index(certified[first]) + 1} of {count},"
    )
    relapses = [index for index in range(first, len(proved)) if not proved[index]]
    if not relapses:
        return f"{opening} and stayed so.{caveat}"
    ending = "The last one is not."
    if proved[-1]:
        ending = f"It stayed unbeatable from {_short(certified[relapses[-1] + 1])} on."
    names = abridged([_short(certified[index]) for index in relapses])
    return f"{opening} but did not stay so: it lost that at {names}. {ending}{caveat}"


def _bars(grades: Sequence[Grade]) -> str:
    counts = [each.metrics.get("mistakes", 0) for each in grades]
    most = max(counts) or 1
    rows = [
        [_short(each), "#" * -(-_BAR * count // most), format_metric(each.metrics, "mistakes")]
        for each, count in zip(grades, counts, strict=True)
    ]
    return table(rows[0], rows[1:], left=2)


def _csv_row(graded: Grade) -> dict[str, Any]:
    row = graded.as_json()
    row |= {
        "failure_chance": row["failure_chance"] or {"first": None, "second": None},
        "certificate": graded.certificate and verdict(graded.certificate),
        "remarks": " ".join(graded.remarks),
        "error": graded.error and " ".join(graded.error.split()),
    }
    return flatten({key: value for key, value in row.items() if key != "by_length"})
