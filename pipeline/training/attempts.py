"""Restarts from fresh weights, for nets so small that most starts get stuck."""

from collections.abc import Callable

import numpy as np

from pipeline.game.rules import Game
from pipeline.nets.architecture import Architecture
from pipeline.progress import note
from pipeline.training.batches import Examples
from pipeline.training.fit import Fitted, fit
from pipeline.training.module import Watch, misses
from pipeline.training.recipe import Recipe


def best_attempt(
    game: Game,
    architecture: Architecture,
    examples: Examples,
    recipe: Recipe,
    seed: int,
    watch_for: Callable[[int], Watch] = lambda attempt: Watch(),
) -> tuple[Fitted, list[int]]:
    """The attempt with the fewest missed training rows, and every attempt's misses.

    Only training rows choose among attempts, so held-out figures stay held out.
    """
    best, missed = None, list[int]()
    for attempt in range(recipe.attempts):
        start = int(np.random.default_rng([seed, attempt]).integers(2**31)) if attempt else seed
        fitted = fit(game, architecture, examples, recipe, start, watch_for(attempt))
        count = misses(fitted.net, examples)
        if not missed or count < min(missed):
            best = fitted
        missed.append(count)
        if recipe.attempts > 1:
            note(f"Attempt {attempt + 1}: {count:,} of {len(examples):,} training rows missed.")
        if count == 0:
            break
    assert best is not None
    return best, missed
