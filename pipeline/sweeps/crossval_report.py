"""A cross-validation's tables and plots: a held-out figure at every game length."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pipeline.reporting.glossary import title
from pipeline.reporting.plots import Chart, Series
from pipeline.reporting.summary import Table
from pipeline.reporting.text import percent
from pipeline.sweeps.study import Outcome, by_setting

BASELINE = "win-or-block"


def accuracy_of(metrics: dict[str, Any]) -> str | None:
    """The name of top-move accuracy within the last tolerance."""
    names = [n for n in metrics if n.startswith("accuracy_") and not n.endswith("_interval")]
    return names[-1] if names else None


def _label(choices: dict[str, str]) -> str:
    return ", ".join(v if v[:1].isalpha() else f"{k}={v}" for k, v in choices.items()) or "net"


class HeldOut:
    """From outcomes whose folds are pooled. Where there are several seeds, it gives their mean."""

    def __init__(self, pooled: Sequence[Outcome]) -> None:
        self.first = pooled[0].metric("test")
        groups = {_label(choices): group for choices, group in by_setting(pooled)}
        self.tests = {name: [o.metric("test") for o in group] for name, group in groups.items()}
        # Accuracy is against the labels, so the baseline's differs where those do.
        baselines = {n: [o.metric("test", BASELINE) for o in group] for n, group in groups.items()}
        first, *others = baselines.values()
        if all(each == first for each in others):
            self.tests[BASELINE] = first
        else:
            self.tests |= {f"{BASELINE}, {name}": tests for name, tests in baselines.items()}
        self.names = [accuracy_of(self.first) or ""]
        self.names += ["optimal"] if "optimal" in self.first else []
        folds, positions = pooled[0].folds, self.first["positions"]
        self.legend = (
            f"Each class of positions was held out of training in exactly one of {folds} folds, so "
            f"each of these {positions:,} positions is judged by a net that saw neither it nor its "
            "rotations and reflections. The game length is the number of marks on the board. "
            "Where there are several seeds, this is their mean."
        )
        if pooled[0].written["exhaustive"] is False:
            self.legend += " Of this sample, folds and lengths count by their numbers of rows."

    def _shares(self, player: str, name: str) -> list[float]:
        """At each length, and then over all of them."""
        by_seed = ([*test["by_length"], test] for test in self.tests[player])
        return [fmean(row[name] for row in rows) for rows in zip(*by_seed, strict=True)]

    def _lengths(self) -> list[tuple[Any, int]]:
        rows = [*self.first["by_length"], self.first]
        return [(row.get("length", "all"), row["positions"]) for row in rows]

    def table(self, name: str) -> Table:
        columns = zip(*(self._shares(player, name) for player in self.tests), strict=True)
        rows = [
            [str(length), f"{positions:,}", *map(percent, shares)]
            for (length, positions), shares in zip(self._lengths(), columns, strict=True)
        ]
        players = [
            f"{player} (baseline)" if player.startswith(BASELINE) else player
            for player in self.tests
        ]
        return ["length", "positions", *players], rows

    def chart(self, name: str) -> Chart:
        lengths = [length for length, _ in self._lengths()[:-1]]
        series = [
            Series(
                player,
                lengths,
                self._shares(player, name)[:-1],
                is_baseline=player.startswith(BASELINE),
            )
            for player in self.tests
        ]
        return Chart(f"Held-out {title(name)}", "game length", series, percent=True)

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"player": player, "length": length, "positions": positions}
            | {name: round(self._shares(player, name)[index], 10) for name in self.names}
            for player in self.tests
            for index, (length, positions) in enumerate(self._lengths())
        ]
