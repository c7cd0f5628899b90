"""Certify a player: walk its games, count its mistakes, and fill in the certificate.

Where the walk is out of reach nothing is proved: a search within a budget finds such a game, or
does not.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pipeline.dataset.positions import is_small
from pipeline.evaluation.accumulator import Metrics
from pipeline.evaluation.certify.best_response import best_response
from pipeline.evaluation.certify.budgeted_search import play_until_loss, search_seat
from pipeline.evaluation.certify.certificate import SEATS, Certificate, Loss
from pipeline.evaluation.certify.checkpoint import WalkCheckpoint
from pipeline.evaluation.certify.determinism import DeterminismCheck
from pipeline.evaluation.certify.walk import Walk, value_by_seat, walk_seat
from pipeline.evaluation.exact import exact_metrics, exact_metrics_from, sample_size
from pipeline.evaluation.remarks import remarks
from pipeline.game.boards import Boards, empty_board, has_line, play
from pipeline.game.notation import Board
from pipeline.game.policy import PolicyPlayer, SearchesWithNet, Traits
from pipeline.game.rules import Game
from pipeline.runtime.resources import memory_limit
from pipeline.search.oracle import oracle

BUDGET = 10_000  # positions per seat, on a game whose table is not in memory

# A player that loses may have a walk of hours, and a wider search finds its loss in a minute.
_BUDGET_BEFORE_A_PROOF = 10 * BUDGET
_MAX_MOVES_WHEN_SAMPLING = 3_000_000  # that the best response follows in one seat
_BYTES_PER_MOVE = 100


@dataclass(frozen=True)
class Scope:
    """How much work a certification does."""

    sample: int | None = None  # count mistakes in this many positions of each length only
    exhaustive: bool = False  # count them in all positions, even of a large game
    seed: int = 0
    values: bool = False  # grade the player's values too
    quick: bool = False  # a short determinism check, and a best response on small games only
    alternatives: bool = True  # try an external player under other layouts
    budget: int = BUDGET
    prove: bool = False  # walk on past the budget
    start: Board | None = None  # in place of the empty board, with the player to move
    checkpoint: WalkCheckpoint | None = None  # for the walk past the budget

    @property
    def position(self) -> Boards | None:
        return self.start.position() if self.start else None

    def with_options(self, budget: int | None, prove: bool, start: Board | None) -> "Scope":
        """With a user's options. A start implies a proof, unless it comes with a budget."""
        prove = prove or bool(start and not budget)
        budget = budget or (_BUDGET_BEFORE_A_PROOF if prove and not start else BUDGET)
        return replace(self, budget=budget, prove=prove, start=start)


class Certified(NamedTuple):
    certificate: Certificate
    metrics: Metrics
    remarks: list[str]  # they are among the certificate's assumptions too


def certify(
    player: PolicyPlayer,
    sample: int | None = None,
    graded: Metrics | None = None,
    seed: int = 0,
    quick: bool = False,
    exhaustive: bool = False,
    budget: int = BUDGET,
) -> Certificate:
    """`graded` is the same player's metrics, if known, so that mistakes are not counted again."""
    scope = Scope(sample, exhaustive, seed, quick=quick, alternatives=not quick, budget=budget)
    return certify_with_metrics(player, scope, graded).certificate


def certify_with_metrics(
    player: PolicyPlayer, scope: Scope, graded: Metrics | None = None
) -> Certified:
    """Walk both seats, count the mistakes, and compute the best response to a beatable player."""
    game, given, start = player.policy.game, player, scope.position
    if scope.prove and isinstance(player.policy, SearchesWithNet):
        player = replace(player, policy=player.policy.for_proof())
    determinism = DeterminismCheck(player, start) if player.policy.traits.is_external else None
    player = replace(player, policy=determinism) if determinism else player
    sample = scope.sample if scope.start else sample_size(game, scope.sample, scope.exhaustive)
    targets = dict(value_by_seat(game, start))
    walk, seat = _find_line(player, targets, scope)
    budget, line = None if walk.is_complete else scope.budget, walk.line
    if start is not None:
        metrics = exact_metrics_from(player, start, sample, scope.exhaustive, scope.seed)
    else:
        metrics = graded or exact_metrics(player, sample, scope.seed, scope.values)
    response: dict[str, Any] = {}
    can_respond = is_small(game) if scope.quick else oracle(game).has_table and not scope.start
    if line and can_respond and not (budget or player.policy.traits.uses_chance):
        response = _best_response_fields(player, is_limited=sample is not None)
    if determinism and not given.policy.traits.uses_chance:
        # A stateful player may lose only when queried out of game order, which no game does.
        if line and not determinism.reproduces(line, seat):
            # A search's line is too long for a stochastic player ever to repeat.
            line = play_until_loss(player, line, seat, targets[seat], start) if budget else None
        determinism.requery(scope.seed, scope.quick or bool(line))
    traits = player.policy.traits  # read last: randomness shows only once it has been queried
    inconsistent_board = determinism.inconsistent_board if determinism else None
    # At a temperature every legal move was followed, however random the scores are.
    uses_chance = bool(inconsistent_board) or (traits.uses_chance and not player.temperature)
    is_proved = not (line or uses_chance or budget)
    if is_proved:
        response = {"failure_chance": dict.fromkeys(SEATS, 0.0), "exploitability": 0.0}
    elif traits.uses_chance:
        response = {}
    loss = _loss(game, line, seat, start) if line else None
    found = Certificate(
        game=str(game),
        positions=metrics["positions"],
        mistakes=metrics["mistakes"],
        unbeatable=False if line else is_proved or None,
        losing_line=loss.line if loss else None,
        parameters=traits.parameters,
        seat=loss.seat if loss else None,
        value=targets[seat] if scope.start else oracle(game).game_value,
        optimal=metrics["optimal"],
        optimal_interval=metrics.get("optimal_interval"),
        sampled_positions="optimal_interval" in metrics,
        uses_chance=uses_chance,
        walked=walk.queries,
        losing_move=loss.losing_move if loss else None,
        assumptions=[*traits.assumptions, *_determinism_notes(traits, inconsistent_board)],
        losing_move_value=loss.losing_move_value if loss else None,
        budget=budget,
        from_games=not (oracle(game).has_table or scope.start),
        start=scope.start.text if scope.start else None,
        to_move=scope.start.to_move if scope.start else None,
        smallest_lead=walk.lead if is_proved and walk.lead < inf else None,
        **response,
    )
    said = remarks(given, try_layouts=scope.alternatives and not found.perfect)
    found.assumptions.extend(said)
    return Certified(found, metrics, said)


def _find_line(player: PolicyPlayer, targets: dict[int, int], scope: Scope) -> tuple[Walk, int]:
    """The walk; or where that is past the budget, the search; and then, to prove, the whole walk.

    The search comes before that since its oracle sees a failure many moves before the game ends.
    """
    known, is_complete = oracle(player.policy.game), False
    if known.has_table or scope.start:
        most = None if known.table_in_memory else scope.budget
        walk, seat = _walk_seats(player, targets, replace(scope, checkpoint=None), most)
        is_complete = walk.is_complete or bool(walk.line)
    if not is_complete:
        walk, seat = _search_seats(player, targets, scope)
    if scope.prove and not (is_complete or walk.line):
        walk, seat = _walk_seats(player, targets, scope, None)
        if scope.checkpoint:
            scope.checkpoint.remove()
    return walk, seat


def _walk_seats(
    player: PolicyPlayer, targets: dict[int, int], scope: Scope, most: int | None
) -> tuple[Walk, int]:
    """The shortest losing line of any seat, and that seat. `most` positions are asked in each."""
    total, seat, checkpoint = Walk(), min(targets), scope.checkpoint
    for index, target in targets.items():
        longest = len(total.line) - 1 if total.line else player.policy.game.cells
        resuming = (checkpoint.load(index), partial(checkpoint.save, index)) if checkpoint else ()
        walk = walk_seat(player, index, target, longest, most, scope.position, *resuming)
        total.queries, total.lead = total.queries + walk.queries, min(total.lead, walk.lead)
        if walk.line:
            total.line, seat = walk.line, index
        if not walk.is_complete:
            return replace(total, is_complete=False), seat
    return total, seat


def _search_seats(player: PolicyPlayer, targets: dict[int, int], scope: Scope) -> tuple[Walk, int]:
    queries = 0
    for seat, target in targets.items():
        found = search_seat(player, seat, target, scope.budget, scope.seed, scope.position)
        queries += found.queries
        if found.line:
            break
    return Walk(found.line, queries, is_complete=False), seat


def _best_response_fields(player: PolicyPlayer, is_limited: bool) -> dict[str, Any]:
    """The certificate's fields that come from the best response; none if that is too costly."""
    game, responses = player.policy.game, {}
    most = _MAX_MOVES_WHEN_SAMPLING if is_limited else memory_limit() // _BYTES_PER_MOVE
    for seat, target in value_by_seat(game):
        if (response := best_response(player, seat, target, most)) is None:
            return {}
        responses[seat] = response
    failures = {SEATS[seat]: response.failure_probability for seat, response in responses.items()}
    seat, likeliest = max(responses.items(), key=lambda each: each[1].line_probability)
    loss = None
    if likeliest.line and (player.temperature or likeliest.line_probability < 1):
        loss = replace(_loss(game, likeliest.line, seat), chance=likeliest.line_probability)
    return {
        "failure_chance": dict.fromkeys(SEATS, 0.0) | failures,
        "exploitability": sum(response.gain for response in responses.values()) / 2,
        "likely_loss": loss,
    }


def _loss(game: Game, cells: list[int], seat: int, start: Boards | None = None) -> Loss:
    """The move that lost is the player's last from a position that still held the game's value.
    The opponent may have let an earlier mistake pass."""
    boards, first = ([empty_board(game)], seat) if start is None else ([start], 0)
    for cell in cells[:-1]:
        boards.append(play(boards[-1], np.array([cell])))
    values = oracle(game).values(np.concatenate(boards))
    target = -values[0] if first else values[0]
    last_safe = max(turn for turn in range(first, len(cells), 2) if values[turn] >= target)
    end = play(boards[-1], np.array(cells[-1:]))
    # For the side to move, as the others are: a line at the end is its opponent's.
    values = np.append(values, -game.line_result * has_line(game, end, -1))
    line = [game.move_names[cell] for cell in cells]
    return Loss(line, SEATS[seat], last_safe + 1, None, -int(values[last_safe + 1]))


def _determinism_notes(traits: Traits, inconsistent_board: str | None) -> list[str]:
    if inconsistent_board:
        return [
            "A proof needs a player that answers from the board alone, and this one gave different "
            f"answers on {inconsistent_board}."
        ]
    if traits.is_external and not traits.uses_chance:
        return [
            "It answers from the board alone. Asked again, in other orders and batch sizes and "
            "along whole games, it gave the same answers; but no check can rule out a memory, a "
            "clock or rare chance."
        ]
    return []
