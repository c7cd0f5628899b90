"""The results of a sweep's jobs, and their statistics over the seeds."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from pipeline.dataset.labels import are_optimal_moves
from pipeline.evaluation.intervals import interval_of_mean, wilson
from pipeline.evaluation.metrics import Metrics
from pipeline.reporting import glossary
from pipeline.reporting.plots import Series
from pipeline.reporting.text import NO_FRACTIONS, percent

FOLD = "split.fold"
OPENINGS = "openings"  # a group of metrics: those of `all`, over the shortest positions
LONGEST_OPENING = 2
BASELINE = "win-or-block"


@dataclass(frozen=True)
class Outcome:
    choices: dict[str, str]
    seed: int
    written: dict[str, Any]  # the job's results, as it wrote them in JSON
    folder: Path  # of its reports
    folds: int | None = None  # of the cross-validation that it is one fold of

    def metric(self, name: str, player: str | None = None) -> Any:
        """The net's metric, or a baseline's; None if this job has none."""
        source = self.written.get("baselines", {}).get(player, {}) if player else self.written
        group, _, key = name.partition(".")
        if group == OPENINGS:
            return _over_openings(source.get("all", {}).get("by_length", []), key)
        found = source.get(group)
        if group == "games" and key:  # games.GAME.NAME
            game, _, key = key.rpartition(".")
            found = (found or {}).get(game)
        return found if not key else found.get(key) if isinstance(found, dict) else None

    @property
    def link(self) -> str:
        """From the sweep's page."""
        names = ("report.html", "summary.txt", "teaching.json")
        present = (name for name in names if (self.folder / name).exists())
        return f"../../jobs/{self.folder.name}/{next(present, '')}"

    @property
    def has_exact_labels(self) -> bool:
        return are_optimal_moves(self.written.get("labels") or {})

    def by_length(self, name: str) -> dict[int, Any]:
        group, _, key = name.partition(".")
        return {row["length"]: row.get(key) for row in self.metric(f"{group}.by_length") or []}


def accuracy_of(metrics: Metrics) -> str | None:
    """The name of top-move accuracy within the last tolerance."""
    names = [n for n in metrics if n.startswith("accuracy_") and not n.endswith("_interval")]
    return names[-1] if names else None


def _over_openings(by_length: list[Metrics], name: str) -> float | None:
    rows = [r for r in by_length if r["length"] <= LONGEST_OPENING and r.get(name) is not None]
    if not rows or type(rows[0][name]) is int:
        return sum(row[name] for row in rows) if rows else None
    return fmean([row[name] for row in rows], [row["positions"] for row in rows])


class SeedStats:
    """One metric over the seeds of one setting. It is false if no job has the metric."""

    def __init__(self, name: str, values: Iterable[Any]) -> None:
        self.values = [value for value in values if isinstance(value, int | float)]
        kind = type(self.values[0]) if self.values else float
        self.is_count, self.is_boolean = kind is int, kind is bool
        self.is_fraction = not (kind is int or name.endswith((*NO_FRACTIONS, "expected_mistakes")))
        self.name, self.mean = name, fmean(self.values or [0])

    def __bool__(self) -> bool:
        return bool(self.values)

    @property
    def interval(self) -> tuple[float, float]:
        if self.is_boolean:
            return wilson(self.mean, len(self.values))
        low, high = interval_of_mean(self.values)
        return max(low, 0), min(high, 1) if self.is_fraction else high

    def text(self, with_median: bool) -> str:
        values, mean = self.values, self.mean
        if self.is_boolean or not values:
            return f"{sum(values)} of {len(values)}" if values else "-"
        if with_median:
            return f"{' '.join(f'{value:g}' for value in values)} (median {median(values):g})"
        spread = stdev(values) if values[1:] else 0
        if self.is_count:
            return f"{mean:,.1f} ± {spread:,.1f}" if values[1:] else f"{values[0]:,}"
        if not self.is_fraction:
            return f"{mean:.3g}" + f" ± {spread:.2g}" * bool(values[1:])
        digits = 4 if 0.9995 < mean < 1 else 2
        return percent(mean) + f" ± {100 * spread:.{digits}f}" * bool(values[1:])


def stats_of(outcomes: Iterable[Outcome], name: str, player: str | None = None) -> SeedStats:
    return SeedStats(name, (outcome.metric(name, player) for outcome in outcomes))


def by_setting(
    outcomes: Iterable[Outcome], ignored: Sequence[str] = ("seed", FOLD)
) -> list[tuple[dict[str, str], list[Outcome]]]:
    """Group the outcomes that differ in `ignored` keys alone, under the choices that they share."""
    groups: dict[tuple[tuple[str, str], ...], list[Outcome]] = {}
    for outcome in outcomes:
        shared = tuple(item for item in outcome.choices.items() if item[0] not in ignored)
        groups.setdefault(shared, []).append(outcome)
    return [(dict(shared), group) for shared, group in groups.items()]


def is_held_out(outcomes: Iterable[Outcome]) -> bool:
    return all(outcome.metric("held_out") is not False for outcome in outcomes)


def metric_title(name: str) -> str:
    if name.startswith("games."):
        game, _, key = name.removeprefix("games.").rpartition(".")
        return f"{glossary.title(key)} on {game}"
    group, _, key = name.removeprefix("certificate.").partition(".")
    return f"{group.replace('_', ' ')} {glossary.title(key)}".strip()


def stats_series(name: str, points: Mapping[Any, SeedStats], is_baseline: bool = False) -> Series:
    known: dict[Any, SeedStats] = {x: stats for x, stats in points.items() if stats}
    with suppress(ValueError):
        known = {float(x): stats for x, stats in known.items()}
    means = {x: stats.mean for x, stats in known.items()}
    return Series(name, means, [stats.interval for stats in known.values()], is_baseline)
