"""Cross-validation: the test metrics of all folds, pooled into held-out metrics per game length."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from pipeline.config.settings import choices_text
from pipeline.evaluation.accumulator import Metrics
from pipeline.reporting.glossary import title
from pipeline.reporting.plots import Chart, Series
from pipeline.reporting.text import Table, percent
from pipeline.runtime.progress import note
from pipeline.sweeps.study import FOLD, Outcome, by_setting, is_held_out

BASELINE = "win-or-block"


def accuracy_of(metrics: Metrics) -> str | None:
    """The name of top-move accuracy within the last tolerance."""
    names = [n for n in metrics if n.startswith("accuracy_") and not n.endswith("_interval")]
    return names[-1] if names else None


class HeldOut:
    """Tables and charts of outcomes whose folds are pooled, averaged over the seeds."""

    def __init__(self, pooled: Sequence[Outcome]) -> None:
        first = pooled[0].metric("test")
        self.lengths = [row["length"] for row in first["by_length"]]
        self.positions = [row["positions"] for row in (*first["by_length"], first)]
        self.pooled_names = [n for n in first if n == "optimal" or n == accuracy_of(first)]
        self.names = ["optimal"] if "optimal" in first else []
        if not all(each.has_exact_labels for each in pooled):
            self.names.append(accuracy_of(first) or "")
        groups = {_label(choices): group for choices, group in by_setting(pooled)}
        self.legends = {_label(c): choices_text(c) or "net" for c, _ in by_setting(pooled)}
        self.tests = {name: [o.metric("test") for o in group] for name, group in groups.items()}
        # Accuracy is against the labels, so the baseline's differs where those do.
        baselines = {n: [o.metric("test", BASELINE) for o in group] for n, group in groups.items()}
        baseline, *others = baselines.values()
        if all(each == baseline for each in others):
            self.tests[BASELINE] = baseline
        else:
            self.tests |= {f"{BASELINE}, {name}": tests for name, tests in baselines.items()}
        self.legend = (
            f"Each class of positions was held out of training in exactly one of {pooled[0].folds} "
            f"folds, so each of these {first['positions']:,} positions is judged by a net that saw "
            "neither it nor its rotations and reflections. The game length is the number of marks "
            "on the board. Where there are several seeds, this is their mean."
        )
        if pooled[0].written["exhaustive"] is False:
            self.legend += " Of this sample, folds and lengths count by their numbers of rows."

    def _means(self, player: str, name: str) -> list[float]:
        """At each length, and then over all of them."""
        by_seed = ([*test["by_length"], test] for test in self.tests[player])
        return [fmean(row[name] for row in rows) for rows in zip(*by_seed, strict=True)]

    def table(self, name: str) -> Table:
        columns = (self._means(player, name) for player in self.tests)
        rows = [
            [str(length), f"{count:,}", *map(percent, means)]
            for length, count, *means in zip(
                [*self.lengths, "all"], self.positions, *columns, strict=True
            )
        ]
        players = [
            f"{p} (baseline)" if p.startswith(BASELINE) else self.legends[p] for p in self.tests
        ]
        return ["length", "positions", *players], rows

    def chart(self, name: str) -> Chart:
        series = [
            Series(
                self.legends.get(player, player),
                self.lengths,
                self._means(player, name)[:-1],
                is_baseline=player.startswith(BASELINE),
            )
            for player in self.tests
        ]
        return Chart(f"Held-out {title(name)}", "game length", series, percent=True)

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"player": player, "length": length, "positions": self.positions[index]}
            | {
                name: round(self._means(player, name)[index], 10)
                for name in sorted(self.pooled_names)
            }
            for player in self.tests
            for index, length in enumerate([*self.lengths, "all"])
        ]


def _label(choices: dict[str, str]) -> str:
    return ", ".join(v if v[:1].isalpha() else f"{k}={v}" for k, v in choices.items()) or "net"


def pool_folds(outcomes: Sequence[Outcome]) -> HeldOut | None:
    """Pool each setting and seed that has all its folds; None if none has, or they are unlike."""
    runs = by_setting((outcome for outcome in outcomes if outcome.folds), ignored=[FOLD])
    pooled = [_pool_run(choices, folds) for choices, folds in runs if len(folds) == folds[0].folds]
    if len(pooled) < len(runs):
        note("A setting that lacks some of its folds has no held-out metrics.")
    if pooled and not is_held_out(outcomes):
        note("These nets may have seen their test folds, so there are no held-out metrics.")
        return None
    measured = {
        (*each.by_length("test.positions").items(), accuracy_of(each.metric("test")))
        for each in pooled
    }
    if len(measured) > 1:
        note("For held-out metrics, sweep apart settings that differ in positions or tolerance.")
    return HeldOut(pooled) if len(measured) == 1 else None


def _pool_run(choices: dict[str, str], folds: list[Outcome]) -> Outcome:
    def test(player: str | None) -> dict[str, Metrics]:
        rows = [row for fold in folds for row in fold.metric("test", player)["by_length"]]
        by_length = [
            {"length": length, **_pool_rows([row for row in rows if row["length"] == length])}
            for length in sorted({row["length"] for row in rows})
        ]
        return {"test": {**_pool_rows(rows), "by_length": by_length}}

    first = folds[0].written
    baselines = {name: test(name) for name in first["baselines"]}
    written: dict[str, Any] = {key: first.get(key) for key in ("exhaustive", "labels")}
    written |= {**test(None), "baselines": baselines}
    return replace(folds[0], choices=choices, written=written)


def _pool_rows(rows: list[Metrics]) -> Metrics:
    """Each position counts once. Only the metrics that the tables show are pooled."""
    total = sum(row["positions"] for row in rows)
    names = [name for name in (accuracy_of(rows[0]), "optimal") if name and name in rows[0]]
    return {"positions": total} | {
        name: round(sum(row[name] * row["positions"] for row in rows) / total, 10) for name in names
    }
