"""A player's moves and values against the exact ones, by game length, with no dataset."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.positions import coverage_by_size
from pipeline.dataset.sampling import sample_from_games, sample_positions
from pipeline.errors import require
from pipeline.evaluation.metrics import (
    Measure,
    MetricAccumulator,
    Metrics,
    optimality_measures,
    value_measures,
)
from pipeline.game.boards import (
    Boards,
    expand,
    expand_classes,
    is_finished,
    lengths,
    line_class_keys,
    live_keys,
)
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Predictor, Traits, predict
from pipeline.game.rules import Game
from pipeline.runtime.progress import bar, chunks
from pipeline.search.oracle import oracle
from pipeline.search.tables.layout import class_blocks, position_counts

Batch = tuple[Boards, NDArray[np.float64]]  # with how many positions each board stands for

_RNG_STREAM = 6  # not the games that a dataset with the same seed has
_CHUNK = 1 << 12
_CLASSES_AT_ONCE = 1 << 15  # for an equivariant net: enough batches to keep all cores busy
_SAMPLE_PER_LENGTH = 2000  # where a game has too many positions to grade them all
_SEARCHED_PER_LENGTH = 100  # where it has no table


def sample_size(
    game: Game, sample: int | None, exhaustive: bool, is_from_start: bool = False
) -> int | None:
    """How many positions of each length are evaluated; None for all."""
    if not oracle(game).has_table:
        require(not exhaustive, f"{game} is too large to evaluate in full. Give a sample's size.")
        return sample or _SEARCHED_PER_LENGTH
    if sample is None and not exhaustive and (is_from_start or coverage_by_size(game) == "sample"):
        sample = _SAMPLE_PER_LENGTH
    return sample if sample and sample < max(position_counts(game).positions) else None


def sample_of(game: Game, per_length: int, seed: int) -> Batch:
    """Uniform within each length, or from played games where the game has no table: a uniform
    sample of such a large game would be nearly all trivial."""
    if oracle(game).has_table:
        return sample_positions(game, per_length, seed)
    return sample_from_games(game, [per_length] * game.cells, seed, stream=_RNG_STREAM)


def exact_metrics(
    player: PolicyPlayer, sample: int | None, seed: int, with_values: bool = False
) -> Metrics:
    """The player's metrics over all positions, or over a `sample` of each length."""
    total = None if sample else sum(position_counts(player.policy.game).positions)
    return _accumulate(player, _positions(player, sample, seed), total, with_values)


def exact_metrics_on(
    player: PolicyPlayer, boards: Boards, is_sample: bool = False, with_values: bool = True
) -> Metrics:
    """The player's metrics over these boards, with repeats counted."""
    batches = ((boards[rows], np.ones(len(boards[rows]))) for rows in chunks(len(boards), _CHUNK))
    return _accumulate(player, batches, None if is_sample else len(boards), with_values)


def exact_metrics_from(
    player: PolicyPlayer, start: Boards, sample: int | None, seed: int
) -> Metrics:
    """The player's metrics over the positions that can follow `start`. A length with more than
    `sample` of them keeps that many at random, and the next length follows from those."""
    game, rng = player.policy.game, np.random.default_rng([seed, _RNG_STREAM])
    plies, is_sample = [start], False
    while len(plies[-1]):
        rows, cells = np.nonzero(game.legal_moves(plies[-1]))
        boards = expand(game, plies[-1], rows, cells, symmetric=False).boards
        boards = boards[~is_finished(game, boards)]
        plies.append(rng.permutation(boards)[:sample])
        is_sample |= len(plies[-1]) < len(boards)
    return exact_metrics_on(player, np.concatenate(plies), is_sample, with_values=False)


def _accumulate(
    player: PolicyPlayer, batches: Iterable[Batch], total: int | None, with_values: bool
) -> Metrics:
    """Without a `total`, the batches are a sample."""
    accumulator = MetricAccumulator(player.policy.game.cells, sampled=total is None)
    with bar(total, "count mistakes", "position") as progress:
        for boards, weights in batches:
            accumulator.add(_measures(player, boards, with_values), lengths(boards), weights)
            progress.update(int(weights.sum()) if total else len(boards))
    return accumulator.metrics() or {}


def _measures(player: PolicyPlayer, boards: Boards, with_values: bool) -> dict[str, Measure]:
    exact = oracle(player.policy.game).moves(boards, distances=False)
    # Skip positions where every move is optimal, unless a value can be wrong or a bot can crash.
    with_values = with_values and isinstance(player.policy, Predictor)
    asked = np.flatnonzero(exact.decisive | with_values | player.policy.traits.is_external)
    possible, values = exact.legal, None
    weights = possible.astype(np.float32)
    if len(asked):
        scores, values = predict(player.policy, boards := boards[asked])
        weights[asked] = chances = player.chances(boards, scores)
        possible[asked] = player.possible_moves(boards, scores) if player.temperature else chances
    of_values = value_measures(values, exact) if with_values else {}
    return optimality_measures(exact, weights, possible) | of_values


def _positions(player: PolicyPlayer, sample: int | None, seed: int) -> Iterator[Batch]:
    game = player.policy.game
    blocks: Iterable[tuple[Boards, NDArray[Any]]]
    blocks = [sample_of(game, sample, seed)] if sample else class_blocks(game)
    symmetric = player.policy.traits.symmetric
    if symmetric and not sample:
        blocks = (_merge_equivalent(game, player.policy.traits, *block) for block in blocks)
    size = _CLASSES_AT_ONCE if symmetric and not sample else _CHUNK
    for boards, weights in blocks:
        for rows in chunks(len(boards), size):
            if sample or symmetric:
                yield boards[rows], weights[rows].astype(np.float64)
            else:
                expanded = expand_classes(game, boards[rows])[0]
                yield expanded, np.ones(len(expanded))


def _merge_equivalent(
    game: Game, traits: Traits, classes: Boards, sizes: NDArray[Any]
) -> tuple[Boards, NDArray[Any]]:
    """Merge the classes that neither the net nor the rules can tell apart, and sum their sizes."""
    has_more_symmetries = len(game.line_group[0]) > len(game.symmetries)
    for applies, keys_of in (
        (traits.knows_lines_only and has_more_symmetries, line_class_keys),
        (traits.knows_live_lines_only, live_keys),
    ):
        if applies:
            keys = keys_of(game, classes)
            _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
            classes, sizes = classes[first], np.bincount(groups, sizes)
    return classes, sizes
