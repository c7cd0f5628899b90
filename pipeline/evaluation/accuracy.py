"""Metrics on a dataset, per part and per game length: of a policy, and of the labels themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.dataset import Dataset
from pipeline.dataset.labels import Labels
from pipeline.dataset.positions import Positions
from pipeline.dataset.split import PARTS
from pipeline.evaluation.config import Tolerance
from pipeline.evaluation.metrics import (
    Measure,
    MetricAccumulator,
    Metrics,
    accepted_moves,
    move_measures,
    row_sums,
    value_measures,
)
from pipeline.evaluation.mistakes import DISAGREEMENT, Example, MistakeCollector, kinds_of
from pipeline.game.boards import Boards, expand_classes, lengths, symmetric_copies
from pipeline.game.notation import board_texts
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy, predict, top_moves
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import oracle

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
    for boards, targets, weights, parts in _batches(dataset, expand):
        labels, exact = targets.probabilities, targets.exact(game, boards)
        scores, values = predict(policy, boards)
        top: NDArray[Any] = top_moves(game, boards, scores)
        if temperature:
            top = PolicyPlayer(policy, temperature).chances(boards, scores)
        accepted, total = accepted_moves(game, boards, labels, tolerances), row_sums(top)
        measures = {f"accuracy_{k}": Measure(row_sums(top * accepted[k]) / total) for k in accepted}
        if dataset.labelling.are_observed:
            measures["agreement"] = Measure(row_sums(top * labels) / total)
            measures["best_agreement"] = Measure(labels.max(axis=1))
        if coverage != "classes":  # the first of tied labels differs between symmetric positions
            first_label = top[np.arange(len(top)), labels.argmax(axis=1)]
            measures["strict"] = Measure(first_label / total)
        if policy.traits.parameters:
            is_legal = game.legal_moves(boards)[np.arange(len(boards)), scores.argmax(axis=1)]
            measures["illegal_top"] = Measure(~is_legal)
        if exact:
            measures = move_measures(game, boards, top, exact) | measures
            measures |= value_measures(values, exact)
            right = exact.optimal
        else:
            *_, right = accepted.values()
            decisive = row_sums(game.legal_moves(boards) & ~right) > 0
            agreement = Measure(row_sums(top * right) / total, decisive)
            measures = {"agreement_decisive": agreement} | measures
        accumulator.add(measures, lengths(boards), weights, parts)
        if len(rows := np.flatnonzero(row_sums(top * ~right))):
            wrong, kinds = (top[rows] > 0) & ~right[rows], np.full(len(rows), DISAGREEMENT)
            if exact:
                kinds = kinds_of(game, exact.take(rows), wrong)
            names = np.array(PARTS)[parts[rows]]
            counts = np.ones(len(rows)) if sampled else weights[rows]
            mistakes.add(boards[rows], kinds, counts, (names, wrong, right[rows], labels[rows]))
    by_part = {"all": accumulator.metrics()}
    by_part |= {name: accumulator.metrics(index) for index, name in enumerate(PARTS)}
    present = {name: metrics for name, metrics in by_part.items() if metrics}
    return Accuracy(present, mistakes.by_kind(), mistakes.examples())


def _batches(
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


def position_rows(
    policy: Policy, dataset: Dataset, tolerances: Sequence[Tolerance]
) -> Iterator[tuple[Any, ...]]:
    """The rows of per_position.csv. Of tied top moves a wrong one is shown, as it is counted."""
    game, expand = dataset.game, dataset.positions.coverage == "classes"
    for boards, labels, weights, parts in _batches(dataset, expand):
        top = top_moves(game, boards, policy.scores(boards))
        *_, right = accepted_moves(game, boards, labels.probabilities, tolerances).values()
        if exact := labels.exact(game, boards):
            right = exact.optimal
        cells = (top.astype(np.int8) + (top & ~right)).argmax(axis=1)
        yield from zip(
            board_texts(boards),
            lengths(boards).tolist(),
            np.array(PARTS)[parts].tolist(),
            np.array(game.move_names)[cells].tolist(),
            right[np.arange(len(cells)), cells].tolist(),
            (f"{weight:.10g}" for weight in weights.tolist()),
            strict=True,
        )


def audit_labels(
    positions: Positions, labels: Labels, tolerances: Sequence[Tolerance]
) -> Metrics | None:
    """Count the positions whose label contradicts the exact values; None without such values.

    Where several moves are optimal, `pile` is the largest one's fraction of their probability mass,
    and `even_pile` is that fraction for a uniform label.
    """
    game = positions.game
    if labels.move_values is None and not oracle(game).has_table:
        return None
    accumulator = MetricAccumulator(game.cells, sampled=positions.is_sample)
    for rows in chunks(len(positions), _CHUNK):
        boards, probabilities = positions.boards[rows], labels.probabilities[rows]
        exact = labels.take(rows).exact(game, boards)
        assert exact
        optimal = exact.optimal
        found = {"wrong_top": top_moves(game, boards, probabilities) & ~optimal}
        for name, accepted in accepted_moves(game, boards, probabilities, tolerances).items():
            if not labels.are_observed:  # a log is not meant to hold every optimal move
                found[f"rejects_optimal_{name}"] = optimal & ~accepted
            found[f"accepts_mistake_{name}"] = accepted & ~optimal
        measures = {name: Measure(row_sums(m) > 0, is_count=True) for name, m in found.items()}
        on_optimal, choices = probabilities * optimal, row_sums(optimal)
        several = (choices > 1) & (row_sums(on_optimal) > 0)
        largest = on_optimal.max(axis=1) / np.where(several, row_sums(on_optimal), 1)
        measures |= {"pile": Measure(largest, several), "even_pile": Measure(1 / choices, several)}
        accumulator.add(measures, positions.lengths[rows], positions.weights[rows])
    return accumulator.metrics()
