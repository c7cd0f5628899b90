"""The evaluation of some nets and the baselines on one dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import are_optimal_moves
from pipeline.dataset.pooling import LabelTable
from pipeline.dataset.positions import GIVEN
from pipeline.dataset.split import describe_split
from pipeline.errors import require_choice
from pipeline.evaluation.accuracy import Accuracy, audit_labels, measure_accuracy
from pipeline.evaluation.certify.certificate import Certificate
from pipeline.evaluation.certify.certifier import certify
from pipeline.evaluation.config import EvalConfig, Tolerance, tolerance_name
from pipeline.evaluation.matches.odds import Probability, exact_odds
from pipeline.evaluation.metrics import Metrics
from pipeline.evaluation.ranking import Standing, ranks
from pipeline.game.boards import empty_board
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import PlainPolicy, Policy, Traits, provenance_of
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


def _reusable_metrics(accuracy: Accuracy, dataset: Dataset) -> Metrics | None:
    """Metrics that `certify` can reuse, if they are over the distribution that it would use."""
    if dataset.positions.coverage == GIVEN:
        return None
    is_from_games = dataset.positions.coverage == "games"
    if oracle(dataset.game).has_table:
        return None if is_from_games else accuracy.parts["all"]
    return accuracy.parts.get("test") if is_from_games else None


class Results:
    def __init__(self, nets: Mapping[str, Policy], dataset: Dataset, settings: EvalConfig) -> None:
        self.dataset, self.settings, tolerances = dataset, settings, settings.tolerances
        graded, labels = dataset.with_training_rows(settings.training_rows), dataset.labelling

        def evaluated(policy: Policy, kept: int = 0) -> Evaluation:
            return evaluate_player(PolicyPlayer(policy), graded, tolerances, kept)

        drawn = settings.max_drawn if settings.report else 0
        self.nets = {name: evaluated(net, drawn) for name, net in nets.items()}
        self.baselines = {name: evaluated(each) for name, each in baselines(dataset.game).items()}
        if labels.are_observed and labels.move_values is not None:
            with np.errstate(divide="ignore"):  # at a temperature of 1, it plays as the rows do
                logits = LabelTable(graded.boards, np.log(graded.labels), LOGGED)
            log = PlainPolicy(graded.game, logits.__getitem__, Traits(scale="softmax"))
            accuracy = measure_accuracy(log, graded, tolerances, temperature=1)
            self.baselines[LOGGED] = Evaluation(log, accuracy, None)
        self.players = self.nets | self.baselines
        self.value_nets = {k: v for k, v in self.nets.items() if "value_accuracy" in v.parts["all"]}
        self.wins = {name: odds for name in nets if (odds := _wins(nets[name], labels.settings))}
        self.other_games: dict[str, dict[str, Certificate]] = {}  # per net: `evaluate.games`
        self.audit = audit_labels(dataset.positions, labels, tolerances)
        self.split = describe_split(dataset.positions, dataset.splitting)
        self.exact, self.is_sample = self.audit is not None, dataset.positions.is_sample
        self.is_given = dataset.positions.coverage == GIVEN
        self.is_held_out = all(net.held_out is not False for net in self.nets.values())
        self.headline_part = "test" if self.split["test"]["positions"] else "all"
        # Top-move accuracy within the last tolerance is the pipeline's own measure.
        self.accuracy_metric = f"accuracy_{tolerance_name(tolerances[-1])}"
        self.main_metric = "optimal" if self.exact else self.accuracy_metric
        is_same = not self.exact or are_optimal_moves(labels.settings)
        self.shown_metrics = [*([] if is_same else [self.accuracy_metric]), self.main_metric]

    @property
    def headline_metric(self) -> str:
        """Most positions of a large game are trivial, so a sample leads with the decisive ones."""
        metric = "optimal" if self.exact else "agreement"
        if self.dataset.labelling.are_observed:
            return metric
        return f"{metric}_decisive" if self.is_sample else self.main_metric

    @property
    def ranks(self) -> dict[str, int]:
        part, nets = self.headline_part, self.nets.values()
        standings = [Standing.of(n.certificate, n.parts[part], self.main_metric) for n in nets]
        return dict(zip(self.nets, ranks(standings), strict=True))

    def classes(self, part: str, length: int) -> int:
        """How many lie behind a metric of this part at this length."""
        return int(self.split[part]["classes_by_length"][length])

    def as_json(self) -> dict[str, Any]:
        nets = {name: net.as_json() for name, net in self.nets.items()}
        for name in filter(self.other_games.get, nets):
            nets[name]["games"] = {game: c.as_json() for game, c in self.other_games[name].items()}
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
            "nets": nets,
            "baselines": {name: result.as_json() for name, result in self.baselines.items()},
        }

    def summary_metrics(self) -> dict[str, Metrics]:
        """The few metrics per player that `dvc metrics show` has room for."""
        names = [self.headline_metric, "agreement", self.main_metric, self.accuracy_metric]
        keys = [n + end for n in (*names, "regret", "value_accuracy") for end in ("", "_interval")]
        summary: dict[str, Metrics] = {name: {} for name in self.players}
        for name, part, key in product(summary, ("test", "all"), keys):
            if (value := self.players[name].parts.get(part, {}).get(key)) is not None:
                summary[name][f"{part}_{key}"] = value
        for name, net in self.nets.items():
            if found := net.certificate:
                summary[name]["mistakes" + "_in_sample" * found.sampled_positions] = found.mistakes
                summary[name]["unbeatable"] = found.unbeatable
                summary[name]["exploitability"] = found.exploitability
            for game, found in self.other_games.get(name, {}).items():
                summary[name] |= {f"{game}_{key}": getattr(found, key) for key in GAME_METRICS}
        return summary


def _wins(net: Policy, labels: Mapping[str, Any]) -> tuple[Probability, Probability] | None:
    """With labels that set traps: the probability of beating that opponent from each seat. Only a
    built-in one is played, since the labels' file names it, and must not run any code."""
    opponent = baselines(net.game).get(str(labels.get("opponent")))
    if not (opponent and labels.get("kind") == "traps"):
        return None
    pair, start = (PolicyPlayer(net), PolicyPlayer(opponent)), empty_board(net.game)
    first, second = exact_odds(*pair, start), exact_odds(pair[1], pair[0], start)
    return (first[0], second[1]) if first and second else None
