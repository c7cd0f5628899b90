"""A policy's figures on a dataset, per part and per game length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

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
    grade_by_labels,
    grade_exactly,
    grade_values,
    per_row,
)
from pipeline.evaluation.mistakes import DISAGREEMENT, Errors, Example, Mistakes, kinds_of
from pipeline.game.boards import Boards, expand_classes, lengths, symmetric_copies
from pipeline.game.policy import Policy, top_moves
from pipeline.game.values import predict
from pipeline.runtime.progress import bar

_CHUNK = 1 << 13


@dataclass(frozen=True)
class Accuracy:
    parts: dict[str, Metrics]  # `all`, then each part that has positions
    kinds: dict[str, dict[str, int]]  # of its mistakes, with their positions and classes
    examples: list[Example]


@dataclass(frozen=True)
class _Chunk:
    boards: Boards
    labels: Labels
    weights: NDArray[np.float64]
    parts: NDArray[np.int8]


def measure_accuracy(
    policy: Policy,
    dataset: Dataset,
    tolerances: Sequence[Tolerance],
    keep_mistakes: int = 0,
) -> Accuracy:
    game, coverage = dataset.positions.game, dataset.positions.coverage
    sampled = dataset.positions.is_sample
    accumulator, mistakes = (
        MetricAccumulator(game.cells, len(PARTS), sampled),
        Mistakes(game, keep_mistakes),
    )
    for chunk in _chunks(dataset, expand=coverage == "classes" and not policy.traits.symmetric):
        boards, labels = chunk.boards, chunk.labels.probabilities
        exact = chunk.labels.exact(game, boards)
        scores, values = predict(policy, boards)
        top = top_moves(game, boards, scores)
        measures = grade_by_labels(game, boards, top, labels, tolerances)
        if coverage != "classes":  # the first of several tied labels differs between twins
            first_label = top[np.arange(len(top)), labels.argmax(axis=1)]
            measures["strict"] = Measure(first_label / per_row(top))
        if policy.traits.parameters:
            is_legal = game.legal_moves(boards)[np.arange(len(boards)), scores.argmax(axis=1)]
            measures["illegal_top"] = Measure(~is_legal)
        if exact:
            measures = (
                grade_exactly(game, boards, top, exact) | measures | grade_values(values, exact)
            )
            right = exact.optimal
        else:
            (right,) = accepted_moves(game, boards, labels, tolerances[-1:]).values()
            decisive = per_row(game.legal_moves(boards) & ~right) > 0
            agreement = Measure(per_row(top & right) / per_row(top), decisive)
            measures = {"agreement_decisive": agreement} | measures
        accumulator.add(measures, lengths(boards), chunk.weights, chunk.parts)
        if len(rows := np.flatnonzero(per_row(top & ~right))):
            wrong, kinds = top[rows] & ~right[rows], np.full(len(rows), DISAGREEMENT)
            if exact:
                kinds = kinds_of(game, exact.take(rows), wrong)
            names = np.array(PARTS)[chunk.parts[rows]]
            counts = np.ones(len(rows)) if sampled else chunk.weights[rows]
            mistakes.add(
                Errors(boards[rows], kinds, wrong, right[rows], labels[rows], names, counts)
            )
    found = {"all": accumulator.metrics()} | {
        name: accumulator.metrics(i) for i, name in enumerate(PARTS)
    }
    parts = {name: metrics for name, metrics in found.items() if metrics}
    return Accuracy(parts, mistakes.by_kind(), mistakes.examples())


def _chunks(dataset: Dataset, expand: bool) -> Iterator[_Chunk]:
    """With `expand`, each class is replaced by its positions, which may be played differently."""
    positions = dataset.positions
    with bar(len(positions), "evaluate", "row") as progress:
        for start in range(0, len(positions), _CHUNK):
            rows = slice(start, start + _CHUNK)
            boards, labels = positions.boards[rows], dataset.labelling.take(rows)
            weights, parts = positions.weights[rows], dataset.splitting.parts[rows]
            progress.update(len(boards))
            if expand:
                boards, distinct = expand_classes(positions.game, boards)
                labels = labels.mapped(partial(symmetric_copies, positions.game)).take(distinct)
                weights = np.ones(len(distinct))
                parts = parts[distinct // len(positions.game.symmetries)]
            yield _Chunk(boards, labels, weights, parts)
