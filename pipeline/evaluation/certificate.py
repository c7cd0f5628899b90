"""The certificate: a proof that a player is unbeatable, or the shortest game that beats it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.dataset.positions import coverage_by_size
from pipeline.dataset.sampling import sample_positions
from pipeline.evaluation.grading import Measure, per_row
from pipeline.evaluation.tally import Figures, Tally
from pipeline.evaluation.walk import walk_seat
from pipeline.game.boards import (
    Boards,
    board_keys,
    empty_board,
    first_of_each,
    lengths,
    play,
    twins,
)
from pipeline.game.policy import PolicyPlayer
from pipeline.game.rules import Game
from pipeline.progress import bar
from pipeline.search.census import census, class_blocks
from pipeline.search.solver import solve

VERSION = 1

_CHUNK = 1 << 12
_SAMPLE_PER_LENGTH = 2000  # where a game has too many positions to grade them all


@dataclass(frozen=True)
class Certificate:
    game: str
    positions: int  # how many were graded
    mistakes: int  # of those, how many have a possible move that is a mistake
    unbeatable: bool | None  # None: no losing line was met, but that proves nothing
    losing_line: list[int] | None  # both sides' cells, from 1, from the empty board
    parameters: int | None
    seat: str | None  # `first` or `second`: the player's seat in the losing line
    value: int  # the game's, for the first player
    optimal: float  # the chance of an optimal move, over all positions
    optimal_interval: list[float] | None  # given when the positions are a sample
    sampled_positions: bool
    uses_chance: bool  # then each position was seen with one draw of the player's answer
    walked: int  # positions in which the walk asked the player to move
    losing_move: int | None = None  # which move of the losing line, from 1, threw the game away

    @property
    def perfect(self) -> bool:
        """Proved to make no mistake anywhere."""
        return bool(self.unbeatable) and not self.mistakes and not self.sampled_positions

    def as_json(self) -> dict[str, Any]:
        return {"format_version": VERSION, **asdict(self), "perfect": self.perfect}


def certify(
    player: PolicyPlayer, sample: int | None = None, graded: Figures | None = None
) -> Certificate:
    """Walk both seats, and count the mistakes in all positions or `sample` of each length.

    `graded` passes on an evaluation of the same player, to save counting again.
    """
    game = player.policy.game
    value = solve(game).value
    line, seat, walked = None, None, 0
    for index, (name, target) in enumerate((("first", value), ("second", -value))):
        if target >= 0:  # in a lost seat, no result is below the game's value
            walk = walk_seat(player, index, target, len(line) - 1 if line else game.cells)
            walked += walk.asked
            if walk.line:
                line, seat = walk.line, name
    figures = graded or _grade(player, sample)
    traits = player.policy.traits  # read last: a user's function shows its chance by being asked
    # At a temperature every legal move was followed, whatever chance lies in the scores.
    uses_chance = traits.uses_chance and not player.temperature
    return Certificate(
        game=str(game),
        positions=figures["positions"],
        mistakes=figures["mistakes"],
        unbeatable=False if line else None if uses_chance else True,
        losing_line=line,
        parameters=traits.parameters,
        seat=seat,
        value=value,
        optimal=figures["optimal"],
        optimal_interval=figures.get("optimal_interval"),
        sampled_positions="optimal_interval" in figures,
        uses_chance=uses_chance,
        walked=walked,
        losing_move=_losing_move(game, line, seat == "second") if line else None,
    )


def _losing_move(game: Game, line: list[int], is_second: bool) -> int:
    """The player's last move from a position that still held what it is owed. The opponent may
    have let an earlier mistake pass."""
    boards = [empty_board(game)]
    for cell in line[:-1]:
        boards.append(play(boards[-1], np.array([cell - 1])))
    values = solve(game).moves(np.concatenate(boards)).value
    owed = -values[0] if is_second else values[0]
    return max(turn for turn in range(is_second, len(line), 2) if values[turn] >= owed) + 1


def _grade(player: PolicyPlayer, sample: int | None) -> Figures:
    game = player.policy.game
    if sample is None and coverage_by_size(game) == "sample":
        sample = _SAMPLE_PER_LENGTH
    if sample and sample >= max(census(game).positions):  # such a sample is every position
        sample = None
    tally = Tally(game.cells, sampled=sample is not None)
    total = None if sample else sum(census(game).positions)
    with bar(total, "count mistakes", "position") as progress:
        for boards, weights in _positions(player, sample):
            optimal, chances = solve(game).moves(boards).optimal, player.chances(boards)
            possible = boards == 0 if player.temperature else chances > 0
            errs = per_row(possible & ~optimal) > 0
            share = np.where(errs, per_row(chances * optimal), 1)
            measures = {"optimal": Measure(share), "mistakes": Measure(errs, is_count=True)}
            tally.add(measures, lengths(boards), weights)
            progress.update(len(boards) if sample else int(weights.sum()))
    return tally.figures() or {}


def _positions(
    player: PolicyPlayer, sample: int | None
) -> Iterator[tuple[Boards, NDArray[np.float64]]]:
    game = player.policy.game
    blocks = [sample_positions(game, sample, seed=0)] if sample else class_blocks(game)
    for boards, weights in blocks:
        for start in range(0, len(boards), _CHUNK):
            part = boards[start : start + _CHUNK]
            if sample or player.policy.traits.symmetric:
                yield part, weights[start : start + _CHUNK].astype(np.float64)
            else:
                part = twins(game, part)
                part = part[first_of_each(board_keys(part))]
                yield part, np.ones(len(part))
