"""Restarts from fresh weights, for nets so small that most starts get stuck."""

from collections.abc import Callable

import numpy as np

from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.nets.policy import NetPolicy
from pipeline.runtime.progress import note
from pipeline.training.callbacks import misses
from pipeline.training.config import TrainConfig
from pipeline.training.data import Examples
from pipeline.training.fit import Fitted, Monitoring, fit

_MOST_ROWS_IF_NO_CHOICE = 50_000  # a lone attempt's misses are only recorded


def best_attempt(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    config: TrainConfig,
    seed: int,
    monitoring_of: Callable[[int], Monitoring] = lambda attempt: Monitoring(),
) -> tuple[Fitted, list[int]]:
    """The attempt with the fewest missed training rows, and every attempt's misses.

    Only training rows choose among attempts, so held-out figures stay held out.
    """
    best, missed = None, list[int]()
    checked = examples if config.attempts > 1 else examples.spread(_MOST_ROWS_IF_NO_CHOICE)
    for attempt in range(config.attempts):
        start = int(np.random.default_rng([seed, attempt]).integers(2**31)) if attempt else seed
        fitted = fit(game, architecture, examples, config, start, monitoring_of(attempt))
        count = misses(NetPolicy(fitted.net), checked, with_values=True)
        if not missed or count < min(missed):
            best = fitted
        missed.append(count)
        if config.attempts > 1:
            note(f"Attempt {attempt + 1}: {count:,} of {len(examples):,} training rows missed.")
        if count == 0:
            break
    assert best is not None
    return best, missed
