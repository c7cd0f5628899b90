"""The certificate: a proof that a player is unbeatable, or the shortest game that beats it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.positions import coverage_by_size
from pipeline.dataset.sampling import sample_positions
from pipeline.errors import InputError
from pipeline.evaluation.grading import Measure, per_row
from pipeline.evaluation.tally import Figures, Tally
from pipeline.evaluation.walk import owed_by_seat, walk_seat
from pipeline.evaluation.witness import Witness
from pipeline.game.boards import (
    Boards,
    Mask,
    board_keys,
    empty_board,
    first_of_each,
    lengths,
    play,
    twins,
)
from pipeline.game.policy import OpenToReadings, Policy, PolicyPlayer, Traits
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search.census import census, class_blocks
from pipeline.search.solver import solve

VERSION = 1

_CHUNK = 1 << 12
_MOST_POSITIONS_TRIED_IN_FULL = 20_000  # under each other reading of a file
_SAMPLE_PER_READING = 500
_SAMPLE_PER_LENGTH = 2000  # where a game has too many positions to grade them all


@dataclass(frozen=True)
class Certificate:
    game: str
    positions: int  # how many were graded
    mistakes: int  # of those, how many have a possible move that is a mistake
    unbeatable: bool | None  # None: no losing line was met, but that proves nothing
    losing_line: list[int] | None  # both sides' moves, by name, from the empty board
    parameters: int | None
    seat: str | None  # `first` or `second`: the player's seat in the losing line
    value: int  # the game's, for the first player
    optimal: float  # the chance of an optimal move, over all positions
    optimal_interval: list[float] | None  # given when the positions are a sample
    sampled_positions: bool
    uses_chance: bool  # then each position was seen with one draw of the player's answer
    walked: int  # positions in which the walk asked the player to move
    losing_move: int | None = None  # which move of the losing line, from 1, threw the game away
    assumptions: list[str] = field(default_factory=list)  # what the verdict rests on

    @property
    def perfect(self) -> bool:
        """Proved to make no mistake anywhere."""
        return bool(self.unbeatable) and not self.mistakes and not self.sampled_positions

    def as_json(self) -> dict[str, Any]:
        return {"format_version": VERSION, **asdict(self), "perfect": self.perfect}


def certify(
    player: PolicyPlayer,
    sample: int | None = None,
    graded: Figures | None = None,
    seed: int = 0,
    briefly: bool = False,
    exhaustive: bool = False,
) -> Certificate:
    """Walk both seats, and count the mistakes in all positions or `sample` of each length.

    A large game is sampled unless it is to be `exhaustive`. `graded` passes on an evaluation of the
    same player, to save counting again. With `briefly`, a stranger's player gets few repeated
    questions, and no other reading of its file is tried.
    """
    game, given = player.policy.game, player
    witness = Witness(player) if player.policy.traits.is_foreign else None
    player = replace(player, policy=witness) if witness else player
    line, seat, walked = None, None, 0
    for index, owed in owed_by_seat(game):
        walk = walk_seat(player, index, owed, len(line) - 1 if line else game.cells)
        walked += walk.asked
        if walk.line:
            line, seat = walk.line, index
    if sample is None and not exhaustive and coverage_by_size(game) == "sample":
        sample = _SAMPLE_PER_LENGTH
    figures = graded or _grade(player, sample, seed)
    if witness and not given.policy.traits.uses_chance:
        # With a memory, it may lose only when it is asked out of turn, which no game does.
        if line and not witness.plays_again(line, seat or 0):
            line, seat = None, None
        witness.cross_examine(seed, briefly or bool(line))
    traits = player.policy.traits  # read last: a user's function shows its chance by being asked
    wavered_on = witness.wavered_on if witness else None
    # At a temperature every legal move was followed, whatever chance lies in the scores.
    uses_chance = bool(wavered_on) or (traits.uses_chance and not player.temperature)
    found = Certificate(
        game=str(game),
        positions=figures["positions"],
        mistakes=figures["mistakes"],
        unbeatable=False if line else None if uses_chance else True,
        losing_line=[game.move_names[cell] for cell in line] if line else None,
        parameters=traits.parameters,
        seat=None if seat is None else ("first", "second")[seat],
        value=solve(game).value,
        optimal=figures["optimal"],
        optimal_interval=figures.get("optimal_interval"),
        sampled_positions="optimal_interval" in figures,
        uses_chance=uses_chance,
        walked=walked,
        losing_move=_losing_move(game, line, seat == 1) if line else None,
        assumptions=[*traits.assumptions, *_on_memory(traits, wavered_on)],
    )
    if briefly or found.perfect or not isinstance(given.policy, OpenToReadings):
        return found
    return replace(
        found, assumptions=[*found.assumptions, *_better_reading(given.policy, given, found)]
    )


def _on_memory(traits: Traits, wavered_on: str | None) -> list[str]:
    if wavered_on:
        return [
            "A proof needs a player that answers from the board alone, and this one gave different "
            f"answers on {wavered_on}."
        ]
    if traits.is_foreign and not traits.uses_chance:
        return [
            "It answers from the board alone. Asked again, in other orders and batch sizes and "
            "along whole games, it gave the same answers; but no check can rule out a memory, a "
            "clock or rare chance."
        ]
    return []


def _better_reading(file: OpenToReadings, player: PolicyPlayer, found: Certificate) -> list[str]:
    """Far better is unbeatable where this one is not, or with under half as many mistakes."""
    if found.uses_chance or player.temperature:
        return []
    is_small = found.positions <= _MOST_POSITIONS_TRIED_IN_FULL and not found.sampled_positions

    def standing(policy: Policy) -> tuple[bool, float]:
        if is_small:
            other = certify(PolicyPlayer(policy), briefly=True)
            return bool(other.unbeatable), other.optimal
        return False, _grade(PolicyPlayer(policy), _SAMPLE_PER_READING, 0)["optimal"]

    tried = []
    for choice, policy in file.other_readings():
        with suppress(InputError):  # such as a model that fails on those numbers
            tried.append((standing(policy), ",".join(f"{k}={v}" for k, v in choice.items())))
    (unbeatable, optimal), options = max(
        tried, key=lambda each: each[0], default=((False, 0.0), "")
    )
    if not (
        tried and (unbeatable > bool(found.unbeatable) or 2 * (1 - optimal) < 1 - found.optimal)
    ):
        return []
    return [
        f"That may be a misreading: with {options} it plays far better, "
        f"{'unbeatably and ' if unbeatable else ''}{optimal:.1%} optimal against "
        f"{found.optimal:.1%}. Add those options if they are what it was trained with."
    ]


def _losing_move(game: Game, line: list[int], is_second: bool) -> int:
    """The player's last move from a position that still held what it is owed. The opponent may
    have let an earlier mistake pass."""
    boards = [empty_board(game)]
    for cell in line[:-1]:
        boards.append(play(boards[-1], np.array([cell])))
    values = solve(game).moves(np.concatenate(boards)).value
    owed = -values[0] if is_second else values[0]
    return max(turn for turn in range(is_second, len(line), 2) if values[turn] >= owed) + 1


def _grade(player: PolicyPlayer, sample: int | None, seed: int) -> Figures:
    game = player.policy.game
    if sample and sample >= max(census(game).positions):  # such a sample is every position
        sample = None
    tally = Tally(game.cells, sampled=sample is not None)
    total = None if sample else sum(census(game).positions)
    with bar(total, "count mistakes", "position") as progress:
        for boards, weights in _positions(player, sample, seed):
            exact = solve(game).moves(boards)
            # Where no move is a mistake, only a stranger's player can still fail, as by a crash.
            asked = np.flatnonzero(exact.decisive | player.policy.traits.is_foreign)
            errs, share = np.zeros(len(boards), dtype=bool), np.ones(len(boards))
            if len(asked):
                errs[asked], share[asked] = _judge(player, boards[asked], exact.optimal[asked])
            measures = {"optimal": Measure(share), "mistakes": Measure(errs, is_count=True)}
            tally.add(measures, lengths(boards), weights)
            progress.update(len(boards) if sample else int(weights.sum()))
    return tally.figures() or {}


def _judge(player: PolicyPlayer, boards: Boards, optimal: Mask) -> tuple[Mask, NDArray[Any]]:
    """Per position: whether it may make a mistake, and the chance that it does not."""
    scores = player.policy.scores(boards)
    chances = player.chances(boards, scores)
    possible = player.possible_moves(boards, scores) if player.temperature else chances > 0
    errs = per_row(possible & ~optimal) > 0
    return errs, np.where(errs, per_row(chances * optimal), 1)


def _positions(
    player: PolicyPlayer, sample: int | None, seed: int
) -> Iterator[tuple[Boards, NDArray[np.float64]]]:
    game = player.policy.game
    blocks = [sample_positions(game, sample, seed)] if sample else class_blocks(game)
    for boards, weights in blocks:
        for start in range(0, len(boards), _CHUNK):
            part = boards[start : start + _CHUNK]
            if sample or player.policy.traits.symmetric:
                yield part, weights[start : start + _CHUNK].astype(np.float64)
            else:
                part = twins(game, part)
                part = part[first_of_each(board_keys(part))]
                yield part, np.ones(len(part))
