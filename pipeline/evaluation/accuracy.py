"""A policy's metrics on a dataset, per part of the split and per game length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import Labels
from pipeline.dataset.split import PARTS
from pipeline.evaluation.accumulator import MetricAccumulator, Metrics
from pipeline.evaluation.config import Tolerance
from pipeline.evaluation.metrics import (
    Measure,
    accepted_moves,
    label_accuracies,
    move_measures,
    row_sums,
    value_measures,
)
from pipeline.evaluation.mistakes import (
    DISAGREEMENT,
    Example,
    MistakeCollector,
    WrongRows,
    kinds_of,
)
from pipeline.game.boards import Boards, Mask, expand_classes, lengths, symmetric_copies
from pipeline.game.policy import Policy, PolicyPlayer, predict, top_moves
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks

_CHUNK = 1 << 13


@dataclass(frozen=True)
class Accuracy:
    parts: dict[str, Metrics]  # `all`, then each part that has positions
    kinds: dict[str, dict[str, int]]  # of its mistakes, with their positions and classes
    examples: list[Example]


def measure_accuracy(
    policy: Policy,
    dataset: Dataset,
    tolerances: Sequence[Tolerance],
    keep_mistakes: int = 0,
    temperature: float = 0,
) -> Accuracy:
    game, coverage = dataset.positions.game, dataset.positions.coverage
    sampled = dataset.positions.is_sample
    accumulator = MetricAccumulator(game.cells, len(PARTS), sampled)
    mistakes = MistakeCollector(game, keep_mistakes)
    expand = coverage == "classes" and not policy.traits.symmetric
    for boards, targets, weights, parts in batches(dataset, expand):
        labels, exact = targets.probabilities, targets.exact(game, boards)
        scores, values = predict(policy, boards)
        top: NDArray[Any] = top_moves(game, boards, scores)
        if temperature:
            top = PolicyPlayer(policy, temperature).chances(boards, scores)
        measures = label_accuracies(game, boards, top, labels, tolerances)
        if dataset.labelling.are_observed:
            measures["agreement"] = Measure(row_sums(top * labels) / row_sums(top))
            measures["best_agreement"] = Measure(labels.max(axis=1))
        if coverage != "classes":  # the first of tied labels differs between symmetric positions
            first_label = top[np.arange(len(top)), labels.argmax(axis=1)]
            measures["strict"] = Measure(first_label / row_sums(top))
        if policy.traits.parameters:
            is_legal = game.legal_moves(boards)[np.arange(len(boards)), scores.argmax(axis=1)]
            measures["illegal_top"] = Measure(~is_legal)
        if exact:
            measures = move_measures(game, boards, top, exact) | measures
            measures |= value_measures(values, exact)
            right = exact.optimal
        else:
            right = right_moves(game, boards, targets, tolerances)
            decisive = row_sums(game.legal_moves(boards) & ~right) > 0
            agreement = Measure(row_sums(top * right) / row_sums(top), decisive)
            measures = {"agreement_decisive": agreement} | measures
        accumulator.add(measures, lengths(boards), weights, parts)
        if len(rows := np.flatnonzero(row_sums(top * ~right))):
            wrong, kinds = (top[rows] > 0) & ~right[rows], np.full(len(rows), DISAGREEMENT)
            if exact:
                kinds = kinds_of(game, exact.take(rows), wrong)
            names = np.array(PARTS)[parts[rows]]
            counts = np.ones(len(rows)) if sampled else weights[rows]
            found = WrongRows(boards[rows], kinds, wrong, right[rows], labels[rows], names, counts)
            mistakes.add(found)
    by_part = {"all": accumulator.metrics()}
    by_part |= {name: accumulator.metrics(index) for index, name in enumerate(PARTS)}
    present = {name: metrics for name, metrics in by_part.items() if metrics}
    return Accuracy(present, mistakes.by_kind(), mistakes.examples())


def right_moves(
    game: Game, boards: Boards, labels: Labels, tolerances: Sequence[Tolerance]
) -> Mask:
    """The optimal moves, or without exact values those within the last tolerance."""
    if exact := labels.exact(game, boards):
        return exact.optimal
    (accepted,) = accepted_moves(game, boards, labels.probabilities, tolerances[-1:]).values()
    return accepted


def batches(
    dataset: Dataset, expand: bool
) -> Iterator[tuple[Boards, Labels, NDArray[np.float64], NDArray[np.int8]]]:
    """Boards, labels, weights and parts. With `expand`, each symmetry class is replaced by its
    positions, which a net that is not equivariant may play differently."""
    positions = dataset.positions
    for rows in chunks(len(positions), _CHUNK, "evaluate", "row"):
        boards, labels = positions.boards[rows], dataset.labelling.take(rows)
        weights, parts = positions.weights[rows], dataset.splitting.parts[rows]
        if expand:
            boards, distinct = expand_classes(positions.game, boards)
            labels = labels.mapped(partial(symmetric_copies, positions.game)).take(distinct)
            weights = np.ones(len(distinct))
            parts = parts[distinct // len(positions.game.symmetries)]
        yield boards, labels, weights, parts
