"""A sweep's table, its plot with 95% intervals, and a CSV of every job."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from pipeline.evaluation.plots import Chart, Series, charts_figure, save_png
from pipeline.evaluation.study import Outcome, Spread, Study, by_setting
from pipeline.evaluation.text import percent, table
from pipeline.files import write_csv, write_text
from pipeline.progress import note

_BASELINE = "win-or-block"

Point = tuple[str, Spread | None]


def clear_study(folder: Path) -> None:
    for name in ("jobs.csv", "summary.txt", "summary.png"):
        (folder / name).unlink(missing_ok=True)


def write_study(study: Study, outcomes: Sequence[Outcome], folder: Path) -> str:
    """Write `jobs.csv`, `summary.txt` and `summary.png`, and return the table."""
    known = [name for name in study.figures if Spread.of([o.figure(name) for o in outcomes])]
    for name in sorted(set(study.figures) - set(known) - set(Study().figures)):
        note(f"No job has the figure {name}. See a job's evaluation.json for the names.")
    if not known:  # a game without exact figures
        loosest = [name for name in outcomes[0].figure("all") or {} if name.startswith("accuracy")]
        names = [name for name in loosest if not name.endswith("_interval")][-1:]
        known = [f"{part}.{name}" for name in names for part in ("test", "all")]
    study = replace(study, figures=tuple(known))
    rows = [
        {**o.choices, "seed": o.seed, **{name: o.figure(name) for name in known}, "job": o.folder}
        for o in outcomes
    ]
    clear_study(folder)
    write_csv(folder / "jobs.csv", rows)
    text = _table(study, outcomes)
    write_text(folder / "summary.txt", text + "\n")
    charts = [_chart(study, outcomes, name) for name in study.figures]
    charts += [_length_chart(outcomes, name) for name in study.by_length]
    if charts := [chart for chart in charts if chart.series]:
        save_png(charts_figure(charts, 2 if len(charts) == 4 else 3), folder / "summary.png")
    return text


def _title(name: str) -> str:
    return name.removeprefix("certificate.").replace(".", " ", 1).replace("_", " ")


def _table(study: Study, outcomes: Sequence[Outcome]) -> str:
    groups = by_setting(outcomes)
    keys = list(groups[0][0])
    columns: list[tuple[str, str | None]] = [(name, None) for name in study.figures]
    columns += [
        (name, _BASELINE) for name in study.figures[:1] if outcomes[0].figure(name, _BASELINE)
    ]
    rows = [
        [
            *choices.values(),
            str(len(group)),
            *(_cell(Spread.of([o.figure(*column) for o in group]), study) for column in columns),
        ]
        for choices, group in groups
    ]
    header = [*keys, "seeds", *(f"{player or ''} {_title(n)}".strip() for n, player in columns)]
    sampled = any(o.written.get("exhaustive") is False for o in outcomes)
    scope = "sampled; each job's report has the intervals" if sampled else "exhaustive"
    legend = "Each seed's value" if study.median else "Mean ± standard deviation over the seeds"
    return f"{table(header, rows, len(keys))}\n{legend}. Figures are {scope}."


def _cell(spread: Spread | None, study: Study) -> str:
    if spread is None:
        return "-"
    if spread.is_verdict:
        return f"{sum(spread.values)} of {len(spread.values)}"
    if study.median:
        return f"{' '.join(f'{v:g}' for v in spread.values)} (median {median(spread.values):g})"
    if spread.is_count:
        return f"{spread.mean:,.1f} ± {spread.deviation:,.1f}"
    digits = 4 if 0.9995 < spread.mean < 1 else 2
    return f"{percent(spread.mean)} ± {100 * spread.deviation:.{digits}f}"


def _chart(study: Study, outcomes: Sequence[Outcome], name: str) -> Chart:
    groups = by_setting(outcomes)
    x_key = study.x if study.x in groups[0][0] else next(iter(groups[0][0]), "")
    lines: dict[str, list[Point]] = {}
    at_x: dict[str, list[Outcome]] = {}
    for choices, group in groups:
        label = ", ".join(value for key, value in choices.items() if key != x_key) or "net"
        x = choices.get(x_key, "all seeds")
        lines.setdefault(label, []).append((x, Spread.of([o.figure(name) for o in group])))
        at_x.setdefault(x, []).extend(group)
    series = [_series(label, points) for label, points in lines.items()]
    if name.endswith(".optimal"):
        points = [(x, Spread.of([o.figure(name, _BASELINE) for o in g])) for x, g in at_x.items()]
        series.append(replace(_series(_BASELINE, points), is_baseline=True))
    every = Spread.of([outcome.figure(name) for outcome in outcomes])
    counts = every is not None and every.is_count
    wide = every is not None and counts and max(every.values) > 100 * max(min(every.values), 1)
    shown = [each for each in series if each.x]
    return Chart(_title(name), x_key, shown, percent=not counts, log_x=study.log_x, log_y=wide)


def _length_chart(outcomes: Sequence[Outcome], name: str) -> Chart:
    chart = Chart(f"{_title(name)}, by length", "game length", percent=True)
    for choices, group in by_setting(outcomes):
        found = [outcome.by_length(name) for outcome in group]
        lengths = sorted({length for each in found for length in each})
        points = [(str(n), Spread.of([each.get(n) for each in found])) for n in lengths]
        chart.series.append(_series(", ".join(choices.values()), points))
    return chart


def _series(name: str, points: Sequence[Point]) -> Series:
    known = [(x, spread) for x, spread in points if spread]
    try:
        places: list[float | str] = [float(x) for x, _ in known]
    except ValueError:
        places = [x for x, _ in known]
    return Series(name, places, [s.mean for _, s in known], [s.interval for _, s in known])
