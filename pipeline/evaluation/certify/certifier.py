"""Certify a player in three steps: walk its games, count its mistakes, find the best response.

For a user's code, the determinism check goes around them.
"""

from dataclasses import replace
from itertools import accumulate
from math import inf
from typing import Any, NamedTuple

import numpy as np

from pipeline.errors import require
from pipeline.evaluation.certify.best_response import best_response
from pipeline.evaluation.certify.budgeted_search import play_until_loss, search_seat
from pipeline.evaluation.certify.certificate import (
    SEATS,
    Certificate,
    Loss,
    stored_certificate,
    weights_hash,
)
from pipeline.evaluation.certify.checkpoint import WalkCheckpoint
from pipeline.evaluation.certify.determinism import DeterminismCheck
from pipeline.evaluation.certify.plan import Plan, make_plan
from pipeline.evaluation.exact import exact_metrics, exact_metrics_from
from pipeline.evaluation.metrics import Metrics
from pipeline.game.boards import has_line, lengths, play
from pipeline.game.identity import game_text
from pipeline.game.notation import board_texts
from pipeline.game.player import PolicyPlayer
from pipeline.players.external.trial import remarks
from pipeline.search.oracle import oracle
from pipeline.search.walk import Walk, walk_seat


class Certified(NamedTuple):
    certificate: Certificate
    metrics: Metrics
    remarks: list[str]  # they are among the certificate's assumptions too


def certify(
    player: PolicyPlayer,
    plan: Plan | None = None,
    *,
    metrics: Metrics | None = None,
    checkpoint: WalkCheckpoint | None = None,
    values: bool = False,
    try_layouts: bool = True,
) -> Certified:
    """`metrics` are the player's, if known already. With `values`, those are graded too."""
    plan, given = plan or make_plan(player.policy.game), player
    _require_its_mark(player, plan)
    if plan.prove and hasattr(player.policy, "for_proof"):
        player = replace(player, policy=player.policy.for_proof())
    check = DeterminismCheck(player, plan.root)
    player = check.player_under_check()

    stored = None if plan.prove or plan.start else stored_certificate(given)
    if stored:
        walk = Walk(queries=stored.walked, margin=stored.smallest_lead or inf, has_ended=True)
    else:
        walk = _walk(player, plan, checkpoint)
    check.end_walk()
    if plan.start:
        metrics = exact_metrics_from(player, plan.root, plan.sample, plan.seed)
    metrics = metrics or exact_metrics(player, plan.sample, plan.seed, values)
    response = _best_response(player, plan) if walk.line and walk.is_exhaustive else {}

    line = walk.line
    if line and not check.replays(line, walk.seat, is_short=walk.is_exhaustive):
        line = play_until_loss(player, line, walk.seat, plan.targets[walk.seat], plan.root)
    is_quick = plan.quick or not walk.has_ended
    check.ask_again(plan.seed, is_quick, walk_only=bool(metrics["mistakes"]))
    traits = player.policy.traits  # read last: chance shows only once it has been asked
    is_proved = walk.has_ended and not traits.uses_chance

    if is_proved and not plan.start:
        response = {"failure_chance": dict.fromkeys(SEATS, 0.0), "exploitability": 0.0}
    loss = _loss(plan, line, walk.seat) if line else None
    certificate = Certificate(
        game=str(plan.game),
        definition=game_text(plan.game) if plan.game.family == "own" else None,
        value=plan.targets[walk.seat] if plan.start else oracle(plan.game).game_value,
        start=plan.start.text if plan.start else None,
        to_move=plan.start.to_move if plan.start else None,
        parameters=traits.parameters,
        weights=weights_hash(given),
        unbeatable=False if loss else is_proved or None,
        losing_line=loss.line if loss else None,
        seat=loss.seat if loss else None,
        losing_move=loss.losing_move if loss else None,
        losing_move_value=loss.losing_move_value if loss else None,
        walked=walk.queries,
        budget=None if walk.is_exhaustive else plan.budget,
        smallest_lead=walk.margin if is_proved and walk.margin < inf else None,
        resumed=walk.is_resumed,
        stored=stored.stored if stored else None,
        uses_chance=traits.uses_chance,
        positions=metrics["positions"],
        mistakes=metrics["mistakes"],
        optimal=metrics["optimal"],
        optimal_interval=metrics.get("optimal_interval"),
        sampled_positions="optimal_interval" in metrics,
        from_games=not (oracle(plan.game).has_table or plan.start),
        assumptions=[*traits.assumptions, *check.findings()],
        **({} if traits.uses_chance else response),
    )
    said = remarks(given, try_layouts and not (plan.quick or certificate.perfect))
    certificate.assumptions.extend(said)
    return Certified(certificate, metrics, said)


def _require_its_mark(player: PolicyPlayer, plan: Plan) -> None:
    """A user's player may tell X from O, and is only ever shown games that X began."""
    traits, shown = player.policy.traits, board_texts(plan.root)[0]
    if plan.start and (traits.is_external or traits.assumptions):
        mark = "XO"[int(lengths(plan.root)[0]) % 2]
        require(
            plan.start.to_move == mark,
            f"This player is shown only games that X began, so it cannot be proved as "
            f"{plan.start.to_move} there. With the marks swapped, start from {shown}, as {mark}.",
        )


def _walk(player: PolicyPlayer, plan: Plan, checkpoint: WalkCheckpoint | None) -> Walk:
    """Past the budget a search takes over, whose oracle sees a failure long before the game ends.
    If that finds none, `prove` walks to the end."""
    if oracle(plan.game).has_table or plan.start:
        walk = _walk_seats(player, plan, plan.budget)
        if walk.is_exhaustive:
            return walk
    queries = 0
    for seat, target in plan.targets.items():
        walk = search_seat(player, seat, target, plan.budget or 1, plan.seed, plan.root)
        queries += walk.queries
        if walk.line:
            break
    if plan.prove and not walk.line:
        return _walk_seats(player, plan, None, checkpoint)
    return replace(walk, queries=queries, is_search=True)


def _walk_seats(
    player: PolicyPlayer, plan: Plan, budget: int | None, checkpoint: WalkCheckpoint | None = None
) -> Walk:
    """The seats' walks as one, with the shortest losing line of any."""
    walks, longest = list[Walk](), plan.game.cells
    for seat, target in plan.targets.items():
        saving = (checkpoint.load(player, plan.root, seat), checkpoint.save) if checkpoint else ()
        walks.append(walk_seat(player, seat, target, longest, budget, plan.root, *saving))
        longest = len(walks[-1].line) - 1 if walks[-1].line else longest
    if checkpoint:
        checkpoint.remove()
    return replace(
        next((each for each in reversed(walks) if each.line), walks[0]),
        queries=sum(each.queries for each in walks),
        margin=min(each.margin for each in walks),
        has_ended=all(each.has_ended for each in walks),
        is_resumed=any(each.is_resumed for each in walks),
    )


def _best_response(player: PolicyPlayer, plan: Plan) -> dict[str, Any]:
    """The certificate's fields that come from the best response; none if that is too costly."""
    if not plan.response_moves or player.policy.traits.uses_chance:
        return {}
    responses = {}
    for seat, target in plan.targets.items():
        if (response := best_response(player, seat, target, plan.response_moves)) is None:
            return {}
        responses[seat] = response
    failures = {SEATS[seat]: response.failure_probability for seat, response in responses.items()}
    seat, likeliest = max(responses.items(), key=lambda each: each[1].line_probability)
    loss = None
    if likeliest.line and (player.temperature or likeliest.line_probability < 1):
        loss = replace(_loss(plan, likeliest.line, seat), chance=likeliest.line_probability)
    return {
        "failure_chance": dict.fromkeys(SEATS, 0.0) | failures,
        "exploitability": sum(response.gain for response in responses.values()) / 2,
        "likely_loss": loss,
    }


def _loss(plan: Plan, cells: list[int], seat: int) -> Loss:
    """The move that lost is the player's last from a position that still held the game's value.
    The opponent may have let an earlier mistake pass."""
    game, first = plan.game, 0 if plan.start else seat
    *boards, end = accumulate(np.array(cells)[:, None], play, initial=plan.root)
    values = oracle(game).values(np.concatenate(boards))
    target = -values[0] if first else values[0]
    last_safe = max(turn for turn in range(first, len(cells), 2) if values[turn] >= target)
    # For the side to move, as the others are: a line at the end is its opponent's.
    values = np.append(values, -game.line_result * has_line(game, end, -1))
    line = [game.move_names[cell] for cell in cells]
    return Loss(line, SEATS[seat], last_safe + 1, None, -int(values[last_safe + 1]))
