"""A sweep's table, its plots with 95% intervals, its page, and a CSV of every job."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.config.settings import DEFAULT_FIGURES, StudyConfig, choices_text
from pipeline.dataset.positions import GIVEN
from pipeline.evaluation.ranking import CRITERIA
from pipeline.evaluation.results import GAME_METRICS
from pipeline.reporting.glossary import meaning, title
from pipeline.reporting.pages import render_page
from pipeline.reporting.plots import Chart, charts_figure, save_figure
from pipeline.reporting.scope import DISTRIBUTIONS
from pipeline.reporting.text import Table, counted, table, wrapped
from pipeline.runtime.files import remove, write_csv, write_text
from pipeline.runtime.outputs import PNG, SVG
from pipeline.runtime.progress import note
from pipeline.sweeps.crossval import pool_folds
from pipeline.sweeps.paired import Choices, Comparison
from pipeline.sweeps.study import (
    BASELINE,
    LONGEST_OPENING,
    OPENINGS,
    Outcome,
    SeedStats,
    accuracy_of,
    by_setting,
    is_held_out,
    metric_title,
    stats_of,
    stats_series,
)

PAGE = "summary.html"

_PLOTS = {"summary.png": PNG, "summary.svg": SVG}
FILES = {  # each with the pattern that it is known by
    PAGE: rb'<title>The sweep .*<h2 id="jobs">',
    "summary.txt": rb"\b(seeds|nets)\s.*(Figures|Metrics) are ",
    "jobs.csv": rb"\A[^\n]*seed,[^\n]*job\n",
    "held_out.csv": rb"\Aplayer,length,positions,",
    "paired.csv": rb"\Asetting,baseline,metric,difference,",
    **_PLOTS,
}
_PARTS = {
    "test": "on the positions that were held out of training",
    "all": "on all positions, those of training included",
    OPENINGS: f"on all positions with at most {LONGEST_OPENING} marks",
    "unbeatable": "how many of the nets are proved to get the game's value against any opponent",
}

_WHOLE_GAME_METRICS = ("certificate.optimal", "certificate.mistakes", "certificate.unbeatable")


def write_study(
    study: StudyConfig,
    outcomes: Sequence[Outcome],
    folder: Path,
    failed: Mapping[str, str],
    fixed: str,
    baseline: Choices,
) -> str:
    """Write the sweep's files, and return its text. `failed` has each missing job's reason."""
    study = replace(study, figures=_known_metrics(study, outcomes))
    held_out, summary = pool_folds(outcomes), _table(study, outcomes)
    charts = [_chart(study, outcomes, name) for name in study.figures]
    charts += [_length_chart(outcomes, name) for name in study.by_length]
    charts = [chart for chart in charts if chart.series]
    comparison, ranking = Comparison(outcomes, baseline), _ranking_metrics(study, outcomes)
    compared = list(dict.fromkeys([*study.figures, *ranking]))
    paired, headline = comparison.table(compared), comparison.headline(ranking)
    failures = [f"{job} failed: {why}" for job, why in failed.items()]
    headline += f" {counted(len(failed), 'job')} did not finish. {failures[0]}" if failed else ""
    legend = _legend(study, outcomes)
    parts = [f"{table(*summary, len(by_setting(outcomes)[0][0]))}\n{legend}"]
    if held_out:
        parts += [f"Held-out {title(n)}:\n{table(*held_out.table(n))}" for n in held_out.names]
    if paired[1]:
        parts += [f"Paired differences by seed (95% interval; * p < 0.05):\n{table(*paired, 2)}"]
    text = "\n\n".join([*parts, wrapped(headline), *failures[1:]])
    words = {"headline": headline, "fixed": fixed, "legend": legend, "failures": failures}
    shown = {"table": summary, "paired": paired, "charts": charts, "held_out": held_out}
    jobs = [(choices_text(o.choices) or "the only job", o.link) for o in outcomes]
    terms = _terms(compared, outcomes)
    page = render_page("sweep.html", name=folder.name, jobs=jobs, terms=terms, **words, **shown)
    remove(*(folder / name for name in FILES))
    rows = [
        {
            **o.choices,
            "seed": o.seed,
            **{n: o.metric(n) for n in study.figures},
            "job": o.folder.name,
        }
        for o in outcomes
    ]
    write_csv(folder / "jobs.csv", rows)
    if differences := comparison.differences(compared):
        write_csv(folder / "paired.csv", [each.as_row() for each in differences])
    if held_out:
        write_csv(folder / "held_out.csv", held_out.rows())
        charts = [*map(held_out.chart, held_out.names), *charts]
    if charts:
        figure = charts_figure(charts, 2 if len(charts) == 4 else 3)
        save_figure(figure, *(folder / name for name in _PLOTS))
    write_text(folder / PAGE, page)
    write_text(folder / "summary.txt", text + "\n")
    return text


def _ranking_metrics(study: StudyConfig, outcomes: Sequence[Outcome]) -> list[str]:
    """The certificate's, and then the study's first. Agreement with the labels favours easy labels,
    so it counts only where nothing is exact."""
    exact = [f"certificate.{name}" for name in CRITERIA]
    exact = [name for name in exact if None not in [each.metric(name) for each in outcomes]]
    others = [n for n in study.figures if not (exact and re.search("accuracy_|agreement", n))]
    return list(dict.fromkeys([*exact, *others[:1]]))


def _known_metrics(study: StudyConfig, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    """The study's metrics that some job has. The defaults gain top-move accuracy, whatever its
    tolerance, and on a sample they lead with the decisive positions."""
    is_default = study.figures == DEFAULT_FIGURES
    known = [name for name in study.figures if stats_of(outcomes, name)]
    for name in sorted(set(study.figures) - set(known) - set(DEFAULT_FIGURES)):
        note(f"No job has the metric {name}. See a job's evaluation.json for the names.")
    if not known or (is_default and not all(o.has_exact_labels for o in outcomes)):
        accuracies = dict.fromkeys(accuracy_of(o.metric("all") or {}) for o in outcomes)
        parts = [part for part in ("test", "all") if outcomes[0].metric(part)]
        parts = parts[:1] if known else parts
        known += [f"{part}.{name}" for name in accuracies if name for part in parts]
    if is_default and outcomes[0].written.get("distribution") == GIVEN:
        own = [name for name in ("test.agreement", "all.agreement") if stats_of(outcomes, name)]
        whole = [name for name in _WHOLE_GAME_METRICS if stats_of(outcomes, name)]
        known = [*own[:1], *(n for n in known if not n.startswith(("all.", "cert"))), *whole]
    elif is_default and outcomes[0].written.get("exhaustive") is False:
        decisive = [f"test.{name}_decisive" for name in ("optimal", "agreement")]
        known = [name for name in decisive if outcomes[0].metric(name) is not None] + known
    if not any(name.startswith("games.") for name in study.figures):  # those of `evaluate.games`
        games = dict.fromkeys(game for each in outcomes for game in each.metric("games") or {})
        known += [f"games.{game}.{key}" for game in games for key in GAME_METRICS]
    return tuple(known)


def _terms(names: Sequence[str], outcomes: Sequence[Outcome]) -> list[tuple[str, str]]:
    words = [word for name in names for word in name.split(".", 1)]
    parts = _PARTS | ({} if is_held_out(outcomes) else {"test": "on the test part of the split"})
    meanings = {title(word): parts.get(word) or meaning(word) for word in words}
    return [(term, text) for term, text in meanings.items() if text]


def _table(study: StudyConfig, outcomes: Sequence[Outcome]) -> Table:
    groups = by_setting(outcomes)
    columns: list[tuple[str, str | None]] = [(name, None) for name in study.figures]
    columns += [(n, BASELINE) for n in study.figures[:1] if outcomes[0].metric(n, BASELINE)]
    rows = []
    for choices, jobs in groups:
        cells = (stats_of(jobs, *column).text(study.median) for column in columns)
        rows.append([*choices.values(), str(len(jobs)), *cells])
    titles = [f"{player} (baseline) " * bool(player) + metric_title(n) for n, player in columns]
    return [*groups[0][0], "nets" if outcomes[0].folds else "seeds", *titles], rows


def _legend(study: StudyConfig, outcomes: Sequence[Outcome]) -> str:
    sampled = any(o.written.get("exhaustive") is False for o in outcomes)
    kinds = {o.written.get("distribution") for o in outcomes}
    source = "".join(f", {text}" for kind, text in DISTRIBUTIONS.items() if kind in kinds)
    scope = f"sampled{source}, and counts are numbers of rows" if sampled else "exhaustive"
    if GIVEN in kinds:
        scope = "over your data, but for the certificate's, which are over the whole game"
    over = "the folds and seeds" if outcomes[0].folds else "the seeds"
    legend = "Each seed's value" if study.median else f"Mean ± standard deviation over {over}"
    if len(outcomes) == len(by_setting(outcomes)):
        legend = "One net per setting, so there is no spread"
    seen = "" if is_held_out(outcomes) else " The test is not held out; each job's report says why."
    return f"{legend}. Metrics are {scope}.{seen}"


def _chart(study: StudyConfig, outcomes: Sequence[Outcome], name: str) -> Chart:
    groups = by_setting(outcomes)
    x_key = study.x if study.x in groups[0][0] else next(iter(groups[0][0]), "")
    lines: dict[tuple[str, str | None], dict[str, list[Outcome]]] = {}  # by label and player
    for choices, group in groups:
        others = {key: value for key, value in choices.items() if key != x_key}
        keys: list[tuple[str, str | None]] = [(choices_text(others) or "net", None)]
        if name.endswith(".optimal") or ".accuracy_" in name:  # a baseline for each game
            game = f"game={others['game']}, " if "game" in others else ""
            keys.append((game + BASELINE, BASELINE))
        for key in keys:
            lines.setdefault(key, {}).setdefault(choices.get(x_key, "all seeds"), []).extend(group)
    series = []
    for (label, player), at in lines.items():
        points = {x: stats_of(jobs, name, player) for x, jobs in at.items()}
        series.append(stats_series(label, points, is_baseline=bool(player)))
    every, shown = stats_of(outcomes, name), [each for each in series if each.points]
    is_wide = every.is_count and max(every.values) > 100 * max(min(every.values), 1)
    return Chart(metric_title(name), x_key, shown, every.is_fraction, study.log_x, is_wide)


def _length_chart(outcomes: Sequence[Outcome], name: str) -> Chart:
    chart = Chart(f"{metric_title(name)}, by length", "game length", percent=True)
    for choices, group in by_setting(outcomes):
        found = [outcome.by_length(name) for outcome in group]
        lengths = sorted({length for each in found for length in each})
        points = {str(n): SeedStats(name, (each.get(n) for each in found)) for n in lengths}
        chart.series.append(stats_series(choices_text(choices), points))
    return chart
