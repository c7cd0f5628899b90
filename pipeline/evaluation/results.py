"""Everything that is known about some nets on one dataset, with the baselines beside them."""

from dataclasses import dataclass
from typing import Any

from pipeline.dataset.bundle import Dataset
from pipeline.dataset.split import describe_split
from pipeline.evaluation.accuracy import Accuracy, measure_accuracy
from pipeline.evaluation.audit import audit_labels
from pipeline.evaluation.certificate import Certificate, certify
from pipeline.evaluation.settings import Evaluating, tolerance_name
from pipeline.evaluation.tally import Figures
from pipeline.evaluation.text import figure, table, verdict
from pipeline.game.policy import Policy, PolicyPlayer
from pipeline.players.baselines import baselines
from pipeline.search.layout import is_solvable

VERSION = 1


@dataclass(frozen=True)
class Result:
    policy: Policy
    accuracy: Accuracy
    certificate: Certificate | None

    def as_json(self) -> dict[str, Any]:
        return {
            "parameters": self.policy.traits.parameters,
            "certificate": self.certificate.as_json() if self.certificate else None,
            **self.accuracy.parts,
        }


@dataclass(frozen=True)
class Results:
    dataset: Dataset
    settings: Evaluating
    nets: dict[str, Result]
    baselines: dict[str, Result]
    audit: Figures | None
    split: dict[str, Any]

    @property
    def players(self) -> dict[str, Result]:
        return self.nets | self.baselines

    @property
    def exact(self) -> bool:
        return self.audit is not None

    @property
    def main_figure(self) -> str:
        loosest = tolerance_name(self.settings.tolerances[-1])
        return "optimal" if self.exact else f"accuracy_{loosest}"

    def scope(self) -> str:
        """Whether the figures are exhaustive or sampled, as a sentence or two."""
        positions = self.dataset.positions
        count = f"{round(positions.counts.sum()):,} positions of {positions.game}"
        if positions.coverage != "sample":
            return f"Exhaustive: all {count}."
        scope = f"Sampled: {count}, uniform within each length; shares have 95% intervals."
        if self.exact:
            return f"{scope} Certificates are exhaustive."
        return (
            f"{scope} Exact figures are not available, since this game is past the solver's "
            "limit: accuracy is agreement with the labels."
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": VERSION,
            "game": str(self.dataset.positions.game),
            "exhaustive": self.dataset.positions.coverage != "sample",
            "exact": self.exact,
            "data_hash": self.dataset.digest,
            "labels": self.dataset.labels.settings,
            "audit": self.audit,
            "split": self.split,
            "nets": {name: result.as_json() for name, result in self.nets.items()},
            "baselines": {name: result.as_json() for name, result in self.baselines.items()},
        }

    def headlines(self) -> dict[str, Figures]:
        """The few figures per player that `dvc metrics show` has room for."""
        headlines: dict[str, Figures] = {}
        for name, result in self.players.items():
            parts = result.accuracy.parts
            headlines[name] = {
                f"{part}_{key}": parts[part][key]
                for part in ("test", "all")
                for key in (self.main_figure, f"{self.main_figure}_interval")
                if key in parts.get(part, {})
            }
            if result.certificate and name in self.nets:
                key = "mistakes_in_sample" if result.certificate.sampled_positions else "mistakes"
                headlines[name][key] = result.certificate.mistakes
                headlines[name]["unbeatable"] = result.certificate.unbeatable
        return headlines

    def summary(self) -> tuple[list[str], list[list[str]]]:
        """The header and rows of the table that sets all players side by side."""
        columns = [("test", self.main_figure), ("all", self.main_figure)]
        if self.exact:
            columns += [("all", "optimal_decisive"), ("all", "mistakes"), ("all", "missed_wins")]
        if not self.split["test"]["positions"]:
            del columns[0]
        header = [f"{name.replace('_', ' ')} ({part})" for part, name in columns]
        rows = [
            [
                name,
                figure({"count": result.policy.traits.parameters}, "count"),
                *(figure(result.accuracy.parts.get(part), key) for part, key in columns),
                verdict(result.certificate),
            ]
            for name, result in self.players.items()
        ]
        return ["player", "parameters", *header, "certificate"], rows

    def as_text(self) -> str:
        return f"{self.scope()}\n\n{table(*self.summary())}"


def evaluate(nets: dict[str, Policy], dataset: Dataset, settings: Evaluating) -> Results:
    game = dataset.positions.game

    def judge(policy: Policy, keep_mistakes: int) -> Result:
        accuracy = measure_accuracy(policy, dataset, settings.tolerances, keep_mistakes)
        if not is_solvable(game):
            return Result(policy, accuracy, None)
        return Result(policy, accuracy, certify(PolicyPlayer(policy), graded=accuracy.parts["all"]))

    return Results(
        dataset,
        settings,
        {name: judge(net, settings.max_drawn * settings.report) for name, net in nets.items()},
        {name: judge(policy, 0) for name, policy in baselines(game).items()},
        audit_labels(dataset.positions, dataset.labels, settings.tolerances),
        describe_split(dataset.positions, dataset.split),
    )
