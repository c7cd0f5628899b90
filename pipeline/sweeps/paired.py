"""Compare a sweep's settings in pairs of jobs with the same seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pipeline.config.settings import choices_text
from pipeline.errors import require
from pipeline.evaluation.intervals import interval_of_mean
from pipeline.reporting.text import Table, counted, listed, percent
from pipeline.sweeps.study import (
    FOLD,
    Outcome,
    SeedStats,
    by_setting,
    metric_title,
)

Choices = dict[str, str]

_LOWER_IS_BETTER = ("mistakes", "classes", "wrong_top", "wrong_values", "missed_wins")
_FEWEST_ALIKE = 6  # equal differences that a sign test finds beyond chance


@dataclass(frozen=True)
class Difference:
    """A setting's metric less a baseline's, for each seed that both have."""

    setting: Choices
    baseline: Choices
    metric: str
    values: tuple[float, ...]
    is_count: bool

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def interval(self) -> tuple[float, float] | None:
        return interval_of_mean(self.values) if self.values[1:] else None

    @property
    def is_beyond_chance(self) -> bool:
        """A few equal differences give an interval of no width, which shows nothing."""
        if not self.interval or (len(set(self.values)) == 1 and len(self.values) < _FEWEST_ALIKE):
            return False
        return min(self.interval) > 0 or max(self.interval) < 0

    def as_row(self) -> dict[str, Any]:
        low, high = (round(end, 10) for end in self.interval) if self.interval else (None, None)
        return {
            "setting": choices_text(self.setting),
            "baseline": choices_text(self.baseline),
            "metric": self.metric,
            "difference": round(self.mean, 10),
            "low": low,
            "high": high,
            "seeds": len(self.values),
        }

    def text(self) -> str:
        """A count as it is, and a fraction in percentage points."""
        numbers = [self.mean, *(self.interval or ())]
        is_tiny = 0 < max(map(abs, numbers)) < 1e-4
        scale, digits = (1, 1) if self.is_count else (100, 4 if is_tiny else 2)
        mean, *ends = (f"{scale * number:+,.{digits}f}" for number in numbers)
        return f"{mean} ({ends[0]} to {ends[1]})" if ends else mean


class Comparison:
    def __init__(self, outcomes: Sequence[Outcome], baseline: Choices) -> None:
        """`baseline` has some swept keys. A setting's own baseline differs in those alone."""
        self.groups = by_setting(outcomes)
        self.settings = [choices for choices, _ in self.groups]
        self.baseline = baseline or self.settings[0]

    def differences(self, metrics: Sequence[str]) -> list[Difference]:
        pairs = [(each, each | self.baseline) for each in self.settings]
        found = (self._difference(*pair, name) for pair in pairs for name in metrics)
        return [each for each in found if each]

    def table(self, metrics: Sequence[str]) -> Table:
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for each in self.differences(metrics):
            row = rows.setdefault((choices_text(each.setting), choices_text(each.baseline)), {})
            row[each.metric] = each.text() + " *" * each.is_beyond_chance
        cells = [[*pair, *(row.get(name, "-") for name in metrics)] for pair, row in rows.items()]
        return ["setting", "baseline", *map(metric_title, metrics)], cells

    def verdict(self, metric: str) -> str:
        """Which setting is best by this metric, and whether its lead is beyond chance."""
        sign = -1 if metric.endswith(_LOWER_IS_BETTER) else 1
        scored = [(s, stats) for s in self.settings if (stats := self._stats(s, metric))]
        scored.sort(key=lambda each: -sign * each[1].mean)
        if not scored:
            return ""
        (best, stats), name = scored[0], metric_title(metric)
        score = f"{stats.mean:,.1f}" if stats.is_count else percent(stats.mean)
        if not scored[1:]:
            return f"There is one setting, and nothing to compare. Its {name} is {score}."
        level = [choices_text(each) for each, other in scored if other.mean == stats.mean]
        if level[1:]:
            who = listed(level) if len(level) < len(scored) else "all settings"
            return f"No one setting is best: by {name}, {who} are level at {score}."
        sentences = [f"The best setting is {choices_text(best)}, by {name}: {score}."]
        rivals = [("the next best", scored[1][0]), ("its baseline", best | self.baseline)]
        for role, rival in rivals[: 1 + (rivals[0][1] != rivals[1][1])]:
            if lead := self._difference(best, rival, metric):
                sentences.append(_lead_sentence(lead, f"{role}, {choices_text(rival)}"))
        if metric.startswith("test.") and not self._share_tests():
            sentences.append("The settings have different test sets, which may explain a lead.")
        return " ".join(sentences)

    def _jobs(self, setting: Choices) -> list[Outcome]:
        return next((group for choices, group in self.groups if choices == setting), [])

    def _stats(self, setting: Choices, metric: str) -> SeedStats | None:
        return SeedStats.of(job.metric(metric) for job in self._jobs(setting))

    def _difference(self, setting: Choices, baseline: Choices, metric: str) -> Difference | None:
        """A seed's folds train on overlapping data, so they count as one, by their mean."""
        stats = self._stats(setting, metric)
        theirs = {_pair_key(job): job.metric(metric) for job in self._jobs(baseline)}
        by_seed: dict[int, list[float]] = {}
        for job in self._jobs(setting) if setting != baseline else ():
            own, other = job.metric(metric), theirs.get(_pair_key(job))
            if isinstance(own, int | float) and isinstance(other, int | float):
                by_seed.setdefault(job.seed, []).append(own - other)
        values = tuple(map(fmean, by_seed.values()))
        return (
            Difference(setting, baseline, metric, values, stats.is_count)
            if stats and values
            else None
        )

    def _share_tests(self) -> bool:
        tests: dict[tuple[int, str | None], Any] = {}
        jobs = (job for _, group in self.groups for job in group)
        return all(tests.setdefault(_pair_key(j), j.test_hash) == j.test_hash for j in jobs)


def _pair_key(job: Outcome) -> tuple[int, str | None]:
    return job.seed, job.choices.get(FOLD)


def _lead_sentence(lead: Difference, rival: str) -> str:
    amount = lead.text() if lead.is_count else lead.text().replace(" (", " points (")
    if not lead.interval:
        return (
            f"Against {rival}, it differs by {amount}{'' if lead.is_count else ' points'}, and "
            "one seed cannot tell that from chance."
        )
    verdict = "beyond" if lead.is_beyond_chance else "not beyond"
    seeds = counted(len(lead.values), "seed")
    return f"Against {rival}, it differs by {amount} over {seeds}, which is {verdict} chance."


def chosen_baseline(words: Sequence[str], jobs: Sequence[Choices]) -> Choices:
    """The swept keys and values that `study.baseline` names. A word is KEY=VALUE, or a value."""
    swept = {item for job in jobs for item in job.items() if item[0] not in ("seed", FOLD)}
    chosen: Choices = {}
    for word in words:
        key, _, value = word.rpartition("=")
        found = [(k, v) for k, v in swept if key in ("", k) and _plain(v) == _plain(value)]
        require(
            len(found) == 1,
            f"study.baseline names {word}. Give one of the swept values: "
            f"{', '.join(sorted(f'{k}={v}' for k, v in swept)) or 'there are none'}.",
        )
        chosen |= dict(found)
    return chosen


def _plain(value: str) -> float | str:
    try:
        return float(value)
    except ValueError:
        return value.strip("'\"").lower()
