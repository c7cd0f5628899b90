"""The text, the CSV files, the plot and the page of `ttt grade`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.evaluation import grades as grading
from pipeline.evaluation.grades import Grade
from pipeline.reporting.glossary import meaning, title
from pipeline.reporting.pages import render_page
from pipeline.reporting.plots import COLOURS, Chart, Series, charts_figure, save_png
from pipeline.reporting.summary import Table
from pipeline.reporting.text import chance, explain, format_metric, listed, percent, table, verdict
from pipeline.runtime.files import write_csv, write_text
from pipeline.runtime.validation import flatten

PAGE, CURVE = "report.html", "curve.png"

_SHOWN = ("optimal", "optimal_decisive", "mistakes", "value_accuracy")
_MOST_NAMED = 5
_BAR = 24  # characters


@dataclass(frozen=True)
class GradeReport:
    grades: Sequence[Grade]
    scope: str  # which positions the figures are of

    @property
    def graded(self) -> list[Grade]:
        return [each for each in self.grades if not each.error]

    @property
    def series(self) -> list[grading.Series]:
        return grading.series_among(self.grades)

    @property
    def metrics(self) -> list[str]:
        return [name for name in _SHOWN if any(name in each.metrics for each in self.grades)]

    @property
    def has_certificates(self) -> bool:
        return any(each.certificate for each in self.grades)

    def terms(self) -> list[tuple[str, str]]:
        names = self.metrics + ["failure_chance", "exploitability"] * self.has_certificates
        return [(title(name), meaning(name)) for name in names]

    def summary(self) -> Table:
        header = ["player", *map(title, self.metrics)]
        header += ["fails first", "fails second", "exploitability"] * self.has_certificates
        rows = [
            [
                each.entrant.name,
                *(format_metric(each.metrics, name) for name in self.metrics),
                *(_danger(each) if self.has_certificates else ()),
                "failed" if each.error else verdict(each.certificate) if each.certificate else "-",
            ]
            for each in self.grades
        ]
        has_last = self.has_certificates or len(self.graded) < len(self.grades)
        last = ["certificate" if self.has_certificates else ""] * has_last
        return header + last, [row[: len(header) + has_last] for row in rows]

    def by_length(self, name: str) -> Table:
        """A row per player, and a column per game length."""
        rows = {each: _by_length(self.graded[each], name) for each in range(len(self.graded))}
        lengths = sorted({length for row in rows.values() for length in row})
        return ["player", *map(str, lengths)], [
            [self.graded[index].entrant.name, *(percent(row.get(n)) for n in lengths)]
            for index, row in rows.items()
            if row
        ]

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
            for series in self.series:
                found = enumerate((each.as_json()[name] for each in series.grades), 1)
                if points := {place: value for place, value in found if value is not None}:
                    lines.append(Series(series.folder, list(points), list(points.values())))
            axis = {"log_y": name == "mistakes", "percent": name == "value_accuracy"}
            charts += [Chart(title(name).capitalize(), "checkpoint", lines, **axis)] * bool(lines)
        return charts

    def histories(self) -> list[str]:
        return [_history(series) for series in self.series if series.certified]

    def text(self) -> str:
        parts = [table(*self.summary()), self.scope]
        parts += [
            f"{title(name).capitalize()}, by game length:\n{table(*self.by_length(name))}"
            for name in self.length_names()
        ]
        parts += [f"Mistakes in {each.folder}:\n{_bars(each.grades)}" for each in self.series]
        parts += self.histories()
        parts += [f"{each.entrant.name} failed: {each.error}" for each in self.grades if each.error]
        return "\n\n".join([*parts, *self._remarks()])

    def _remarks(self) -> list[str]:
        """Those that a figure may be wrong for, once each."""
        players: dict[str, list[str]] = {}
        for each in self.graded:
            for remark in each.remarks:
                players.setdefault(remark, []).append(each.entrant.name)
        return [f"{_some(names)}: {remark}" for remark, names in players.items()]

    def write(self, folder: Path) -> list[str]:
        """The names of the files that were written."""
        page = render_page("grades.html", report=self, explain=explain)
        rows = [each.as_json() for each in self.grades]
        by_length = [{"player": row["player"], **at} for row in rows for at in row["by_length"]]
        (folder / CURVE).unlink(missing_ok=True)  # an older one would contradict the rest
        write_csv(folder / "grades.csv", list(map(_csv_row, self.grades)))
        write_csv(folder / "by_length.csv", [_without_intervals(row) for row in by_length])
        if charts := self.curve_charts():
            save_png(charts_figure(charts), folder / CURVE)
        write_text(folder / PAGE, page)
        return [PAGE, "grades.csv", "by_length.csv", *([CURVE] if charts else [])]


def _danger(graded: Grade) -> list[str]:
    proof = graded.certificate
    if proof is None or proof.failure_chance is None:
        return ["-"] * 3
    if proof.losing_line and not any(proof.failure_chance.values()):
        return ["< 1e-300"] * 3
    return [*map(chance, proof.failure_chance.values()), f"{proof.exploitability:.3g}"]


def _by_length(graded: Grade, name: str) -> dict[int, float]:
    return {row["length"]: row[name] for row in graded.metrics["by_length"] if name in row}


def _short(graded: Grade) -> str:
    name = graded.entrant.name
    return (name.partition(f"{graded.entrant.series}/")[2] or name)[-38:]


def _some(names: Sequence[str]) -> str:
    more = [f"{len(names) - _MOST_NAMED:,} more"] if len(names) > _MOST_NAMED else []
    return listed([*names[:_MOST_NAMED], *more])


def _history(series: grading.Series) -> str:
    first, count = series.first_unbeatable, len(series.grades)
    ungraded = count - len(series.certified)
    caveat = f" Left out, since they failed: {ungraded}." if ungraded else ""
    if first is None:
        return f"In {series.folder}, none of the {count} checkpoints is proved unbeatable.{caveat}"
    place = series.grades.index(first) + 1
    opening = (
        f"In {series.folder}, the net first became unbeatable at {_short(first)}, checkpoint "
        f"{place} of {count},"
    )
    if not series.relapses:
        return f"{opening} and stayed so.{caveat}"
    last = series.unbeatable_from
    ending = f"It stayed unbeatable from {_short(last)} on." if last else "The last one is not."
    relapses = _some(list(map(_short, series.relapses)))
    return f"{opening} but did not stay so: it lost that at {relapses}. {ending}{caveat}"


def _bars(grades: Sequence[Grade]) -> str:
    most = max(each.metrics.get("mistakes", 0) for each in grades) or 1
    rows = [
        [_short(each), "#" * -(-_BAR * each.metrics.get("mistakes", 0) // most), shown]
        for each in grades
        for shown in [format_metric(each.metrics, "mistakes")]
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


def _without_intervals(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if not key.endswith("_interval")}
