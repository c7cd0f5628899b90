"""Compare a sweep's settings in pairs of jobs with the same seed."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pipeline.config.settings import choices_text
from pipeline.errors import require
from pipeline.evaluation.intervals import interval_of_mean
from pipeline.reporting.text import NO_FRACTIONS, Table, counted, listed
from pipeline.sweeps.study import FOLD, Outcome, SeedStats, by_setting, metric_title, stats_of

Choices = dict[str, str]

_LOWER_IS_BETTER = ("mistakes", "classes", "wrong_top", "_values", "missed_wins", *NO_FRACTIONS)
_LEVEL = 0.05


class Difference:
    """A setting's metric less a baseline's, for each seed that both have."""

    def __init__(
        self, setting: Choices, baseline: Choices, own: SeedStats, values: list[float]
    ) -> None:
        from scipy import stats  # slow to import

        self.setting, self.baseline, self.stats, self.values = setting, baseline, own, values
        self.metric, self.mean, self.interval = own.name, fmean(values), None
        if own.is_boolean or len(set(values)) == 1:  # the sign test, which is then McNemar's
            wins = [value > 0 for value in values if value]
            self.p = float(stats.binomtest(sum(wins), len(wins)).pvalue) if wins else 1.0
        else:
            self.interval = interval_of_mean(values)
            self.p = float(stats.ttest_1samp(values, 0).pvalue)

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
            "p": round(self.p, 10),
        }

    def text(self) -> str:
        """A fraction in percentage points, and any other number as it is."""
        numbers = [self.mean, *(self.interval or ())]
        scale = 100 if self.stats.is_fraction else 1
        digits = 1 if self.stats.is_count else 4 if 0 < scale * max(map(abs, numbers)) < 0.01 else 2
        mean, *ends = (f"{scale * number:+,.{digits}f}" for number in numbers)
        if ends:
            return f"{mean} ({ends[0]} to {ends[1]})"
        return f"{mean} (p = {self.p:.2g})" if self.values[1:] and any(self.values) else mean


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
            row[each.metric] = each.text() + " *" * (each.p < _LEVEL)
        cells = [[*pair, *(row.get(name, "-") for name in metrics)] for pair, row in rows.items()]
        return ["setting", "baseline", *map(metric_title, metrics)], cells

    def headline(self, metrics: Sequence[str]) -> str:
        """The first of these metrics by which one setting beats every other beyond chance decides,
        unless an earlier one has it beaten."""
        if not self.settings[1:]:
            return "There is one setting, and nothing to compare."
        beaten: list[Choices] = []
        for metric in metrics:
            for setting in self.settings:
                others = [each for each in self.settings if each != setting]
                pairs = (self._difference(setting, other, metric) for other in others)
                is_lower = metric.endswith(_LOWER_IS_BETTER)
                wins = [d for d in pairs if d and d.p < _LEVEL and (d.mean < 0) == is_lower]
                if len(wins) == len(others) and setting not in beaten:
                    return self._winner(min(wins, key=lambda each: abs(each.mean)))
                beaten += [each.baseline for each in wins]
        names = listed(list(map(metric_title, metrics)))
        if beaten:
            return f"By {names}, the leading settings were not told apart. Stars mark what was."
        return f"Nothing was told apart: by {names}, no setting differs from another beyond chance."

    def _winner(self, margin: Difference) -> str:
        jobs = [job for _, group in self.groups for job in group]
        tests = {(_pair_key(job), job.metric("test_hash")) for job in jobs}
        is_unfair = margin.metric.startswith("test.") and len(tests) > len({*map(_pair_key, jobs)})
        seeds = counted(len(margin.values), "seed")
        caveat = " The settings have different test sets, which may explain that." * is_unfair
        return (
            f"The best setting is {choices_text(margin.setting)}, by "
            f"{metric_title(margin.metric)}: {margin.text()} against the next, "
            f"{choices_text(margin.baseline)}, over the {seeds} that both have.{caveat}"
        )

    def _difference(self, setting: Choices, baseline: Choices, metric: str) -> Difference | None:
        """A seed's folds train on overlapping data, so they count as one, by their mean."""
        ours, others = (
            [j for c, g in self.groups if c == s for j in g] for s in (setting, baseline)
        )
        theirs, by_seed = {_pair_key(job): job.metric(metric) for job in others}, defaultdict(list)
        for job in ours:
            own, other = job.metric(metric), theirs.get(_pair_key(job))
            if isinstance(own, int | float) and isinstance(other, int | float):
                by_seed[job.seed].append(own - other)
        if setting == baseline or not by_seed:
            return None
        values = [round(fmean(each), 9) for each in by_seed.values()]  # or noise parts equals
        return Difference(setting, baseline, stats_of(ours, metric), values)


def _pair_key(job: Outcome) -> tuple[int, str | None]:
    return job.seed, job.choices.get(FOLD)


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
