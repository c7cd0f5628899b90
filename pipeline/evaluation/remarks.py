"""What a user should know beside a grade: above all, that a board's layout may be misread."""

import time
from collections.abc import Callable
from functools import partial
from itertools import chain
from math import inf, sqrt

import numpy as np

from pipeline.dataset.positions import is_small
from pipeline.errors import InputError
from pipeline.evaluation.certify.walk import value_by_seat, walk_seat
from pipeline.game.board_layout import as_spec
from pipeline.game.boards import Boards, Mask, completing_moves, random_positions
from pipeline.game.policy import (
    HasInputOptions,
    Policy,
    PolicyPlayer,
    innermost,
)
from pipeline.game.rules import Game
from pipeline.runtime.progress import chunks
from pipeline.search.lookahead import look_ahead
from pipeline.search.oracle import oracle

_RANDOM_GAMES = 400
_POSITIONS, _POSITIONS_OF_A_BOT = 1024, 64
_ROUNDS = 4  # after each, a layout that cannot win is dropped
_SECONDS = 30  # for all other layouts


def remarks(player: PolicyPlayer, try_layouts: bool = True) -> list[str]:
    """Call this after the player has played, which may have given it warnings."""
    policy = innermost(player.policy)
    return [*player.policy.traits.warnings, *(_layout_hint(policy) if try_layouts else [])]


def _layout_hint(policy: Policy) -> list[str]:
    """The options, if any, with which it is unbeatable or errs far less on a few positions."""
    others = policy.alternatives() if isinstance(policy, HasInputOptions) else iter(())
    if (first := next(others, None)) is None:
        return []
    is_bot = policy.traits.is_sequential
    boards, right = _positions(policy.game, _POSITIONS_OF_A_BOT if is_bot else _POSITIONS)
    # A bot may be slow, so one that begins without a mistake is asked no further.
    own = _mistakes(policy, boards, right, stop=lambda so_far: is_bot and not so_far)
    seeks_proof = is_small(policy.game) and not is_bot and not _is_unbeatable(policy)
    if _is_no_better(own, seeks_proof, 0):
        return []
    better, deadline = [], time.monotonic() + _SECONDS
    for options, other in chain([first], others):
        is_proved = seeks_proof and _is_unbeatable(other)
        stop = partial(_is_no_better, own, is_proved)
        if not stop(mistakes := _mistakes(other, boards, right, stop)):
            better.append((not is_proved, mistakes, as_spec(options)))
        if time.monotonic() > deadline:
            break
    if not better:
        return []
    is_beatable, mistakes, spec = min(better, key=lambda each: each[:2])
    before = "where now it fails" if own == inf else f"against {1 - own / len(boards):.0%}"
    return [
        f"That may be a misreading: with {spec} it plays far better, "
        f"{'' if is_beatable else 'unbeatably and '}right in {1 - mistakes / len(boards):.0%} of "
        f"{len(boards):,} trial positions, {before}. Use those options if it was made for them."
    ]


def _positions(game: Game, count: int) -> tuple[Boards, Mask]:
    """Positions in which at most half the moves are right, and those moves. On a larger game they
    are the wins and blocks, which need no solver."""
    boards = random_positions(game, _RANDOM_GAMES)
    if not is_small(game):  # as in real games, which seldom have several threats
        threats = (completing_moves(game, boards, side).sum(axis=1) for side in (1, -1))
        boards = boards[np.maximum(*threats) <= 1]
    exact = oracle(game).moves(boards) if is_small(game) else look_ahead(game, boards, depth=2)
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


def _is_no_better(own: float, is_proved: bool, mistakes: float) -> bool:
    """Without a proof it takes under half the mistakes, and fewer by three standard deviations."""
    if is_proved:
        return mistakes > own
    return 2 * mistakes >= own or own - mistakes < 3 * sqrt(own + mistakes)


def _is_unbeatable(policy: Policy) -> bool:
    player, game = PolicyPlayer(policy), policy.game
    try:
        return not any(walk_seat(player, *seat, game.cells).line for seat in value_by_seat(game))
    except InputError:
        return False
