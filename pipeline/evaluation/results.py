"""Everything that is known about some nets on one dataset, with the baselines beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.dataset.bundle import Dataset
from pipeline.dataset.split import describe_split
from pipeline.errors import require_choice
from pipeline.evaluation.accuracy import Accuracy, measure_accuracy
from pipeline.evaluation.audit import audit_labels
from pipeline.evaluation.certificate import Certificate, certify
from pipeline.evaluation.settings import Evaluating, Tolerance, tolerance_name
from pipeline.evaluation.tally import Figures
from pipeline.evaluation.text import figure, table, verdict
from pipeline.game.policy import Policy, PolicyPlayer
from pipeline.players.baselines import baselines
from pipeline.search.layout import is_solvable

VERSION = 1


@dataclass(frozen=True, repr=False)
class Evaluation:
    """One policy's figures on one dataset."""

    policy: Policy
    accuracy: Accuracy
    certificate: Certificate | None  # None past the solver's limit
    held_out: bool | None = None  # whether it trained on this very split; None if that is unknown

    @property
    def parts(self) -> dict[str, Figures]:
        """The figures of `all`, and of `train`, `validation` and `test` where they have rows."""
        return self.accuracy.parts

    def by_length(self, part: str = "all") -> list[Figures]:
        """A row of figures per game length, as `pandas.DataFrame` takes them."""
        require_choice("part", part, self.parts)
        return list(self.parts[part]["by_length"])

    def as_json(self) -> dict[str, Any]:
        return {
            "parameters": self.policy.traits.parameters,
            "certificate": self.certificate.as_json() if self.certificate else None,
            **self.parts,
        }

    def __repr__(self) -> str:
        shown = ("positions", "optimal", "mistakes")
        names = [name for name in self.parts["all"] if name in shown or name[:9] == "accuracy_"]
        names = [name for name in names if not name.endswith("_interval")]
        rows = [[part, *(figure(found, n) for n in names)] for part, found in self.parts.items()]
        return f"{table(['part', *names], rows)}\ncertificate: {verdict(self.certificate)}"


@dataclass(frozen=True)
class Results:
    dataset: Dataset
    settings: Evaluating
    nets: dict[str, Evaluation]
    baselines: dict[str, Evaluation]
    audit: Figures | None
    split: dict[str, Any]

    @property
    def players(self) -> dict[str, Evaluation]:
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
            "labels": self.dataset.labelling.settings,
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


def evaluate_policy(
    policy: Policy, dataset: Dataset, tolerances: Sequence[Tolerance], keep_mistakes: int = 0
) -> Evaluation:
    accuracy = measure_accuracy(policy, dataset, tolerances, keep_mistakes)
    certificate = None
    if is_solvable(dataset.game):
        certificate = certify(PolicyPlayer(policy), graded=accuracy.parts["all"])
    trained_on = policy.traits.data_hash
    held_out = None if trained_on is None else trained_on == dataset.digest
    return Evaluation(policy, accuracy, certificate, held_out)


def evaluate(nets: Mapping[str, Policy], dataset: Dataset, settings: Evaluating) -> Results:
    tolerances, drawn = settings.tolerances, settings.max_drawn if settings.report else 0
    return Results(
        dataset,
        settings,
        {name: evaluate_policy(net, dataset, tolerances, drawn) for name, net in nets.items()},
        {n: evaluate_policy(p, dataset, tolerances) for n, p in baselines(dataset.game).items()},
        audit_labels(dataset.positions, dataset.labelling, tolerances),
        describe_split(dataset.positions, dataset.splitting),
    )
