"""Try an external player under other options: a wrong layout often still gives legal moves."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from math import inf, sqrt

import numpy as np

from pipeline.errors import InputError
from pipeline.game.board_layout import as_spec
from pipeline.game.boards import Boards, Mask, completing_moves, random_positions
from pipeline.game.player import PolicyPlayer
from pipeline.game.policy import Policy, innermost
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.oracle import look_ahead, oracle
from pipeline.search.walk import value_by_seat, walk_seat

_RANDOM_GAMES = 400
_POSITIONS, _POSITIONS_OF_A_BOT = 1024, 64
_ROUNDS = 4  # after each, a layout that cannot win is dropped
_MOST_CELLS_SOLVED = 9


def remarks(player: PolicyPlayer, try_layouts: bool = True) -> list[str]:
    """Call this after the player has played, which may have given it warnings."""
    found = better_layout(innermost(player.policy)) if try_layouts else None
    hint = [f"That may be a misreading: {found}. Use those options if it was made for them."]
    return [*player.policy.traits.warnings, *(hint if found else [])]


def better_layout(policy: Policy) -> str | None:
    """Those of its `alternatives`, if any, with which it is unbeatable or errs far less."""
    others = policy.alternatives() if hasattr(policy, "alternatives") else iter(())
    if (first := next(others, None)) is None:
        return None
    is_bot = policy.traits.is_sequential
    boards, right = _positions(policy.game, _POSITIONS_OF_A_BOT if is_bot else _POSITIONS)
    # A bot may be slow, so one that begins without a mistake is asked no further.
    own = _mistakes(policy, boards, right, stop=lambda so_far: is_bot and not so_far)
    seeks_proof = policy.game.cells <= _MOST_CELLS_SOLVED and not is_bot and not _holds(policy)
    if _is_no_better(own, seeks_proof, 0):
        return None
    better = []
    for options, other in chain([first], others):
        holds = seeks_proof and _holds(other)
        stop = partial(_is_no_better, own, holds)
        if not stop(mistakes := _mistakes(other, boards, right, stop)):
            better.append((not holds, mistakes, as_spec(options)))
    if not better:
        return None
    is_beatable, mistakes, spec = min(better, key=lambda each: each[:2])
    before = "where now it fails" if own == inf else f"against {1 - own / len(boards):.0%}"
    return (
        f"with {spec} it plays far better, {'' if is_beatable else 'unbeatably and '}right in "
        f"{1 - mistakes / len(boards):.0%} of {len(boards):,} trial positions, {before}"
    )


def trial_score(policy: Policy) -> float:
    """The fraction of the trial positions in which it is right."""
    boards, right = _positions(policy.game, _POSITIONS)
    return max(1 - _mistakes(policy, boards, right, lambda _: False) / max(len(boards), 1), 0)


@cache
def _positions(game: Game, count: int) -> tuple[Boards, Mask]:
    """Positions in which at most half the moves are right, and those moves. On a larger game they
    are the wins and blocks, which need no solver."""
    boards, is_small = random_positions(game, _RANDOM_GAMES), game.cells <= _MOST_CELLS_SOLVED
    if not is_small:  # as in real games, which seldom have several threats
        threats = (completing_moves(game, boards, side).sum(axis=1) for side in (1, -1))
        boards = boards[np.maximum(*threats) <= 1]
    exact = oracle(game).moves(boards) if is_small else look_ahead(game, boards, depth=2)
    rows = np.flatnonzero(2 * exact.optimal.sum(axis=1) <= exact.legal.sum(axis=1))[:count]
    return boards[rows], exact.optimal[rows]


def _mistakes(policy: Policy, boards: Boards, right: Mask, stop: Callable[[float], bool]) -> float:
    """The expected number, as far as it was counted; infinite if the policy fails."""
    total = 0.0
    for rows in chunks(len(boards), max(len(boards) // _ROUNDS, 1)):
        try:
            total += PolicyPlayer(policy).chances(boards[rows])[~right[rows]].sum()
        except InputError:
            return inf
        if stop(total):
            break
    return total


def _is_no_better(own: float, holds: bool, mistakes: float) -> bool:
    """Unless it is unbeatable, it takes under half the mistakes, and fewer beyond chance."""
    if holds:
        return mistakes > own
    return 2 * mistakes >= own or own - mistakes < 3 * sqrt(own + mistakes)


def _holds(policy: Policy) -> bool:
    """Whether it keeps the game's value in both seats."""
    with suppress(InputError):
        seats = value_by_seat(policy.game)
        return all(walk_seat(PolicyPlayer(policy), *seat).has_ended for seat in seats)
    return False
