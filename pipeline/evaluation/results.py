"""The evaluation of some nets and the baselines on one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import are_optimal_moves
from pipeline.dataset.pooling import LabelTable
from pipeline.dataset.positions import GIVEN
from pipeline.dataset.split import describe_split
from pipeline.errors import require_choice
from pipeline.evaluation.accumulator import Metrics
from pipeline.evaluation.accuracy import Accuracy, measure_accuracy
from pipeline.evaluation.audit import audit_labels
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.config import EvalConfig, Tolerance, tolerance_name
from pipeline.evaluation.matches.odds import Probability, exact_odds
from pipeline.evaluation.ranking import Standing, ranks
from pipeline.game.boards import Boards, empty_board
from pipeline.game.policy import Policy, PolicyPlayer, Scores, Traits, provenance_of
from pipeline.players.baselines import baselines
from pipeline.search.oracle import oracle

VERSION = 1
GAME_METRICS = ("optimal", "unbeatable")  # of a net on each of `evaluate.games`
LOGGED = "logged"  # among the baselines: the moves of the user's own rows


@dataclass(frozen=True, repr=False)
class Evaluation:
    """One player's metrics on one dataset, as `api.evaluate` gives them.

    Attributes:
        certificate: None on a game with neither a table nor an opening book.
        held_out: Whether the net's file shows that the test is unseen: it and its ancestors trained
            on this very split, no test position is symmetric to one that they learned from, and no
            metric of the test chose them. None if that is unknown, or if there is no test.
    """

    policy: Policy
    accuracy: Accuracy
    certificate: Certificate | None
    held_out: bool | None = None

    @property
    def parts(self) -> dict[str, Metrics]:
        """The metrics of `all`, and of `train`, `validation` and `test` where they have rows."""
        return self.accuracy.parts

    @property
    def mistake_kinds(self) -> dict[str, dict[str, int]]:
        """For each kind of mistake that it makes, in how many positions and classes."""
        return self.accuracy.kinds

    def by_length(self, part: str = "all") -> list[Metrics]:
        """Give a row of metrics per game length, as `pandas.DataFrame` takes them.

        Raises:
            InputError: If `part` is not one of `parts`.
        """
        require_choice("part", part, self.parts)
        return list(self.parts[part]["by_length"])

    def as_json(self) -> dict[str, Any]:
        provenance = provenance_of(self.policy)
        return {
            "parameters": self.policy.traits.parameters,
            "held_out": self.held_out,
            "init": provenance.init,
            "chosen_by": list(provenance.monitored),
            "epoch": provenance.epoch,
            "certificate": self.certificate.as_json() if self.certificate else None,
            **self.parts,
            "mistake_kinds": self.mistake_kinds,
        }

    def __repr__(self) -> str:
        shown = ("positions", "optimal", "mistakes")
        metrics = {name: value for name, value in self.parts["all"].items() if name in shown}
        return f"<Evaluation of the parts {', '.join(self.parts)}; in all: {metrics}>"


@dataclass(frozen=True)
class Results:
    dataset: Dataset
    settings: EvalConfig
    nets: dict[str, Evaluation]
    baselines: dict[str, Evaluation]
    audit: Metrics | None
    split: dict[str, Any]
    # Per net, with labels that set traps: its probability of beating that opponent from each seat.
    wins: dict[str, tuple[Probability, Probability]] = field(default_factory=dict)
    # Per net, its certificate on each of `evaluate.games`.
    other_games: dict[str, dict[str, Certificate]] = field(default_factory=dict)

    @property
    def players(self) -> dict[str, Evaluation]:
        return self.nets | self.baselines

    @property
    def is_sample(self) -> bool:
        return self.dataset.positions.is_sample

    @property
    def is_given(self) -> bool:
        """Whether the positions are the user's own."""
        return self.dataset.positions.coverage == GIVEN

    @property
    def is_held_out(self) -> bool:
        return all(net.held_out is not False for net in self.nets.values())

    @property
    def exact(self) -> bool:
        return self.audit is not None

    @property
    def value_nets(self) -> dict[str, Evaluation]:
        """The nets that have a value head."""
        return {n: net for n, net in self.nets.items() if "value_accuracy" in net.parts["all"]}

    @property
    def accuracy_metric(self) -> str:
        """Top-move accuracy within the last tolerance, which is the pipeline's own measure."""
        return f"accuracy_{tolerance_name(self.settings.tolerances[-1])}"

    @property
    def main_metric(self) -> str:
        return "optimal" if self.exact else self.accuracy_metric

    @property
    def shown_metrics(self) -> list[str]:
        """Those two, unless they are the same."""
        is_same = self.exact and are_optimal_moves(self.dataset.labelling.settings)
        return (
            ["optimal"]
            if is_same
            else list(dict.fromkeys([self.accuracy_metric, self.main_metric]))
        )

    @property
    def headline_part(self) -> str:
        return "test" if self.split["test"]["positions"] else "all"

    @property
    def ranks(self) -> dict[str, int]:
        part, nets = self.headline_part, self.nets.values()
        standings = [
            Standing.of(net.certificate, net.parts[part], self.main_metric) for net in nets
        ]
        return dict(zip(self.nets, ranks(standings), strict=True))

    def classes(self, part: str, length: int) -> int:
        """How many lie behind a metric of this part at this length."""
        return int(self.split[part]["classes_by_length"][length])

    @property
    def headline_metric(self) -> str:
        """Most positions of a large game are trivial, so a sample leads with the decisive ones."""
        if self.dataset.labelling.are_observed:
            return "optimal" if self.exact else "agreement"
        if not self.is_sample:
            return self.main_metric
        return "optimal_decisive" if self.exact else "agreement_decisive"

    def as_json(self) -> dict[str, Any]:
        return {
            "format_version": VERSION,
            "game": str(self.dataset.positions.game),
            "exhaustive": not self.is_sample,
            "distribution": self.dataset.positions.coverage,
            "exact": self.exact,
            "data_hash": self.dataset.digest,
            "labels": self.dataset.labelling.settings,
            **({"source": self.dataset.positions.source} if self.is_given else {}),
            "audit": self.audit,
            "split": self.split,
            "test_hash": self.dataset.test_digest,
            "nets": {
                name: net.as_json() | self._games_json(name) for name, net in self.nets.items()
            },
            "baselines": {name: result.as_json() for name, result in self.baselines.items()},
        }

    def _games_json(self, name: str) -> dict[str, Any]:
        found = self.other_games.get(name)
        return {"games": {game: each.as_json() for game, each in found.items()}} if found else {}

    def summary_metrics(self) -> dict[str, Metrics]:
        """The few metrics per player that `dvc metrics show` has room for."""
        summary_metrics: dict[str, Metrics] = {}
        metrics = (
            self.headline_metric,
            "agreement",
            self.main_metric,
            self.accuracy_metric,
            "regret",
            "value_accuracy",
        )
        for name, result in self.players.items():
            summary_metrics[name] = {
                f"{part}_{key}": value
                for part in ("test", "all")
                for metric in metrics
                for key in (metric, f"{metric}_interval")
                if (value := result.parts.get(part, {}).get(key)) is not None
            }
            if result.certificate and name in self.nets:
                key = "mistakes_in_sample" if result.certificate.sampled_positions else "mistakes"
                summary_metrics[name][key] = result.certificate.mistakes
                summary_metrics[name]["unbeatable"] = result.certificate.unbeatable
                summary_metrics[name]["exploitability"] = result.certificate.exploitability
            for game, found in self.other_games.get(name, {}).items():
                summary_metrics[name] |= {f"{game}_{k}": getattr(found, k) for k in GAME_METRICS}
        return summary_metrics


def evaluate_player(
    player: PolicyPlayer, dataset: Dataset, tolerances: Sequence[Tolerance], keep_mistakes: int = 0
) -> Evaluation:
    policy, certificate = player.policy, None
    accuracy = measure_accuracy(policy, dataset, tolerances, keep_mistakes, player.temperature)
    is_exact = "mistakes" in accuracy.parts["all"] or dataset.positions.coverage == GIVEN
    if oracle(dataset.game).solves_openings and is_exact:
        certificate = certify(player, metrics=_reusable_metrics(accuracy, dataset)).certificate
    return Evaluation(policy, accuracy, certificate, dataset.holds_out(provenance_of(policy)))


def evaluate_boards(
    player: PolicyPlayer, dataset: Dataset, tolerances: Sequence[Tolerance]
) -> Evaluation:
    """The metrics of a dataset that has no split, and nothing of the rest of the game."""
    accuracy = measure_accuracy(player.policy, dataset, tolerances, 0, player.temperature)
    return Evaluation(player.policy, replace(accuracy, parts={"all": accuracy.parts["all"]}), None)


class _LoggedMoves:
    """At a temperature of 1, it plays each board as the user's rows do."""

    traits = Traits(scale="softmax")

    def __init__(self, dataset: Dataset) -> None:
        self.game, self.labels = dataset.game, LabelTable(dataset.boards, dataset.labels, LOGGED)

    def scores(self, boards: Boards) -> Scores:
        with np.errstate(divide="ignore"):
            return np.log(self.labels[boards]).astype(np.float32)


def _reusable_metrics(accuracy: Accuracy, dataset: Dataset) -> Metrics | None:
    """Metrics that `certify` can reuse, if they are over the distribution that it would use."""
    if dataset.positions.coverage == GIVEN:
        return None
    is_from_games = dataset.positions.coverage == "games"
    if oracle(dataset.game).has_table:
        return None if is_from_games else accuracy.parts["all"]
    return accuracy.parts.get("test") if is_from_games else None


def evaluate(nets: Mapping[str, Policy], dataset: Dataset, settings: EvalConfig) -> Results:
    tolerances, drawn = settings.tolerances, settings.max_drawn if settings.report else 0
    graded = dataset.with_training_rows(settings.training_rows)
    others = {
        n: evaluate_player(PolicyPlayer(p), graded, tolerances)
        for n, p in baselines(dataset.game).items()
    }
    if dataset.labelling.are_observed and dataset.labelling.move_values is not None:
        logged = _LoggedMoves(graded)
        others[LOGGED] = Evaluation(
            logged, measure_accuracy(logged, graded, tolerances, 0, 1), None
        )
    return Results(
        dataset,
        settings,
        {n: evaluate_player(PolicyPlayer(p), graded, tolerances, drawn) for n, p in nets.items()},
        others,
        audit_labels(dataset.positions, dataset.labelling, tolerances),
        describe_split(dataset.positions, dataset.splitting),
        _win_probabilities(nets, dataset),
    )


def _win_probabilities(
    nets: Mapping[str, Policy], dataset: Dataset
) -> dict[str, tuple[Probability, Probability]]:
    """Only against a built-in opponent: the labels' file names it, and must not run any code."""
    settings, wins = dataset.labelling.settings, {}
    if settings.get("kind") == "traps" and settings.get("opponent") in baselines(dataset.game):
        opponent = PolicyPlayer(baselines(dataset.game)[settings["opponent"]])
        for name, net in nets.items():
            pair, start = (PolicyPlayer(net), opponent), empty_board(dataset.game)
            first, second = exact_odds(*pair, start), exact_odds(pair[1], pair[0], start)
            if first and second:
                wins[name] = (first.first, second.second)
    return wins
