"""Cross-validation: the test metrics of all folds, pooled into held-out metrics per game length."""

from collections.abc import Sequence
from itertools import chain
from statistics import fmean

from pipeline.config.settings import choices_text
from pipeline.evaluation.metrics import Metrics
from pipeline.reporting.glossary import title
from pipeline.reporting.plots import Chart, Series
from pipeline.reporting.text import Table, percent
from pipeline.runtime.progress import note
from pipeline.sweeps.study import BASELINE, FOLD, Outcome, accuracy_of, by_setting, is_held_out


class HeldOut:
    """Tables and charts of the runs that have all their folds, averaged over the seeds."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        first = outcomes[0].metric("test")
        self.names = [name for name in ("optimal", accuracy_of(first)) if name and name in first]
        self.titles, self.columns, baselines = {}, {}, {}
        for choices, group in by_setting(outcomes):
            words = (v if v[:1].isalpha() else f"{k}={v}" for k, v in choices.items())
            self.titles[label := ", ".join(words) or "net"] = choices_text(choices) or "net"
            self.columns[label] = _pooled(group, self.names)
            baselines[f"{BASELINE}, {label}"] = baseline = _pooled(group, self.names, BASELINE)
        # Accuracy is against the labels, so the baseline's differs where those do.
        is_shared = all(each == baseline for each in baselines.values())
        self.columns |= {BASELINE: baseline} if is_shared else baselines
        if all(each.has_exact_labels for each in outcomes):
            self.names = self.names[:1]
        self.legend = (
            f"Each class was held out of training in exactly one of {outcomes[0].folds} folds, so "
            f"each of these {baseline[-1]['positions']:,} positions is judged by a net that saw "
            "neither it nor its rotations and reflections. The game length is the number of marks "
            "on the board. Where there are several seeds, this is their mean."
        )
        if outcomes[0].written["exhaustive"] is False:
            self.legend += " Of this sample, folds and lengths count by their numbers of rows."

    def table(self, name: str) -> Table:
        players = (self.titles.get(player, f"{player} (baseline)") for player in self.columns)
        return ["length", "positions", *players], [
            [str(at[0]["length"]), f"{at[0]['positions']:,}", *(percent(row[name]) for row in at)]
            for at in zip(*self.columns.values(), strict=True)
        ]

    def chart(self, name: str) -> Chart:
        chart = Chart(f"Held-out {title(name)}", "game length", percent=True)
        for player, (*rows, _) in self.columns.items():
            points = {row["length"]: row[name] for row in rows}
            is_baseline = player not in self.titles
            chart.series.append(Series(self.titles.get(player, player), points, None, is_baseline))
        return chart

    def rows(self) -> list[Metrics]:
        return [{"player": player} | row for player, rows in self.columns.items() for row in rows]


def pool_folds(outcomes: Sequence[Outcome]) -> HeldOut | None:
    """None if no setting and seed has all its folds, or if they are unlike."""
    runs = [folds for _, folds in by_setting((o for o in outcomes if o.folds), ignored=[FOLD])]
    whole = [folds for folds in runs if len(folds) == folds[0].folds]
    if len(whole) < len(runs):
        note("A setting that lacks some of its folds has no held-out metrics.")
    if whole and not is_held_out(outcomes):
        note("These nets may have seen their test folds, so there are no held-out metrics.")
        return None
    kinds = {repr((_pooled(folds, []), accuracy_of(folds[0].metric("test")))) for folds in whole}
    if len(kinds) > 1:
        note("For held-out metrics, sweep apart settings that differ in positions or tolerance.")
    return HeldOut(list(chain(*whole))) if len(kinds) == 1 else None


def _pooled(folds: list[Outcome], names: list[str], player: str | None = None) -> list[Metrics]:
    """A row for each length, and one for all. A position counts once for each seed."""
    rows = [row for fold in folds for row in fold.metric("test", player)["by_length"]]
    pooled, seeds = [], len({fold.seed for fold in folds})
    for length in [*sorted({row["length"] for row in rows}), "all"]:
        own = [row for row in rows if length in (row["length"], "all")]
        counts = [row["positions"] for row in own]
        means = {n: round(fmean([row[n] for row in own], counts), 10) for n in sorted(names)}
        pooled.append({"length": length, "positions": sum(counts) // seeds, **means})
    return pooled
