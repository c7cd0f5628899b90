"""A sweep's table, its plots with 95% intervals, its page, and a CSV of every job."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from pipeline.config.settings import StudyConfig, choices_text
from pipeline.dataset.positions import GIVEN
from pipeline.evaluation.ranking import CRITERIA
from pipeline.evaluation.results import GAME_METRICS
from pipeline.reporting import glossary
from pipeline.reporting.pages import render_page
from pipeline.reporting.plots import Chart, Series, charts_figure, save_figure
from pipeline.reporting.summary import DISTRIBUTIONS
from pipeline.reporting.text import Table, counted, percent, table, wrapped
from pipeline.runtime.files import remove, write_csv, write_text
from pipeline.runtime.outputs import PNG, SVG
from pipeline.runtime.progress import note
from pipeline.sweeps.crossval import BASELINE, accuracy_of, pool_folds
from pipeline.sweeps.paired import Comparison
from pipeline.sweeps.study import (
    LONGEST_OPENING,
    OPENINGS,
    Outcome,
    SeedStats,
    by_setting,
    is_held_out,
    metric_title,
)

PAGE = "summary.html"

_PLOTS = {"summary.png": PNG, "summary.svg": SVG}
FILES = {  # each with the pattern that it is known by
    PAGE: rb'<title>The sweep .*<h2 id="jobs">',
    "summary.txt": rb"\b(seeds|nets)  .*(Figures|Metrics) are ",
    "jobs.csv": rb"\A[^\n]*seed,[^\n]*job\n",
    "held_out.csv": rb"\Aplayer,length,positions,",
    "paired.csv": rb"\Asetting,baseline,metric,difference,",
    **_PLOTS,
}
_PAIRED = (
    "Each is the mean difference between jobs with the same seed, in percentage points for a "
    "fraction, with its 95% t interval. A yes or no, and equal differences, get the p of an exact "
    "sign test instead. A star marks p < 0.05; of many comparisons, one in twenty gets it by luck."
)
_PARTS = {
    "test": "on the positions that were held out of training",
    "all": "on all positions, those of training included",
    OPENINGS: f"on all positions with at most {LONGEST_OPENING} marks",
    "unbeatable": "how many of the nets are proved to get the game's value against any opponent",
}

_WHOLE_GAME_METRICS = ("certificate.optimal", "certificate.mistakes", "certificate.unbeatable")

Point = tuple[str, SeedStats | None]


def clear_study(folder: Path) -> None:
    remove(*(folder / name for name in FILES))


def write_study(
    study: StudyConfig,
    outcomes: Sequence[Outcome],
    folder: Path,
    failed: Mapping[str, str],
    baseline: dict[str, str],
    fixed: str,
) -> str:
    """Write the sweep's files, and return its text. `failed` has each missing job's reason."""
    study = replace(
        study, figures=(*_known_metrics(study, outcomes), *_on_other_games(study, outcomes))
    )
    held_out, summary = pool_folds(outcomes), _table(study, outcomes)
    charts = [_chart(study, outcomes, name) for name in study.figures]
    charts += [_length_chart(outcomes, name) for name in study.by_length]
    charts = [chart for chart in charts if chart.series]
    tables = {name: held_out.table(name) for name in held_out.names} if held_out else {}
    by_length = [held_out.chart(name) for name in held_out.names] if held_out else []

    comparison, ranking = Comparison(outcomes, baseline), _ranking_metrics(study, outcomes)
    compared = list(dict.fromkeys([*study.figures, *ranking]))
    paired, headline = comparison.table(compared), comparison.headline(ranking)
    if failed:
        job, reason = next(iter(failed.items()))
        which = ", such as" if len(failed) > 1 else ":"
        headline += f" {counted(len(failed), 'job')} failed{which} {job}. {reason}"

    keys, legend = len(by_setting(outcomes)[0][0]), _legend(study, outcomes)
    parts = [f"{table(*summary, keys)}\n{legend}"]
    parts += [f"Held-out {glossary.title(name)}:\n{table(*each)}" for name, each in tables.items()]
    if paired[1]:
        parts.append(
            f"Paired differences by seed (95% interval; * for p < 0.05):\n{table(*paired, 2)}"
        )
    parts += [wrapped(headline), *(f"{job} failed: {why}" for job, why in list(failed.items())[1:])]
    page = render_page(
        "sweep.html",
        name=folder.name,
        headline=headline,
        fixed=fixed,
        table=summary,
        paired=paired,
        paired_legend=_PAIRED,
        legend=legend,
        terms=_terms(compared, outcomes),
        charts=charts,
        held_out=tables,
        held_out_charts=by_length,
        held_out_legend=held_out and held_out.legend,
        jobs=[(choices_text(o.choices) or "the only job", _link(o, folder)) for o in outcomes],
        failed=failed,
    )
    clear_study(folder)
    rows = [
        {**o.choices, "seed": o.seed, **{n: o.metric(n) for n in study.figures}, "job": o.folder}
        for o in outcomes
    ]
    write_csv(folder / "jobs.csv", rows)
    if differences := comparison.differences(compared):
        write_csv(folder / "paired.csv", [each.as_row() for each in differences])
    if held_out:
        write_csv(folder / "held_out.csv", held_out.rows())
    if drawn := [*by_length, *charts]:
        figure = charts_figure(drawn, 2 if len(drawn) == 4 else 3)
        save_figure(figure, *(folder / name for name in _PLOTS))
    write_text(folder / PAGE, page)
    write_text(folder / "summary.txt", "\n\n".join(parts) + "\n")
    return "\n\n".join(parts)


def _ranking_metrics(study: StudyConfig, outcomes: Sequence[Outcome]) -> list[str]:
    """The certificate's, and then the study's first. Agreement with the labels favours easy labels,
    so it counts only where nothing is exact."""
    exact = [f"certificate.{name}" for name in CRITERIA]
    exact = [name for name in exact if None not in [each.metric(name) for each in outcomes]]
    others = [
        name for name in study.figures if not (exact and re.search("accuracy_|agreement", name))
    ]
    return list(dict.fromkeys([*exact, *others[:1]]))


def _on_other_games(study: StudyConfig, outcomes: Sequence[Outcome]) -> list[str]:
    """The metrics of `evaluate.games`, unless the study chooses among them itself."""
    games = dict.fromkeys(game for each in outcomes for game in each.metric("games") or {})
    is_chosen = any(name.startswith("games.") for name in study.figures)
    return [] if is_chosen else [f"games.{game}.{key}" for game in games for key in GAME_METRICS]


def _known_metrics(study: StudyConfig, outcomes: Sequence[Outcome]) -> tuple[str, ...]:
    """The study's metrics that some job has. The defaults gain top-move accuracy, whatever its
    tolerance, and on a sample they lead with the decisive positions."""
    is_default = study.figures == StudyConfig().figures
    known = [name for name in study.figures if _spread(outcomes, name)]
    for name in sorted(set(study.figures) - set(known) - set(StudyConfig().figures)):
        note(f"No job has the metric {name}. See a job's evaluation.json for the names.")
    if not known or (is_default and not all(o.has_exact_labels for o in outcomes)):
        accuracies = dict.fromkeys(accuracy_of(o.metric("all") or {}) for o in outcomes)
        parts = [part for part in ("test", "all") if outcomes[0].metric(part)]
        parts = parts[:1] if known else parts
        known += [f"{part}.{name}" for name in accuracies if name for part in parts]
    if is_default and outcomes[0].written.get("distribution") == GIVEN:
        own = [name for name in ("test.agreement", "all.agreement") if _spread(outcomes, name)]
        whole = [name for name in _WHOLE_GAME_METRICS if _spread(outcomes, name)]
        known = [
            *own[:1],
            *(name for name in known if not name.startswith(("all.", "cert"))),
            *whole,
        ]
    elif is_default and outcomes[0].written.get("exhaustive") is False:
        decisive = [f"test.{name}_decisive" for name in ("optimal", "agreement")]
        known = [name for name in decisive if outcomes[0].metric(name) is not None] + known
    return tuple(known)


def _spread(outcomes: Sequence[Outcome], name: str, player: str | None = None) -> SeedStats | None:
    return SeedStats.of((outcome.metric(name, player) for outcome in outcomes), name)


def _link(outcome: Outcome, folder: Path) -> str:
    job = Path("..", "..", "jobs", outcome.folder)
    names = ("report.html", "summary.txt", "teaching.json")
    present = (name for name in names if (folder.parents[1] / "jobs" / job.name / name).exists())
    return (job / next(present, "")).as_posix()


def _terms(names: Sequence[str], outcomes: Sequence[Outcome]) -> list[tuple[str, str]]:
    words = [word for name in names for word in name.split(".", 1)]
    parts = _PARTS | ({} if is_held_out(outcomes) else {"test": "on the test part of the split"})
    meanings = {glossary.title(word): parts.get(word) or glossary.meaning(word) for word in words}
    return [(term, text) for term, text in meanings.items() if text]


def _table(study: StudyConfig, outcomes: Sequence[Outcome]) -> Table:
    groups = by_setting(outcomes)
    columns: list[tuple[str, str | None]] = [(name, None) for name in study.figures]
    columns += [(n, BASELINE) for n in study.figures[:1] if outcomes[0].metric(n, BASELINE)]
    rows = [
        [*choices.values(), str(len(group)), *(_cell(_spread(group, *c), study) for c in columns)]
        for choices, group in groups
    ]
    titles = [
        f"{player} (baseline) {metric_title(n)}" if player else metric_title(n)
        for n, player in columns
    ]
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


def _cell(spread: SeedStats | None, study: StudyConfig) -> str:
    if spread is None:
        return "-"
    if spread.is_boolean:
        return f"{sum(spread.values)} of {len(spread.values)}"
    if study.median:
        return f"{' '.join(f'{v:g}' for v in spread.values)} (median {median(spread.values):g})"
    if not (spread.is_fraction or spread.is_count):
        return f"{spread.mean:.3g}" + f" ± {spread.deviation:.2g}" * bool(spread.values[1:])
    if not spread.values[1:]:
        return f"{spread.values[0]:,}" if spread.is_count else percent(spread.mean)
    if spread.is_count:
        return f"{spread.mean:,.1f} ± {spread.deviation:,.1f}"
    digits = 4 if 0.9995 < spread.mean < 1 else 2
    return f"{percent(spread.mean)} ± {100 * spread.deviation:.{digits}f}"


def _chart(study: StudyConfig, outcomes: Sequence[Outcome], name: str) -> Chart:
    groups = by_setting(outcomes)
    x_key = study.x if study.x in groups[0][0] else next(iter(groups[0][0]), "")
    lines: dict[str, list[Point]] = {}
    baselines: dict[str, dict[str, list[Outcome]]] = {}  # a line for each game
    for choices, group in groups:
        label = choices_text({k: v for k, v in choices.items() if k != x_key}) or "net"
        x = choices.get(x_key, "all seeds")
        lines.setdefault(label, []).append((x, _spread(group, name)))
        game = choices.get("game") if x_key != "game" else None
        baseline = f"game={game}, {BASELINE}" if game else BASELINE
        baselines.setdefault(baseline, {}).setdefault(x, []).extend(group)
    series = [_series(label, points) for label, points in lines.items()]
    has_baseline = name.endswith(".optimal") or ".accuracy_" in name
    for baseline, at_x in baselines.items() if has_baseline else ():
        points = [(x, _spread(group, name, BASELINE)) for x, group in at_x.items()]
        series.append(replace(_series(baseline, points), is_baseline=True))
    every = _spread(outcomes, name)
    counts = every is not None and every.is_count
    wide = every is not None and counts and max(every.values) > 100 * max(min(every.values), 1)
    shown = [each for each in series if each.x]
    return Chart(
        metric_title(name),
        x_key,
        shown,
        percent=every is None or every.is_fraction,
        log_x=study.log_x,
        log_y=wide,
    )


def _length_chart(outcomes: Sequence[Outcome], name: str) -> Chart:
    chart = Chart(f"{metric_title(name)}, by length", "game length", percent=True)
    for choices, group in by_setting(outcomes):
        found = [outcome.by_length(name) for outcome in group]
        lengths = sorted({length for each in found for length in each})
        points = [(str(n), SeedStats.of([each.get(n) for each in found], name)) for n in lengths]
        chart.series.append(_series(choices_text(choices), points))
    return chart


def _series(name: str, points: Sequence[Point]) -> Series:
    known = [(x, spread) for x, spread in points if spread]
    try:
        places: list[float | str] = [float(x) for x, _ in known]
    except ValueError:
        places = [x for x, _ in known]
    return Series(name, places, [s.mean for _, s in known], [s.interval for _, s in known])
